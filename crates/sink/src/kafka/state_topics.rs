//! Writes to the topics that hold rowcast's own state, and checks that they can keep it.
//!
//! Where a topic's settings are at fault, the error ends with the command that changes them.

use foldhash::HashMap;
use rdkafka::client::Client;
use rdkafka::types::RDKafkaErrorCode as Code;

use super::cluster::Cluster;
use super::context::Context;
use super::errors::Acl;
use super::ffi::admin;
use super::rejection::{Cause, FailedBatch};
use super::retry::ATTEMPT_TIMEOUT;
use super::settings::KafkaSettings;
use crate::error::SinkError;

/// Confluent Cloud takes no smaller segments.
const MIN_SEGMENT_BYTES: usize = 50 << 20;

/// Whether a topic's settings let it keep its records.
pub(crate) enum Retention {
    Keeps,
    /// The settings that this text names delete old records.
    Expires(String),
    /// The account may not read the settings.
    Unknown,
}

/// A state topic that would lose its records.
pub(crate) struct Expiring<'a> {
    pub topic: &'a str,
    /// The settings that delete its old records.
    pub cause: String,
    /// The settings that would keep them.
    pub fix: &'static str,
}

impl Cluster {
    /// Writes one record to a state topic, outside any transaction, and returns its offset.
    pub(crate) fn append(
        &self,
        topic: &str,
        key: &str,
        value: Option<&[u8]>,
    ) -> Result<i64, SinkError> {
        self.write(topic, Some(key), value).map_err(|code| {
            let bytes = key.len() + value.map_or(0, <[u8]>::len);
            let batch = FailedBatch { topic: topic.into(), code, records: 1, bytes };
            match batch.cause(bytes, true) {
                Cause::Transient => batch.transient_error(),
                Cause::Rejected(reason) => batch.state_rejected_error(reason),
                Cause::RecordTooLarge | Cause::BatchTooLarge(_) => {
                    state_too_large(&self.settings, &self.client(), &batch)
                }
            }
        })
    }

    pub(crate) fn retention(&self, topic: &str) -> Result<Retention, SinkError> {
        let settings = self.readable_settings(&[topic])?.pop().flatten();
        let Some(settings) = settings else { return Ok(Retention::Unknown) };
        Ok(expiry(&settings).map_or(Retention::Keeps, Retention::Expires))
    }

    /// Describes all of `topics` in one line, which ends with the commands that fix them.
    pub(crate) fn expiry_problem(&self, topics: &[Expiring<'_>]) -> String {
        let cause = |Expiring { topic, cause, .. }: &Expiring<'_>| {
            format!("the topic {topic} holds rowcast's state, and would lose it under {cause}")
        };
        let causes = Vec::from_iter(topics.iter().map(cause));
        let commands =
            Vec::from_iter(topics.iter().map(|it| alter_command(&self.settings, it.topic, it.fix)));
        format!("{}. Fix: {}", causes.join("; "), commands.join(" && "))
    }

    /// Whether the topic is compacted, for an account that may not read the topic's settings. It
    /// writes a record with no key, which only a compacted topic refuses. Readers skip that record.
    pub(crate) fn probe_compaction(&self, topic: &str) -> Result<bool, SinkError> {
        match self.write(topic, None, None) {
            Ok(_) => Ok(false),
            // Brokers before 2.4 call such a record corrupt.
            Err(Code::InvalidRecord | Code::InvalidMessage) => Ok(true),
            Err(code) => {
                Err(Acl::Topic("Write", topic).failed(&format!("writing to {topic}"), code))
            }
        }
    }
}

fn alter_command(kafka: &KafkaSettings, topic: &str, settings: &str) -> String {
    format!("{} --alter --topic {topic} --add-config {settings}", kafka.tool("kafka-configs"))
}

/// The error for a batch that a state topic refused as too large.
pub(super) fn state_too_large(
    kafka: &KafkaSettings,
    client: &Client<Context>,
    batch: &FailedBatch,
) -> SinkError {
    let FailedBatch { topic, bytes, .. } = batch;
    // The new limit leaves room for the state to go on growing.
    let limit = (bytes * 2).next_power_of_two().max(1 << 20);
    let mut settings = format!("max.message.bytes={limit}");
    // A batch must also fit in one segment, and no segment is smaller than 1 MiB by default.
    let known = admin::settings_of(client, topic, ATTEMPT_TIMEOUT).ok();
    let segment = known.and_then(|known| known.get("segment.bytes")?.parse().ok());
    if segment.unwrap_or(1 << 20) < limit {
        settings += &format!(",segment.bytes={}", limit.max(MIN_SEGMENT_BYTES));
    }
    SinkError::Refused(format!(
        "the topic {topic} holds rowcast's state, and refuses {bytes} bytes of it as too large. Fix: {}",
        alter_command(kafka, topic, &settings)
    ))
}

/// Names the settings that delete old records, if any do.
fn expiry(settings: &HashMap<String, String>) -> Option<String> {
    let policy = settings.get("cleanup.policy").filter(|policy| policy.contains("delete"))?;
    let limit = |name| {
        let value = settings.get(name).filter(|value| !value.starts_with('-'))?;
        Some(format!("cleanup.policy={policy} with {name}={value}"))
    };
    limit("retention.ms").or_else(|| limit("retention.bytes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_policy_that_deletes_and_has_a_limit_loses_state() {
        for (values, loses) in [
            (["compact", "604800000", "1000"], false),
            (["delete", "604800000", "-1"], true),
            (["compact,delete", "-1", "1000"], true),
            (["compact,delete", "-1", "-1"], false),
            (["delete", "-1", "-1"], false),
        ] {
            let names = ["cleanup.policy", "retention.ms", "retention.bytes"].map(String::from);
            let settings = names.into_iter().zip(values.map(String::from)).collect();
            assert_eq!(expiry(&settings).is_some(), loses, "{values:?}");
        }
    }
}
