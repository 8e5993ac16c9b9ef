//! Which topics are one table's alone, and which can be compared with a table.

use foldhash::HashMap;
use rowcast_casting::TableName;
use rowcast_records::decode::{Digests, Writers};
use rowcast_records::encode::Plan;
use rowcast_records::error::{Detail, RecordError, UnfitKind};
use rowcast_records::topic::TopicUse;
use rowcast_records::transform::Route;

use crate::failure::Failure;
use crate::io::Io;
use crate::settings::Rules;
use crate::state::TableState;

/// The table of each topic.
#[derive(Default)]
pub struct TopicOwners(HashMap<String, TableName>);

impl TopicOwners {
    /// Halts if another table already has the topic.
    pub fn claim(&mut self, name: &TableName, topic: &str) -> Result<(), RecordError> {
        let owner = self.0.entry(as_kafka_spells(topic)).or_insert_with(|| name.clone());
        if owner == name {
            return Ok(());
        }
        let cause =
            format!("the tables {owner} and {name} both get the topic {topic}, as Kafka spells it");
        Err(UnfitKind::NameCollision.at(name, None, cause).with(Detail::SameTopic))
    }
}

/// Kafka takes `.` and `_` in a topic's name for the same character.
pub(super) fn as_kafka_spells(topic: &str) -> String {
    topic.replace('.', "_")
}

/// Another of the `captured` tables that a transform puts on this table's topic.
pub fn other_table_on_topic<'n>(
    rules: &Rules,
    name: &TableName,
    captured: impl IntoIterator<Item = &'n TableName>,
) -> Option<&'n TableName> {
    if rules.format.transforms.is_empty() {
        return None;
    }
    let route = rules.format.route(name);
    captured.into_iter().filter(|other| *other != name).find(|other| {
        match (&route, rules.format.route(other)) {
            (Route::Own(_), Route::Own(_)) => false,
            (route, other) => other.topic() == route.topic(),
        }
    })
}

/// A topic that can be compared with a table, and made equal to it.
#[derive(Clone)]
pub struct ComparableTopic {
    pub name: String,
    /// Whether other tables of this connector write it too.
    pub is_shared: bool,
}

/// The plan's topic, if it can be compared with its table. Otherwise the inner error says why it cannot.
pub async fn comparable_topic<'n>(
    io: &Io,
    rules: &Rules,
    plan: &Plan,
    captured: impl IntoIterator<Item = &'n TableName>,
) -> Result<Result<ComparableTopic, &'static str>, Failure> {
    let has_rows = plan.publishes_snapshot_rows()?;
    let Some(topic) = plan.route.topic().filter(|_| has_rows) else {
        return Ok(Err("it is an outbox, or its rows choose their topics or are dropped"));
    };
    if plan.scatters_keys()? {
        return Ok(Err(
            "PartitionRouting spreads a key's records over partitions, so none of them is known to be the last",
        ));
    }
    let is_shared = matches!(plan.route, Route::Merged(_))
        || other_table_on_topic(rules, plan.table(), captured).is_some();
    let topic = ComparableTopic { name: topic.into(), is_shared };
    Ok(match plan.topic_use {
        TopicUse::Rows => Ok(topic),
        TopicUse::Keyless
            if !plan.is_keyed()
                && digests(io, plan, Writers::TableAlone, None).await?.sees_old_rows() =>
        {
            Ok(topic)
        }
        TopicUse::Keyless => Err("its records have no key, and no old rows"),
        TopicUse::Events | TopicUse::Log | TopicUse::Merged => {
            Err("its records' key is not known to be unique")
        }
    })
}

/// A table's own topic is not its alone if a transform routes one of the other `captured` tables there.
pub fn writers<'n>(
    rules: &Rules,
    plan: &Plan,
    captured: impl IntoIterator<Item = &'n TableName>,
) -> Writers {
    match (&plan.route, other_table_on_topic(rules, plan.table(), captured)) {
        (Route::Own(_), None) => Writers::TableAlone,
        _ => Writers::Any,
    }
}

/// What digests the records on the topic of the plan's table.
pub async fn digests(
    io: &Io,
    plan: &Plan,
    writers: Writers,
    state: Option<&TableState>,
) -> Result<Digests, Failure> {
    let may_show_hidden = state.is_some_and(|state| state.repair.shows_hidden_values);
    io.with_registry(|| Digests::new(plan, writers, may_show_hidden)).await
}
