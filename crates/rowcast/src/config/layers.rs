//! Lays a connector's settings over its worker's.

use std::collections::{BTreeMap, BTreeSet};

use super::aliases::{self, starts};
use super::file::Pairs;
use super::settings::{HEARTBEAT_INTERVAL, REGISTRY_URL};

const SALT: &str = ".with.salt.";

/// One file's settings.
pub type Layer = BTreeMap<String, String>;

pub struct Entry {
    /// The declared name, if it has one.
    pub key: String,
    pub spelt: String,
    pub value: String,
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

pub fn entries(layer: &Layer) -> Vec<Entry> {
    let entry = |(spelt, value): (&String, &String)| {
        let (key, value) = aliases::plain(spelt, value);
        Entry { key: key.into(), spelt: spelt.clone(), value: value.into() }
    };
    layer.iter().map(entry).collect()
}

/// As in Connect, a converter takes its settings from the file that names its class. The registry's
/// come from either, but a login never goes to another registry than its own.
pub fn merge(worker: &Layer, connector: &Layer, is_debezium: bool) -> Vec<Entry> {
    let (mut under, mut over) = (entries(worker), entries(connector));
    // A worker's is for its consumer group.
    under.retain(|entry| entry.key != HEARTBEAT_INTERVAL.name);
    let mut inherited_avro = Vec::new();
    for class in ["key.converter", "value.converter"] {
        let is_option =
            |entry: &Entry| entry.key.strip_prefix(class).is_some_and(|it| it.starts_with('.'));
        if connector.get(class).is_some_and(|named| !named.is_empty()) {
            under.retain(|entry| !is_option(entry));
            continue;
        }
        if worker.get(class).is_some_and(|named| named.to_lowercase().contains("avro")) {
            inherited_avro.push(class);
        }
        if is_debezium {
            for Entry { key, .. } in over.extract_if(.., |entry| is_option(entry)) {
                tracing::warn!(
                    "{key} has no effect, as in Kafka Connect, until {class} is set beside it"
                );
            }
        }
    }
    let url = |entries: &[Entry]| {
        let urls = entries.iter().filter(|it| it.key == REGISTRY_URL.name && !it.value.is_empty());
        urls.map(|entry| entry.value.clone()).next()
    };
    let has_other_registry = url(&under).zip(url(&over)).is_some_and(|(one, other)| one != other);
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
