//! Lays a connector's settings over its worker's.

use std::collections::{BTreeMap, BTreeSet};

use super::Origin;
use super::aliases::{self, starts};
use super::file::Pairs;
use super::settings::*;

const SALT: &str = ".with.salt.";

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

/// A connector that came over REST may not send the worker's logins to addresses of its own choice.
pub fn diversions(worker: &Layer, connector: &Layer) -> Vec<String> {
    let (under, over) = (entries(worker, Origin::Worker), entries(connector, Origin::Rest));
    let values = |entries: &[Entry], setting: &Setting| -> Vec<String> {
        let given = entries.iter().filter(|it| it.key == setting.name && !it.value.is_empty());
        given.map(|entry| entry.value.clone()).collect()
    };
    let is_source = |it: &&Entry| it.key.ends_with("credentials.source");
    let lends = over
        .iter()
        .chain(&under)
        .filter(is_source)
        .any(|it| it.value.contains('$') || it.value.to_uppercase().contains("INHERIT"));
    let mut guarded = vec![
        (PASSWORD, HOST, HOST),
        (PASSWORD, PORT, PORT),
        (BEARER_CLIENT_SECRET, ISSUER_URL, ISSUER_URL),
    ];
    // A token in a file is a login too.
    let has_token_file = values(&under, TOKEN_URL).iter().any(|url| !url.starts_with("http"));
    for login in [JAAS, CLIENT_SECRET].into_iter().chain(has_token_file.then_some(TOKEN_URL)) {
        guarded.extend([BOOTSTRAP_SERVERS, SECURITY_PROTOCOL, TOKEN_URL].map(|it| (login, it, it)));
        guarded.push((login, SIGNAL_SERVERS, BOOTSTRAP_SERVERS));
        guarded.extend(lends.then_some((login, REGISTRY_URL, REGISTRY_URL)));
    }
    guarded.retain(|(login, ours, theirs)| {
        let is_inherited = !values(&under, login).is_empty() && values(&over, login).is_empty();
        is_inherited && values(&over, ours).iter().any(|it| !values(&under, theirs).contains(it))
    });
    let refuse = |(login, address, _): (&Setting, &Setting, _)| {
        let (login, address) = (login.name, address.name);
        format!(
            "{address} is not the worker's, so the worker's {login} may not be used. Fix: give the connector its own"
        )
    };
    guarded.into_iter().map(refuse).collect()
}
