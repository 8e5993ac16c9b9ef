//! Learns each table's state from the records that Debezium has left on its topic.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::TableDescription;
use rowcast_engine::settings::Rules;
use rowcast_engine::state::TableState;
use rowcast_records::decode::Verdict;
use rowcast_records::format::Side;
use rowcast_records::schema::KeyHint;
use rowcast_records::transform::Route;
use rowcast_source::Mysql;

use super::presence;
use crate::connections::Kafka;
use crate::context::Context;
use crate::samples::Ends;
use crate::tables;

/// What the topics tell of one table.
pub struct InheritedTable<'n> {
    pub name: &'n TableName,
    pub state: TableState,
    /// Whether any of the table's rows were published.
    pub is_on_topic: bool,
}

/// Adds a sentence to `consequences` for each table that the user must know more about.
pub async fn tables<'n>(
    context: &Context<'_>,
    mysql: &mut Mysql,
    kafka: &Kafka,
    published: &'n BTreeSet<TableName>,
    consequences: &mut Vec<String>,
) -> Result<Vec<InheritedTable<'n>>, Failure> {
    // No one topic's keys are these tables' alone, so nothing is learnt of their keys.
    let without_own_topic = |name, is_on_topic| {
        let state = TableState { published: true, ..TableState::default() };
        InheritedTable { name, state, is_on_topic }
    };
    let (mut tables_by_topic, mut inherited) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for name in published {
        if let Some(topic) = context.rules.format.route(name).topic() {
            tables_by_topic.entry(topic.to_owned()).or_default().push(name);
            continue;
        }
        let is_written = presence::has_written_chosen_topics(context, mysql, kafka, name).await?;
        if is_written.is_none() && mysql.has_rows(name).unwrap_or(true) {
            consequences.push(format!(
                "Whether the rows of {name} were published cannot be told, so they count as published. \
                 `rowcast snapshot` publishes them."
            ));
        }
        inherited.push(without_own_topic(name, is_written != Some(false)));
    }
    for (topic, names) in &tables_by_topic {
        if let &[name] = names.as_slice() {
            inherited.push(only_table_on(context, mysql, kafka, topic, name, consequences).await?);
        } else {
            let found = presence::tables_on(context, mysql, kafka, topic, names).await?;
            inherited
                .extend(names.iter().map(|&name| without_own_topic(name, found.contains(name))));
        }
    }
    Ok(inherited)
}

/// For a table that shares its topic with no other captured table.
async fn only_table_on<'n>(
    context: &Context<'_>,
    mysql: &mut Mysql,
    kafka: &Kafka,
    topic: &str,
    name: &'n TableName,
    consequences: &mut Vec<String>,
) -> Result<InheritedTable<'n>, Failure> {
    let ends = kafka.last_records(topic, 1)?;
    if ends.partitions.iter().all(|samples| samples.is_empty()) {
        return Ok(InheritedTable { name, state: TableState::default(), is_on_topic: false });
    }
    let description = tables::describe(mysql, name)?;
    let mut state = state_from_keys(context.rules, &ends);
    state.topic = ends.value.is_some().then(|| topic.into());
    let own_key_id =
        match adopt_schemas(context, &description, ends.key.as_deref(), &mut state).await {
            Err(Failure::Halted(_)) => None,
            outcome => outcome?,
        };
    if let Some(key) = &ends.key {
        if own_key_id.is_none() {
            consequences.push(format!(
                "The keys on {topic} differ from rowcast's, so it will halt. `rowcast check --take-over` says how."
            ));
        }
        // Any other id than rowcast's own makes the connector halt before it writes a key.
        state.key_schema_id = own_key_id.or(state.key_schema_id).or(Some(crc32fast::hash(key)));
    }
    state.topic_id = kafka.cluster.find_topic(topic)?.map(|found| found.id);
    // The records on a topic that a transform names may all be another connector's.
    let is_on_topic = matches!(context.rules.format.route(name), Route::Own(_))
        || !presence::tables_on(context, mysql, kafka, topic, &[name]).await?.is_empty();
    Ok(InheritedTable { name, state, is_on_topic })
}

/// The state of a published table, with what the newest key on its topic tells of its key's schema.
pub fn state_from_keys(rules: &Rules, ends: &Ends) -> TableState {
    let hint = ends.key.as_ref().map(|key| KeyHint::of(key, &rules.format.key));
    let KeyHint { schema_id: key_schema_id, defaults: key_defaults } = hint.unwrap_or_default();
    TableState { published: true, key_schema_id, key_defaults, ..TableState::default() }
}

/// Notes in `state` how rowcast writes the table. Returns the id of rowcast's schema for the key,
/// but only if `newest_key` is written the same way.
async fn adopt_schemas(
    context: &Context<'_>,
    description: &TableDescription,
    newest_key: Option<&[u8]>,
    state: &mut TableState,
) -> Result<Option<u32>, Failure> {
    let plan = context.present_plan(description, Some(state)).await?;
    state.meanings = plan.meanings()?.into_iter().map(|it| (it.column, it.text)).collect();
    let Some(key) = newest_key else { return Ok(None) };
    if !matches!(context.with_registry(|| plan.compare(Side::Key, key))?, Verdict::Same) {
        return Ok(None);
    }
    state.key_form = Some(plan.key_form()?);
    Ok(context.with_registry(|| plan.schema(Side::Key))?.and_then(|schema| schema.id))
}
