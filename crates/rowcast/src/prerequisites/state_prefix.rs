//! Notices that `state.prefix` has changed, before a connector starts as if it were new.
//!
//! The engine refuses such a start if the tables' topics hold records. This check also covers a
//! connector that has published nothing yet, and that would skip the changes since its checkpoint.

use rowcast_engine::failure::Failure;
use rowcast_engine::settings::DEFAULT_STATE_PREFIX;
use rowcast_engine::state::StoredState;
use rowcast_settings::Config;
use rowcast_sink::kafka::{Cluster, Isolation, Reader};
use rowcast_sink::state::Store;

use crate::connections::connect_mysql;

/// The state that a connector stored under another `state.prefix`.
pub struct EarlierState {
    pub prefix: String,
    pub stored: StoredState,
}

/// Refuses a connector that has no state under its prefix, and a checkpoint under another prefix.
pub fn refuse_if_changed(config: &Config, cluster: &Cluster) -> Result<(), Failure> {
    let Some(EarlierState { prefix, .. }) = earlier_state(config, cluster)? else { return Ok(()) };
    Err(Failure::refused(format!(
        "this connector has no checkpoint under state.prefix={}, but the topic {prefix}{}.offsets holds one \
         for its name and its server. Fix: set state.prefix={prefix}. To move the connector, run \
         `rowcast offsets export` under that prefix and `rowcast offsets import` under the new one. \
         To start afresh, run `rowcast offsets reset`",
        config.state_prefix, config.name
    )))
}

/// Looks for the connector's state under other prefixes, unless it has state under its own prefix.
pub fn earlier_state(config: &Config, cluster: &Cluster) -> Result<Option<EarlierState>, Failure> {
    if cluster.spans(&config.store.offsets_topic)?.iter().any(|span| span.end > 0) {
        return Ok(None);
    }
    for topic in cluster.topic_names()? {
        let Some(prefix) = other_prefix(&topic, &config.name, &config.state_prefix) else {
            continue;
        };
        let store = Store::new(&format!("{prefix}{}", config.name));
        let reader = Reader::new(&config.kafka, Isolation::Committed)?;
        // A topic that cannot be read as a connector's state belongs to somebody else.
        let Ok((stored, _)) = store.load(cluster, &reader) else { continue };
        if is_state_of(config, &stored)? {
            return Ok(Some(EarlierState { prefix: prefix.into(), stored }));
        }
    }
    Ok(None)
}

/// The prefix under which `topic` would be the offsets topic of the connector `name`.
fn other_prefix<'a>(topic: &'a str, name: &str, own_prefix: &str) -> Option<&'a str> {
    let prefix = topic.strip_suffix(".offsets")?.strip_suffix(name)?;
    // Whatever follows a known prefix is the start of another connector's longer name.
    let is_longer_name = |known: &&str| prefix.starts_with(known) && prefix != *known;
    let is_other =
        prefix != own_prefix && ![own_prefix, DEFAULT_STATE_PREFIX].iter().any(is_longer_name);
    (is_other && prefix.ends_with(['.', '_', '-'])).then_some(prefix)
}

/// Whether the state is this connector's. Another team's connector may have the same name, but it
/// will not also read the same server and write the same topics.
fn is_state_of(config: &Config, stored: &StoredState) -> Result<bool, Failure> {
    let Some(checkpoint) = &stored.checkpoint else { return Ok(false) };
    let Some(done) = checkpoint.done() else { return Ok(false) };
    let rules = &config.engine.rules;
    let has_other_topics = stored.tables.iter().any(|(name, state)| {
        let route = rules.route(name, Some(state));
        state.topic.as_deref().is_some_and(|topic| route.topic() != Some(topic))
    });
    let has_only_other_tables =
        !stored.tables.is_empty() && !stored.tables.keys().any(|name| rules.captures(name));
    if has_other_topics || has_only_other_tables {
        return Ok(false);
    }
    let server = connect_mysql(config)?.state()?;
    let is_same_server = checkpoint.binlog.as_ref().is_some_and(|it| it.server_uuid == server.uuid);
    Ok(server.executed.contains_all(&done.gtids) && (is_same_server || !done.has_places()))
}

#[cfg(test)]
mod tests {
    use super::other_prefix;

    #[test]
    fn a_longer_name_is_no_other_prefix() {
        for (topic, own, expected) in [
            ("_rowcast.shop.offsets", "cdc.", Some("_rowcast.")),
            ("cdc-shop.offsets", "_rowcast.", Some("cdc-")),
            ("_rowcast.shop.offsets", "_rowcast.", None),
            ("_rowcast.eu.shop.offsets", "cdc.", None),
            ("cdc.eu-shop.offsets", "cdc.", None),
            ("cdc.workshop.offsets", "_rowcast.", None),
        ] {
            assert_eq!(other_prefix(topic, "shop", own), expected, "{topic}");
        }
    }
}
