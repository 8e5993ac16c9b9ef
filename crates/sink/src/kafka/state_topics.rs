//! What a topic needs in order to keep state, and the commands that give it that.

use foldhash::HashMap;
use rdkafka::client::Client;
use rdkafka::types::RDKafkaErrorCode as Code;

use super::faults::{Acl, REMINDER};
use super::watcher::Watcher;
use super::{Cluster, KafkaSettings, ffi};
use crate::SinkError;

/// Confluent Cloud takes no smaller segments.
const LEAST_SEGMENT_BYTES: usize = 50 << 20;

/// Whether a topic's settings let it keep its records.
pub(crate) enum Retention {
    Keeps,
    /// With the settings that delete old records.
    Expires(String),
    /// The account may not read the settings.
    Unknown,
}

/// A topic of state that would lose it.
pub(crate) struct Expiring<'a> {
    pub topic: &'a str,
    /// The settings that delete its old records.
    pub cause: String,
    /// The settings that would keep them.
    pub fix: &'static str,
}

impl Cluster {
    pub(crate) fn retention(&self, topic: &str) -> Result<Retention, SinkError> {
        let Some(settings) = self.readable_settings(topic)? else { return Ok(Retention::Unknown) };
        Ok(expiry(&settings).map_or(Retention::Keeps, Retention::Expires))
    }

    /// One line, which ends with the commands that fix all of `topics`.
    pub(crate) fn expiry_problem(&self, topics: &[Expiring<'_>]) -> String {
        let cause = |Expiring { topic, cause, .. }: &Expiring<'_>| {
            format!("the topic {topic} holds rowcast's state, and would lose it under {cause}")
        };
        let causes = Vec::from_iter(topics.iter().map(cause));
        let commands =
            Vec::from_iter(topics.iter().map(|it| self.settings.alter_command(it.topic, it.fix)));
        format!("{}. Fix: {}", causes.join("; "), commands.join(" && "))
    }

    /// Needs no right to read the topic's settings, since only a compacted topic refuses a record
    /// with no key. Readers of state pass over that record.
    pub(crate) fn probe_compaction(&self, topic: &str) -> Result<bool, SinkError> {
        match self.deliver(topic, None, None) {
            Ok(_) => Ok(false),
            // Brokers before 2.4 call such a record corrupt.
            Err(Code::InvalidRecord | Code::InvalidMessage) => Ok(true),
            Err(code) => {
                Err(Acl::Topic("Write", topic).failed(&format!("writing to {topic}"), code))
            }
        }
    }
}

impl KafkaSettings {
    fn alter_command(&self, topic: &str, settings: &str) -> String {
        format!("{} --alter --topic {topic} --add-config {settings}", self.tool("kafka-configs"))
    }

    /// The refusal for `bytes` of state that the topic did not take in one batch.
    pub(super) fn state_too_large(
        &self,
        client: &Client<Watcher>,
        topic: &str,
        bytes: usize,
    ) -> SinkError {
        // The room to spare is for state that goes on growing.
        let limit = (bytes * 2).next_power_of_two().max(1 << 20);
        let mut settings = format!("max.message.bytes={limit}");
        // A batch must also fit in one segment, and no segment is smaller than 1 MiB by default.
        let known = ffi::describe_settings(client, topic, REMINDER).ok();
        let segment = known.and_then(|known| known.get("segment.bytes")?.parse().ok());
        if segment.unwrap_or(1 << 20) < limit {
            settings += &format!(",segment.bytes={}", limit.max(LEAST_SEGMENT_BYTES));
        }
        SinkError::Refused(format!(
            "the topic {topic} holds rowcast's state, and refuses {bytes} bytes of it as too large. Fix: {}",
            self.alter_command(topic, &settings)
        ))
    }
}

/// The settings under which old records are deleted, if they are.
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
