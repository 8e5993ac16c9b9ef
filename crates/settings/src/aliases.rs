//! Maps the other spellings of a setting to its declared name.

use std::collections::BTreeMap;

use crate::declarations::connector::{QUERY_TIMEOUT, SSL_MODE};
use crate::declarations::security::{HOST_NAME_CHECK, PUBLIC_KEY_RETRIEVAL};

/// Kafka Connect gives each of its clients its own brokers and security, under these prefixes. All
/// of rowcast's clients share one set.
const CLIENT_PREFIXES: [&str; 7] = [
    "producer.override.",
    "consumer.override.",
    "admin.override.",
    "producer.",
    "consumer.",
    "admin.",
    "signal.consumer.",
];

/// Pairs of an older name and the declared name. If both are set, the declared name wins.
const FORMER_NAMES: [(&str, &str); 13] = [
    ("database.server.name", "topic.prefix"),
    ("database.whitelist", "database.include.list"),
    ("database.blacklist", "database.exclude.list"),
    ("table.whitelist", "table.include.list"),
    ("table.blacklist", "table.exclude.list"),
    ("column.whitelist", "column.include.list"),
    ("column.blacklist", "column.exclude.list"),
    (
        "database.history.store.only.captured.tables.ddl",
        "schema.history.internal.store.only.captured.tables.ddl",
    ),
    (
        "database.history.store.only.monitored.tables.ddl",
        "schema.history.internal.store.only.captured.tables.ddl",
    ),
    ("producer.linger.ms", "producer.override.linger.ms"),
    ("producer.batch.size", "producer.override.batch.size"),
    ("producer.compression.type", "producer.override.compression.type"),
    ("producer.transaction.timeout.ms", "producer.override.transaction.timeout.ms"),
];

/// Debezium 1.x knows only the older name of each pair, so under that release the older name wins.
const NAMES_OF_1_X: [(&str, &str); 2] = [
    ("database.server.name", "topic.prefix"),
    ("heartbeat.topics.prefix", "topic.heartbeat.prefix"),
];

/// Pairs of the name that Debezium's connector for MariaDB gives a TLS mode, and the declared name.
const MARIADB_SSL_MODES: [(&str, &str); 4] = [
    ("disable", "disabled"),
    ("trust", "required"),
    ("verify-ca", "verify_ca"),
    ("verify-full", "verify_identity"),
];

/// Pairs of a name in Apicurio's converter, and the declared name.
const APICURIO_NAMES: [(&str, &str); 14] = [
    ("apicurio.registry.url", "schema.registry.url"),
    ("apicurio.auth.username", "basic.auth.username"),
    ("apicurio.auth.password", "basic.auth.password"),
    ("apicurio.auth.service.token.endpoint", "bearer.auth.issuer.endpoint.url"),
    ("apicurio.auth.client.id", "bearer.auth.client.id"),
    ("apicurio.auth.client.secret", "bearer.auth.client.secret"),
    ("apicurio.auth.client.scope", "bearer.auth.scope"),
    (
        "apicurio.registry.request.ssl.truststore.location",
        "schema.registry.ssl.truststore.location",
    ),
    (
        "apicurio.registry.request.ssl.truststore.password",
        "schema.registry.ssl.truststore.password",
    ),
    ("apicurio.registry.request.ssl.truststore.type", "schema.registry.ssl.truststore.type"),
    ("apicurio.registry.request.ssl.keystore.location", "schema.registry.ssl.keystore.location"),
    ("apicurio.registry.request.ssl.keystore.password", "schema.registry.ssl.keystore.password"),
    ("apicurio.registry.request.ssl.keystore.type", "schema.registry.ssl.keystore.type"),
    ("apicurio.registry.request.ssl.key.password", "schema.registry.ssl.key.password"),
];

/// The declared name of an option of Apicurio's converter. Apicurio 3 has `registry.auth` for `auth`.
fn of_apicurio(option: &str) -> Option<&'static str> {
    let option = option.replacen("apicurio.registry.auth.", "apicurio.auth.", 1);
    APICURIO_NAMES.iter().find(|(name, _)| *name == option).map(|(_, declared)| *declared)
}

/// Gives one file's settings their present names.
pub fn rename(settings: &mut BTreeMap<String, String>, is_debezium_1: bool) {
    for (old, new) in NAMES_OF_1_X.into_iter().filter(|_| is_debezium_1) {
        let value = settings.remove(old).filter(|value| !value.is_empty());
        settings.extend(value.map(|value| (new.into(), value)));
    }
    // Debezium 1.x names the whole transaction topic. Only a name that starts with the prefix has
    // a present form.
    let suffix = settings
        .get("transaction.topic")
        .and_then(|it| it.strip_prefix("${database.server.name}."));
    if let Some(suffix) = suffix.map(String::from) {
        settings.remove("transaction.topic");
        settings.entry("topic.transaction".into()).or_insert(suffix);
    }
    if settings.get("sanitize.field.names").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
        settings.entry("field.name.adjustment.mode".into()).or_insert("avro".into());
    }
    // `ReplaceField` also has older names for its lists.
    let of_transform = |key: &String| {
        let (head, name) = key.rsplit_once('.').filter(|_| key.starts_with("transforms."))?;
        let (_, new) = [("whitelist", "include"), ("blacklist", "exclude")]
            .into_iter()
            .find(|it| it.0 == name)?;
        Some((key.clone(), format!("{head}.{new}")))
    };
    let of_transforms: Vec<_> = settings.keys().filter_map(of_transform).collect();
    for (old, new) in FORMER_NAMES
        .map(|(old, new)| (old.to_owned(), new.to_owned()))
        .into_iter()
        .chain(of_transforms)
    {
        let Some(value) = settings.remove(&old) else { continue };
        match settings.get(&new).filter(|given| !given.is_empty()) {
            Some(given) if *given != value => {
                tracing::warn!("{old} has no effect, since {new} is set")
            }
            _ => drop(settings.insert(new, value)),
        }
    }
}

pub fn has_prefix(key: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| key.starts_with(prefix))
}

/// The declared name of a key, and its value in the spelling that the declaration takes.
pub fn canonical<'a>(key: &'a str, value: &'a str) -> (&'a str, &'a str) {
    let is_login = |key: &&str| has_prefix(key, &["basic.auth.", "bearer.auth."]);
    let of_client = CLIENT_PREFIXES.iter().find_map(|client| key.strip_prefix(client));
    let of_client = of_client
        .filter(|key| has_prefix(key, &["security.", "ssl.", "sasl.", "bootstrap.servers"]));
    let of_converter =
        ["key.converter.", "value.converter."].iter().find_map(|it| key.strip_prefix(it));
    let of_converter = (of_converter.and_then(of_apicurio))
        .or(of_converter.filter(|key| is_login(key) || key.starts_with("schema.registry.")));
    let key = of_client.or(of_converter).unwrap_or(key);
    let key = key.strip_prefix("schema.registry.").filter(is_login).unwrap_or(key);
    let key = if key == "driver.allowpublickeyretrieval" { PUBLIC_KEY_RETRIEVAL.name } else { key };
    match value {
        // The JDBC driver takes these words too.
        _ if key == PUBLIC_KEY_RETRIEVAL.name && value.eq_ignore_ascii_case("yes") => (key, "true"),
        _ if key == PUBLIC_KEY_RETRIEVAL.name && value.eq_ignore_ascii_case("no") => (key, "false"),
        _ if key == SSL_MODE.name => {
            let mode = MARIADB_SSL_MODES.iter().find(|(name, _)| value.eq_ignore_ascii_case(name));
            (key, mode.map_or(value, |(_, declared)| declared))
        }
        // As in Java's client, an empty value turns the check off.
        "" if key == HOST_NAME_CHECK.name => (key, "none"),
        // In JDBC, a timeout of 0 means no limit.
        "0" if key == QUERY_TIMEOUT.name => (key, "2147483647"),
        _ => (key, value),
    }
}
