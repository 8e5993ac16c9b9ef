//! Judges a plan against what its table's topic already holds.

use rowcast_casting::TableName;
use rowcast_records::encode::Plan;
use rowcast_records::error::{RecordError, UnfitKind};
use rowcast_records::format::Side;
use rowcast_records::schema::Meaning;
use rowcast_records::topic::TopicUse;
use rowcast_records::transform::Route;

use super::sharing::other_table_on_topic;
use crate::failure::Failure;
use crate::io::Io;
use crate::kafka::TopicFacts;
use crate::settings::Rules;
use crate::state::TableState;

/// Halts where readers would misread a column. With Avro, the choice of a schema does that.
/// With `has_new_key`, the key's columns are left to the check of the key, so that one fix is enough.
pub fn check_meanings(
    plan: &Plan,
    state: Option<&TableState>,
    has_new_key: bool,
) -> Result<(), RecordError> {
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

/// Whether a row's key would have other bytes than it has on the topic. A key whose schema is not
/// yet registered can still turn out to be new.
pub async fn has_new_key(
    io: &Io,
    plan: &Plan,
    state: Option<&TableState>,
) -> Result<bool, Failure> {
    let key = io.with_registry(|| plan.schema(Side::Key)).await?;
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

/// Halts unless the table may get a new key. `topic` is `None` if the topic holds no records.
///
/// An old and a new key often decode to the same value, so the old key's delete must reach a reader
/// first. Only a single partition orders the two.
pub fn check_new_key(
    rules: &Rules,
    plan: &Plan,
    state: Option<&TableState>,
    topic: Option<&TopicFacts>,
    captured: &[TableName],
) -> Result<(), RecordError> {
    let name = plan.table();
    let is_shared = matches!(plan.route, Route::Merged(_))
        || other_table_on_topic(rules, name, captured).is_some();
    let obstacle = match topic {
        Some(TopicFacts { partitions: partitions @ 2.., .. }) => format!(
            ". Its topic has {partitions} partitions, so schema.change.accept.keys cannot accept that"
        ),
        Some(_) if is_shared => {
            ". Its topic is for several tables, so schema.change.accept.keys cannot accept that"
                .into()
        }
        _ if !rules.accepts_new_key(name) => String::new(),
        Some(facts) if facts.is_compacted && plan.topic_use == TopicUse::Keyless => {
            let cause = format!("its records lose their key, and {} is compacted", facts.name);
            return Err(UnfitKind::KeylessTopicCompacted.at(name, None, cause));
        }
        _ => return Ok(()),
    };
    let new = plan.layout.describe_key();
    let change = match state.and_then(|state| state.key_text.as_ref()) {
        Some(old) if *old != new => format!("its key changes from {old} to {new}"),
        Some(_) => format!("its key {new} is written in another form"),
        None => format!("it now has {new} for its key"),
    };
    let cause = format!(
        "{change}, so the same row would get another key than its earlier records have{obstacle}"
    );
    Err(UnfitKind::KeySchemaChanged.at(name, None, cause))
}
