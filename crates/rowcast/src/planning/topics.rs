//! Which topics are one table's alone, and can be compared with it.

use foldhash::HashMap;
use rowcast_casting::TableName;
use rowcast_sink::{Digests, Plan, Route, SinkError, TopicUse, UnfitKind};

use crate::config::Config;
use crate::failure::Failure;

/// The table of each topic, by the spelling in which Kafka tells topics apart.
#[derive(Default)]
pub struct TopicOwners(HashMap<String, TableName>);

impl TopicOwners {
    pub fn claim(&mut self, name: &TableName, topic: &str) -> Result<(), SinkError> {
        let owner = self.0.entry(topic.replace('.', "_")).or_insert_with(|| name.clone());
        if owner == name {
            return Ok(());
        }
        let cause =
            format!("the tables {owner} and {name} both get the topic {topic}, as Kafka spells it");
        Err(UnfitKind::NameCollision.at(name, None, cause))
    }
}

/// Another table that a transform puts on one topic with this one.
pub fn sharer<'n>(
    config: &Config,
    name: &TableName,
    captured: impl IntoIterator<Item = &'n TableName>,
) -> Option<&'n TableName> {
    if config.rules.format.transforms.is_empty() {
        return None;
    }
    let route = config.rules.format.route(name);
    captured.into_iter().filter(|other| *other != name).find(|other| {
        match (&route, config.rules.format.route(other)) {
            (Route::Own(_), Route::Own(_)) => false,
            (route, other) => other.topic() == route.topic(),
        }
    })
}

/// The plan's topic, if that can be compared with its table and made equal to it. Otherwise, why not.
pub fn mirror<'a, 'n>(
    config: &Config,
    plan: &'a Plan,
    captured: impl IntoIterator<Item = &'n TableName>,
) -> Result<Result<&'a str, String>, Failure> {
    let topic = match &plan.route {
        Route::Own(topic) | Route::Routed(topic) => match sharer(config, plan.table(), captured) {
            Some(other) => return Ok(Err(format!("{other} shares its topic {topic}"))),
            None => topic,
        },
        Route::Merged(topic) => return Ok(Err(format!("its topic {topic} is for several tables"))),
        Route::Varies => {
            return Ok(Err(
                "it is an outbox, or its rows choose their topics or are dropped".into()
            ));
        }
    };
    Ok(match plan.topic_use {
        TopicUse::Rows => Ok(topic),
        TopicUse::Keyless if !plan.is_keyed() && Digests::new(plan)?.sees_old_rows() => Ok(topic),
        TopicUse::Keyless => Err("its records have no key, and no old rows".into()),
        TopicUse::Events | TopicUse::Log | TopicUse::Merged => {
            Err("its records' key is not known to be unique".into())
        }
    })
}
