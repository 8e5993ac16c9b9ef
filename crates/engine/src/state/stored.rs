//! The keys of the offsets topic, and what its records add up to.

use std::collections::BTreeMap;

use rowcast_casting::TableName;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::topic::TOPIC;
use super::{Checkpoint, HaltRecord, Reset, TableState, TopicState, TopicsBaseline};
use crate::{Received, SinkError};

const VERSION: u32 = 1;

pub(super) const OWNER: &str = "owner";
pub(super) const CHECKPOINT: &str = "checkpoint";
pub(super) const HALT: &str = "halt";
pub(super) const RESET: &str = "reset";
pub(super) const BASELINE: &str = "topics";
const TABLE: &str = "table:";

#[derive(Default)]
pub struct Stored {
    pub checkpoint: Option<Checkpoint>,
    pub tables: BTreeMap<TableName, TableState>,
    pub topics: BTreeMap<String, TopicState>,
    /// `None` if the topics may hold records of this connector that their states do not count.
    pub baseline: Option<TopicsBaseline>,
    pub halt: Option<HaltRecord>,
    pub reset: Option<Reset>,
    pub(super) owner: Option<Owner>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Owner {
    pub id: String,
}

/// The first release counts no records, and may have run since the topics' states were stored, as
/// in a rolling upgrade. Its checkpoints lack `counts_records`.
#[derive(Serialize, Deserialize)]
pub(super) struct Counted<T> {
    #[serde(flatten)]
    pub checkpoint: T,
    #[serde(default)]
    pub counts_records: bool,
}

#[derive(Serialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

pub(super) fn table_key(name: &TableName) -> String {
    format!("{TABLE}{}", json!([name.database, name.table]))
}

pub(super) fn encode(content: &impl Serialize) -> Vec<u8> {
    // Structs with string keys always serialise.
    serde_json::to_vec(&Versioned { version: VERSION, content }).unwrap_or_default()
}

pub(super) fn decode<T: DeserializeOwned>(record: &Received<'_>) -> Result<Option<T>, SinkError> {
    #[derive(Deserialize)]
    struct Version {
        version: u32,
    }
    let Some(value) = record.value else { return Ok(None) };
    // The parser's own message could quote a cursor.
    let refused = |why: &str| {
        SinkError::Refused(format!(
            "the record at offset {} of {} {why}",
            record.offset, record.topic
        ))
    };
    match serde_json::from_slice(value) {
        Ok(Version { version: VERSION }) => {
            serde_json::from_slice(value).map(Some).map_err(|_| refused("is damaged"))
        }
        Ok(_) => Err(refused("was written by a later release of rowcast. Fix: upgrade")),
        Err(_) => Err(refused("was not written by rowcast")),
    }
}

impl Stored {
    /// False after a claim only if the topic has been deleted since.
    pub fn has_owner(&self) -> bool {
        self.owner.is_some()
    }

    /// Whether the connector has never had a checkpoint.
    pub fn is_first_start(&self) -> bool {
        self.checkpoint.is_none() && self.reset.is_none()
    }

    /// How far signals have been taken up, which outlasts a checkpoint.
    pub fn signal_offsets(&self) -> Reset {
        match self.checkpoint.clone() {
            Some(Checkpoint { next_signal, next_topic_signal, .. }) => {
                Reset { next_signal, next_topic_signal }
            }
            None => self.reset.clone().unwrap_or_default(),
        }
    }

    /// Keys that this release does not know are passed over.
    pub fn absorb(&mut self, record: &Received<'_>) -> Result<(), SinkError> {
        match str::from_utf8(record.key.unwrap_or_default()).unwrap_or_default() {
            CHECKPOINT => {
                let found: Option<Counted<Checkpoint>> = decode(record)?;
                self.baseline.take_if(|_| found.as_ref().is_some_and(|it| !it.counts_records));
                self.checkpoint = found.map(|it| it.checkpoint);
            }
            BASELINE => self.baseline = decode(record)?,
            OWNER => self.owner = decode(record)?,
            HALT => self.halt = decode(record)?,
            RESET => self.reset = decode(record)?,
            key => {
                if let Some(topic) = key.strip_prefix(TOPIC) {
                    match decode(record)? {
                        Some(state) => self.topics.insert(topic.into(), state),
                        None => self.topics.remove(topic),
                    };
                }
                let name = key.strip_prefix(TABLE).and_then(|name| serde_json::from_str(name).ok());
                let Some((database, table)) = name else { return Ok(()) };
                let name = TableName { database, table };
                match decode(record)? {
                    Some(state) => self.tables.insert(name, state),
                    None => self.tables.remove(&name),
                };
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn absorbed(records: &[(&str, &str)]) -> Result<Stored, SinkError> {
        let mut stored = Stored::default();
        for (key, value) in records {
            let (key, value) = (Some(key.as_bytes()), Some(value.as_bytes()));
            stored.absorb(&Received {
                topic: "t",
                partition: 0,
                offset: 0,
                key,
                value,
                message: None,
            })?;
        }
        Ok(stored)
    }

    /// These records are what the first release wrote. They must never be edited.
    #[test]
    fn version_1_opens_whole() {
        let checkpoint = r#"{"version":1,"gtid_set":"u:1-5","last":{"gtid":"u:5","commit_micros":7},"splits":[{"gtid":"u:6","changes":[["d","t",9]]}],"file":"b.000001","position":4,"next_signal":2,"older_xids":["X'61',X'',1"]}"#;
        let table = r#"{"version":1,"topic":"p.d.t","topic_id":"i","key_schema_id":3,"columns":{"id":"int not null"},"spellings":{"id":"hex"},"excluded":["x"],"published":true,"assumed":true,"uncaptured":true,"needs_resync":"TRUNCATE","copy":{"resync":true,"requested":true,"filter":"id > 1","rows":8,"cursor":{"fingerprint":"f","after":["8"],"end":["9"]},"marks":[3],"sweeping":true,"next_filter":"id = 1"},"copy_failed":true}"#;
        let halt = r#"{"version":1,"code":"invalid_date","gtids":["u:6"]}"#;
        let records = [
            ("checkpoint", checkpoint),
            (r#"table:["d","t"]"#, table),
            ("halt", halt),
            ("reset", r#"{"version":1,"next_signal":2}"#),
            ("new", "?"),
        ];
        let stored = absorbed(&records).unwrap();
        assert_eq!(encode(&stored.checkpoint.unwrap()), checkpoint.as_bytes());
        assert_eq!(encode(&stored.tables[&TableName::new("d", "t")]), table.as_bytes());
        assert_eq!(encode(&stored.halt.unwrap()), halt.as_bytes());
        assert_eq!(stored.reset.unwrap().next_signal, 2);
    }

    #[test]
    fn counts_are_trusted_only_while_each_checkpoint_vouches_for_them() {
        for (checkpoint, is_trusted) in [
            (r#"{"version":1,"gtid_set":"u:1","counts_records":true}"#, true),
            (r#"{"version":1,"gtid_set":"u:1"}"#, false),
        ] {
            let stored = absorbed(&[("topics", r#"{"version":1}"#), ("checkpoint", checkpoint)]);
            assert_eq!(stored.unwrap().baseline.is_some(), is_trusted);
        }
    }

    #[test]
    fn a_checkpoint_that_cannot_be_read_is_never_taken_for_none() {
        for value in [r#"{"version":2,"gtid_set":""}"#, r#"{"version":1}"#, "secret"] {
            let error = absorbed(&[("checkpoint", value)]).err().unwrap().to_string();
            assert!(error.contains("offset 0 of t") && !error.contains("secret"), "{error}");
        }
    }
}
