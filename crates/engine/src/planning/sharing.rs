//! Which topics are one table's alone, and can be compared with that table.

use foldhash::HashMap;
use rowcast_casting::TableName;
use rowcast_records::decode::Digests;
use rowcast_records::encode::Plan;
use rowcast_records::error::{RecordError, UnfitKind};
use rowcast_records::topic::TopicUse;
use rowcast_records::transform::Route;

use crate::failure::Failure;
use crate::io::Io;
use crate::settings::Rules;

/// The table of each topic. Kafka takes `.` and `_` in a topic's name for the same character.
#[derive(Default)]
pub struct TopicOwners(HashMap<String, TableName>);

impl TopicOwners {
    /// Halts if another table already has the topic.
    pub fn claim(&mut self, name: &TableName, topic: &str) -> Result<(), RecordError> {
        let owner = self.0.entry(topic.replace('.', "_")).or_insert_with(|| name.clone());
        if owner == name {
            return Ok(());
        }
        let cause =
            format!("the tables {owner} and {name} both get the topic {topic}, as Kafka spells it");
        Err(UnfitKind::NameCollision.at(name, None, cause))
    }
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

/// The plan's topic, if it can be compared with its table and made equal to it. Otherwise the inner
/// error says why it cannot.
pub async fn comparable_topic<'a, 'n>(
    io: &Io,
    rules: &Rules,
    plan: &'a Plan,
    captured: impl IntoIterator<Item = &'n TableName>,
) -> Result<Result<&'a str, String>, Failure> {
    let topic = match &plan.route {
        Route::Own(topic) | Route::Routed(topic) => topic,
        Route::Merged(topic) => return Ok(Err(format!("its topic {topic} is for several tables"))),
        Route::Varies => {
            let reason = "it is an outbox, or its rows choose their topics or are dropped";
            return Ok(Err(reason.into()));
        }
    };
    if let Some(other) = other_table_on_topic(rules, plan.table(), captured) {
        return Ok(Err(format!("{other} shares its topic {topic}")));
    }
    Ok(match plan.topic_use {
        TopicUse::Rows => Ok(topic),
        TopicUse::Keyless
            if !plan.is_keyed()
                && io.with_registry(|| Digests::new(plan)).await?.sees_old_rows() =>
        {
            Ok(topic)
        }
        TopicUse::Keyless => Err("its records have no key, and no old rows".into()),
        TopicUse::Events | TopicUse::Log | TopicUse::Merged => {
            Err("its records' key is not known to be unique".into())
        }
    })
}
