//! Debezium's releases, and the defaults that its class selects.

use rowcast_records::format::Release;

use crate::declarations::connector::*;
use crate::declarations::setting::Defaults;

/// Which Debezium, if any, a connector behaves like.
#[derive(Clone, Copy)]
pub struct Compatibility {
    /// Whether `connector.class` is Debezium's.
    pub is_debezium: bool,
    /// `debezium.version`, if it is set. It applies under either class.
    pub named_release: Option<Release>,
}

/// Parses a release such as `3.6`, or in full `3.6.1.Final`.
pub fn release(text: &str) -> Result<Release, String> {
    let mut numbers = text.trim().split('.').map(|number| number.parse().ok());
    let release = numbers.next().flatten().zip(numbers.next().flatten());
    let release =
        release.map(|(major, minor)| Release(major, minor)).filter(|it| *it >= Release(1, 0));
    let release = release.ok_or("it must be a release from 1.0 on, as MAJOR.MINOR")?;
    if release > Release::LATEST {
        tracing::warn!(
            "Debezium {release} is newer than this rowcast, so the records are those of {}. `rowcast check \
             --take-over` compares them with Debezium's",
            Release::LATEST
        );
    }
    Ok(release.min(Release::LATEST))
}

/// The defaults that differ under Debezium's class.
pub fn defaults(release: Release) -> Defaults {
    vec![
        (KEY_CONVERTER, ""),
        (VALUE_CONVERTER, ""),
        (TIME_MODE, "adaptive_time_microseconds"),
        (BIGINT_MODE, "long"),
        (FIELD_NAMES, "none"),
        (SCHEMA_NAMES, if release < Release(2, 0) { "avro" } else { "none" }),
        (EXTENDED_HEADERS, if release < Release(3, 2) { "false" } else { "true" }),
        (SCHEMA_CHANGES, "true"),
        (SNAPSHOT_THREADS, "1"),
    ]
}

/// The headers that `extended.headers.enabled` adds.
pub fn context_headers(release: Release, prefix: &str, connector: &str) -> Vec<(String, String)> {
    let run = (release >= Release(3, 4)).then(|| ("runId", uuid::Uuid::new_v4().to_string()));
    let headers = [("connectorLogicalName", prefix), ("taskId", "0"), ("connectorName", connector)];
    let headers = headers.map(|(name, text)| (name, text.to_owned())).into_iter().chain(run);
    headers.map(|(name, text)| (format!("__debezium.context.{name}"), text)).collect()
}
