//! Merges a connector's settings over its worker's.

use std::collections::{BTreeMap, BTreeSet};

use crate::aliases::{self, has_prefix};
use crate::declarations::connector::{CLASS, HEARTBEAT_INTERVAL, REGISTRY_URL};
use crate::declarations::serving::GROUP_ID;
use crate::file::Pairs;
use crate::origin::Origin;
use crate::salt;

const CONVERTERS: [&str; 2] = ["key.converter", "value.converter"];

/// One file's settings. Keys are in lower case, except for a salt.
pub type Layer = BTreeMap<String, String>;

/// One setting of a file, with its placeholders not yet resolved.
pub struct Entry {
    /// The declared name, or for an undeclared setting the key itself.
    pub key: String,
    /// The key as the file has it, which may be an alias.
    pub written_key: String,
    pub value: String,
    pub origin: Origin,
}

/// Trims keys and values, and keeps the last value of a repeated key.
pub fn layer(pairs: Pairs) -> Layer {
    let mut layer = Layer::new();
    for (key, value) in pairs {
        let (key, value) = (salt::lowercase_except_salt(key.trim()), value.trim().to_owned());
        if layer.insert(key.clone(), value.clone()).is_some_and(|earlier| earlier != value) {
            let key = salt::redacted(&key);
            tracing::warn!("{key} is set more than once, and the last value wins");
        }
    }
    layer
}

/// The layer's settings under their declared names.
pub fn entries(layer: &Layer, origin: Origin) -> Vec<Entry> {
    let entry = |(written_key, value): (&String, &String)| {
        let (key, value) = aliases::canonical(written_key, value);
        Entry { key: key.into(), written_key: written_key.clone(), value: value.into(), origin }
    };
    // Apicurio's options mean nothing to another converter, so they are no spellings of its settings.
    let is_left_over = |key: &str| {
        let class = key.split_once(".apicurio.").and_then(|(converter, _)| layer.get(converter));
        class.is_some_and(|it| {
            !it.is_empty() && !it.contains("${") && !it.to_lowercase().contains("apicurio")
        })
    };
    layer.iter().filter(|(key, _)| !is_left_over(key)).map(entry).collect()
}

/// Whether the files name Debezium's class, which selects its defaults.
pub fn is_debezium(worker: &Layer, connector: &Layer) -> bool {
    let class = connector.get(CLASS.name).or(worker.get(CLASS.name));
    class.is_some_and(|class| !class.is_empty() && !class.eq_ignore_ascii_case("rowcast"))
}

/// The worker's entries that still apply, followed by the connector's. `origin` is the connector's.
pub fn merge(worker: &Layer, connector: &Layer, is_debezium: bool, origin: Origin) -> Vec<Entry> {
    let (mut inherited, mut own) = (entries(worker, Origin::Worker), entries(connector, origin));
    // In a worker's file, `heartbeat.interval.ms` is a setting of the worker's consumer group.
    inherited.retain(|entry| entry.key != HEARTBEAT_INTERVAL.name);

    // A connector never takes the listeners of a cluster's worker, and a connector that comes over
    // REST has no listeners of its own.
    if origin != Origin::File || worker.contains_key(GROUP_ID.name) {
        inherited.retain(|entry| !is_of_listeners(entry));
    }
    if origin != Origin::File {
        own.retain(|entry| !is_of_listeners(entry));
    }

    // As in Kafka Connect, a converter takes its options from the file that names its class.
    let mut inherited_avro = Vec::new();
    for class in CONVERTERS {
        if connector.get(class).is_some_and(|named| !named.is_empty()) {
            inherited.retain(|entry| !is_option_of(class, entry));
            continue;
        }
        if worker.get(class).is_some_and(|named| named.to_lowercase().contains("avro")) {
            inherited_avro.push(class);
        }
        if is_debezium {
            own.retain(|entry| !is_option_of(class, entry));
        }
    }

    // The worker's login for its registry is never used with another registry. The URL of an Avro
    // converter that the connector inherits stays, so that `Values` refuses the two URLs.
    let has_other_registry = match (registry_url(&inherited), registry_url(&own)) {
        (Some(workers), Some(connectors)) => workers != connectors,
        (None, Some(_)) => origin == Origin::Rest,
        (_, None) => false,
    };
    let overridden = overriding_keys(&own);
    inherited.retain(|entry| match has_other_registry && is_of_registry(entry) {
        true => entry.key == REGISTRY_URL.name && has_prefix(&entry.written_key, &inherited_avro),
        false => !overridden.contains(&entry.key),
    });
    inherited.into_iter().chain(own).collect()
}

/// The connector's keys that replace the worker's. A setting for a Kafka client other than the
/// producer replaces nothing: both values are kept, so that `Values` refuses them if they differ.
fn overriding_keys(connector: &[Entry]) -> BTreeSet<String> {
    let overrides = |entry: &&Entry| {
        !entry.value.is_empty()
            && !has_prefix(&entry.written_key, &["consumer.", "admin.", "signal.consumer."])
    };
    connector.iter().filter(overrides).map(|entry| entry.key.clone()).collect()
}

fn registry_url(entries: &[Entry]) -> Option<&str> {
    let entry = entries.iter().find(|it| it.key == REGISTRY_URL.name && !it.value.is_empty());
    entry.map(|entry| entry.value.as_str())
}

fn is_of_registry(entry: &Entry) -> bool {
    has_prefix(&entry.key, &["schema.registry.", "basic.auth.", "bearer.auth."])
}

fn is_of_listeners(entry: &Entry) -> bool {
    has_prefix(&entry.key, &["listeners", "rest.", "admin.listeners"])
}

fn is_option_of(class: &str, entry: &Entry) -> bool {
    entry.key.strip_prefix(class).is_some_and(|rest| rest.starts_with('.'))
}

/// Warns of the converters' settings that `merge` leaves out under Debezium's class.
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
