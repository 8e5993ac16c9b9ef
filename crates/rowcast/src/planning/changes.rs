//! Judges a plan against what its table's topic already holds.

use rowcast_casting::sql::Definition;
use rowcast_casting::{Table, TableName};
use rowcast_sink::{
    Converter, Meaning, Plan, Route, Side, SinkError, TableState, TopicFacts, TopicUse, UnfitKind,
};

use super::sharer;
use crate::config::Config;

/// Halts where readers would misread a column. With Avro the choice of a schema does that.
/// With `has_new_key`, the key's columns are judged as the key, so that one fix is enough.
pub fn check_meanings(
    plan: &Plan,
    state: Option<&TableState>,
    has_new_key: bool,
) -> Result<(), SinkError> {
    for Meaning { column, text, may_change, is_in_key } in &plan.meanings()? {
        let may_change = *may_change || *is_in_key && has_new_key;
        let old = state.filter(|it| it.published).and_then(|it| it.meanings.get(column));
        if let Some(old) = old.filter(|&old| old != text && !may_change) {
            let cause = format!(
                "its type changes from {old} to {text}, and a reader that expects the old type would get wrong values"
            );
            return Err(UnfitKind::SchemaMeaningChanged.at(plan.table(), Some(column), cause));
        }
    }
    Ok(())
}

/// For a state of format version 1, which has its columns' definitions but not their meanings.
pub fn stored_meanings(config: &Config, name: &TableName, state: &TableState) -> Vec<Meaning> {
    let is_avro = matches!(config.rules.format.value, Converter::Avro(_));
    if is_avro || !state.published || state.uncaptured || !state.meanings.is_empty() {
        return Vec::new();
    }
    let columns =
        state.columns.iter().filter_map(|(name, it)| Definition::parse(it).like_column(name));
    let table = Table::new(name.clone(), columns.collect(), Vec::new());
    // A transform may refuse the table without its key. Its next record then sets the meanings.
    let plan = super::plan(config, &table, None, Some(state));
    plan.ok().and_then(|plan| plan.meanings().ok()).unwrap_or_default()
}

/// Whether a row's key would have other bytes than it has on the topic. A key whose schema is not
/// yet registered can still turn out to be new.
pub fn has_new_key(plan: &Plan, state: Option<&TableState>) -> Result<bool, SinkError> {
    let key = plan.schema(Side::Key)?;
    // The keys on a topic that was adopted are not stored, but the registry may know them.
    let Some(state) = state.filter(|state| state.published && state.topic.is_some()) else {
        return Ok(key.is_some_and(|key| key.is_change) && matches!(plan.route, Route::Own(_)));
    };
    let has_new_schema = match &key {
        Some(key) => {
            key.is_change
                || state.key_schema_id.is_none_or(|old| key.id.is_some_and(|id| id != old))
        }
        None => state.key_schema_id.is_some(),
    };
    let form = plan.key_form()?;
    Ok(has_new_schema || state.key_form.as_ref().is_some_and(|old| *old != form))
}

/// Halts unless the table may get a new key on its `topic`, which is `None` if that holds no records.
///
/// An old and a new key often decode to the same value, so the old one's delete must reach a reader
/// first. Only a single partition orders the two.
pub fn check_new_key(
    config: &Config,
    plan: &Plan,
    topic: Option<&TopicFacts>,
    captured: &[TableName],
) -> Result<(), SinkError> {
    let name = plan.table();
    let is_shared =
        matches!(plan.route, Route::Merged(_)) || sharer(config, name, captured).is_some();
    let obstacle = match topic {
        Some(TopicFacts { partitions: partitions @ 2.., .. }) => format!(
            ". Its topic has {partitions} partitions, so schema.change.accept.keys cannot accept that"
        ),
        Some(_) if is_shared => {
            ". Its topic is for several tables, so schema.change.accept.keys cannot accept that"
                .into()
        }
        _ if !config.rules.accepts_new_key(name) => String::new(),
        Some(facts) if facts.is_compacted && plan.topic_use == TopicUse::Keyless => {
            let cause = format!("its records lose their key, and {} is compacted", facts.name);
            return Err(UnfitKind::KeylessTopicCompacted.at(name, None, cause));
        }
        _ => return Ok(()),
    };
    let cause =
        format!("the same row would get another key than its earlier records have{obstacle}");
    Err(UnfitKind::KeySchemaChanged.at(name, None, cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_of_format_version_1_gives_its_columns_meanings() {
        let config = Config::for_tests("key.converter=JsonConverter value.converter=JsonConverter");
        let stored =
            r#"{"published":true,"columns":{"id":"int not null","price":"decimal(10,2)"}}"#;
        let state = serde_json::from_str(stored).unwrap();
        let meanings = stored_meanings(&config, &TableName::new("d", "t"), &state);
        let texts = Vec::from_iter(meanings.iter().map(|it| format!("{}: {}", it.column, it.text)));
        assert_eq!(texts, ["id: number", "price: decimal with scale 2"]);
    }
}
