//! Lays a connector's settings over its worker's.

use std::collections::{BTreeMap, BTreeSet};

use super::Origin;
use super::aliases::{self, starts};
use super::file::Pairs;
use super::settings::*;

const SALT: &str = ".with.salt.";
const CONVERTERS: [&str; 2] = ["key.converter", "value.converter"];

/// One file's settings.
pub type Layer = BTreeMap<String, String>;

pub struct Entry {
    /// The declared name, if it has one.
    pub key: String,
    pub spelt: String,
    pub value: String,
    pub origin: Origin,
}

/// Keys are in lower case from here on, but for a salt.
pub fn layer(pairs: Pairs) -> Layer {
    let mut layer = Layer::new();
    for (key, value) in pairs {
        let (key, value) = (key.trim(), value.trim().to_owned());
        let salt = key
            .to_ascii_lowercase()
            .find(SALT)
            .and_then(|at| key.split_at_checked(at + SALT.len()));
        let (head, salt) = salt.unwrap_or((key, ""));
        let key = head.to_lowercase() + salt;
        if layer.insert(key.clone(), value.clone()).is_some_and(|earlier| earlier != value) {
            tracing::warn!("{} is set more than once, and the last value wins", shown(&key));
        }
    }
    layer
}

/// A key with no salt in it.
pub fn shown(key: &str) -> &str {
    key.to_ascii_lowercase().find("salt").and_then(|at| key.get(..at + "salt".len())).unwrap_or(key)
}

pub fn entries(layer: &Layer, origin: Origin) -> Vec<Entry> {
    let entry = |(spelt, value): (&String, &String)| {
        let (key, value) = aliases::plain(spelt, value);
        Entry { key: key.into(), spelt: spelt.clone(), value: value.into(), origin }
    };
    layer.iter().map(entry).collect()
}

/// Whether the files name Debezium's class, which selects its defaults.
pub fn is_debezium(worker: &Layer, connector: &Layer) -> bool {
    let class = connector.get(CLASS.name).or(worker.get(CLASS.name));
    class.is_some_and(|class| !class.is_empty() && !class.eq_ignore_ascii_case("rowcast"))
}

/// As in Connect, a converter takes its settings from the file that names its class. The registry's
/// come from either, but a login never goes to another registry than its own.
pub fn merge(worker: &Layer, connector: &Layer, is_debezium: bool, origin: Origin) -> Vec<Entry> {
    let (mut under, mut over) = (entries(worker, Origin::Worker), entries(connector, origin));
    // A worker's is for its consumer group.
    under.retain(|entry| entry.key != HEARTBEAT_INTERVAL.name);
    // A worker's listeners are its own.
    let is_of_listeners = |it: &Entry| starts(&it.key, &["listeners", "rest.", "admin.listeners"]);
    under.retain(|it| {
        !is_of_listeners(it) || origin == Origin::File && !worker.contains_key(GROUP_ID.name)
    });
    over.retain(|it| !is_of_listeners(it) || origin == Origin::File);
    let mut inherited_avro = Vec::new();
    for class in CONVERTERS {
        let is_option = |entry: &Entry| is_option_of(class, entry);
        if connector.get(class).is_some_and(|named| !named.is_empty()) {
            under.retain(|entry| !is_option(entry));
            continue;
        }
        if worker.get(class).is_some_and(|named| named.to_lowercase().contains("avro")) {
            inherited_avro.push(class);
        }
        if is_debezium {
            over.retain(|entry| !is_option(entry));
        }
    }
    let url = |entries: &[Entry]| {
        let urls = entries.iter().filter(|it| it.key == REGISTRY_URL.name && !it.value.is_empty());
        urls.map(|entry| entry.value.clone()).next()
    };
    let has_other_registry = match (url(&under), url(&over)) {
        (Some(workers), Some(connectors)) => workers != connectors,
        (None, Some(_)) => origin == Origin::Rest,
        (_, None) => false,
    };
    // What is meant for another client than the producer stays beside the worker's, and must agree.
    let overriding = over.iter().filter(|it| {
        !it.value.is_empty() && !starts(&it.spelt, &["consumer.", "admin.", "signal.consumer."])
    });
    let overridden: BTreeSet<_> = overriding.map(|entry| entry.key.clone()).collect();
    under.retain(|Entry { key, spelt, .. }| {
        match starts(key, &["schema.registry.", "basic.auth.", "bearer.auth."]) {
            true if has_other_registry => {
                *key == REGISTRY_URL.name && starts(spelt, &inherited_avro)
            }
            _ => !overridden.contains(key),
        }
    });
    under.into_iter().chain(over).collect()
}

fn is_option_of(class: &str, entry: &Entry) -> bool {
    entry.key.strip_prefix(class).is_some_and(|rest| rest.starts_with('.'))
}

/// Names the converters' settings that `merge` leaves out under Debezium's class.
pub fn warn_of_unused_options(connector: &Layer) {
    let entries = entries(connector, Origin::File);
    for class in CONVERTERS.into_iter().filter(|it| connector.get(*it).is_none_or(String::is_empty))
    {
        for Entry { key, .. } in entries.iter().filter(|entry| is_option_of(class, entry)) {
            tracing::warn!(
                "{key} has no effect, as in Kafka Connect, until {class} is set beside it"
            );
        }
    }
}
