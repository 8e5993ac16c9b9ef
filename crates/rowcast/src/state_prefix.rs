//! Notices that `state.prefix` has changed, before a connector starts as if it were new.
//!
//! Topics that hold records already refuse such a start. This also covers a connector that has
//! published nothing yet, and would skip the changes since its checkpoint.

use rowcast_decoder::GtidSet;
use rowcast_sink::{Cluster, Isolation, Reader, Store, Stored};

use crate::config::{Config, DEFAULT_STATE_PREFIX};
use crate::failure::Failure;
use crate::servers;

/// Refuses a connector with no state of its own, if its checkpoint is under another prefix.
pub fn refuse_if_changed(config: &Config, cluster: &Cluster) -> Result<(), Failure> {
    let Some((prefix, _)) = earlier_state(config, cluster)? else { return Ok(()) };
    Err(Failure::refused(format!(
        "this connector has no checkpoint under state.prefix={}, but the topic {prefix}{}.offsets holds one \
         for its name and its server. Fix: set state.prefix={prefix}. To move the connector, run \
         `rowcast offsets export` under that prefix and `rowcast offsets import` under the new one. \
         To start afresh, run `rowcast offsets reset`",
        config.state_prefix, config.name
    )))
}

/// For a connector with no state of its own, the other prefix that it has state under, and that state.
pub fn earlier_state(
    config: &Config,
    cluster: &Cluster,
) -> Result<Option<(String, Stored)>, Failure> {
    if cluster.spans(&config.store.offsets_topic)?.iter().any(|span| span.end > 0) {
        return Ok(None);
    }
    for topic in cluster.topic_names()? {
        let Some(prefix) = other_prefix(&topic, &config.name, &config.state_prefix) else {
            continue;
        };
        let store = Store::new(&format!("{prefix}{}", config.name));
        let reader = Reader::new(&config.kafka, Isolation::Committed)?;
        // A topic that cannot be read as a connector's state is somebody else's.
        let Ok((stored, _)) = store.load(cluster, &reader) else { continue };
        if is_ours(config, &stored)? {
            return Ok(Some((prefix.into(), stored)));
        }
    }
    Ok(None)
}

/// The prefix under which `topic` would be the offsets topic of the connector `name`.
fn other_prefix<'a>(topic: &'a str, name: &str, own_prefix: &str) -> Option<&'a str> {
    let prefix = topic.strip_suffix(".offsets")?.strip_suffix(name)?;
    // After a prefix that is known, the rest is another connector's longer name.
    let is_longer_name = |known: &&str| prefix.starts_with(known) && prefix != *known;
    let is_other =
        prefix != own_prefix && ![own_prefix, DEFAULT_STATE_PREFIX].iter().any(is_longer_name);
    (is_other && prefix.ends_with(['.', '_', '-'])).then_some(prefix)
}

/// Another team's connector may have the same name, but not also the same server and tables' topics.
fn is_ours(config: &Config, stored: &Stored) -> Result<bool, Failure> {
    let done = stored.checkpoint.as_ref().and_then(|it| it.gtid_set.parse::<GtidSet>().ok());
    let Some(done) = done else { return Ok(false) };
    let has_other_topics = stored.tables.iter().any(|(name, state)| {
        let route = config.rules.format.route(name);
        state.topic.as_deref().is_some_and(|topic| route.topic() != Some(topic))
    });
    let captures_one = stored.tables.keys().any(|name| config.rules.captures(name));
    if has_other_topics || !captures_one && !stored.tables.is_empty() {
        return Ok(false);
    }
    Ok(servers::connect_mysql(config)?.state()?.executed.contains_all(&done))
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
