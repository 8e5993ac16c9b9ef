//! Other spellings of settings.

use super::settings::HOST_NAME_CHECK;

/// Kafka Connect gives each of its clients its own security. rowcast's all have the same.
const CLIENTS: [&str; 6] = [
    "producer.override.",
    "consumer.override.",
    "admin.override.",
    "producer.",
    "consumer.",
    "admin.",
];

/// The declared name and the plain value.
pub fn plain<'a>(key: &'a str, value: &'a str) -> (&'a str, &'a str) {
    let is_security =
        |key: &&str| ["security.", "ssl.", "sasl."].iter().any(|it| key.starts_with(it));
    let is_login = |key: &&str| key.starts_with("basic.auth.") || key.starts_with("bearer.auth.");
    let of_client = CLIENTS.iter().find_map(|client| key.strip_prefix(client)).filter(is_security);
    let key = of_client.or(key.strip_prefix("schema.registry.").filter(is_login)).unwrap_or(key);
    match value {
        // The one setting whose empty value is not its default.
        "" if key == HOST_NAME_CHECK.name => (key, "none"),
        _ => (key, value),
    }
}
