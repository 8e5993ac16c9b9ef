//! What the records of the offsets topic add up to.

use std::collections::BTreeMap;

use rowcast_casting::TableName;
use serde::{Deserialize, Serialize};

use super::checkpoint::{Checkpoint, Reset, SettingsRecord, StoredCheckpoint};
use super::definitions::StoredDefinitions;
use super::hold::Hold;
use super::json::{self, Unreadable, decode};
use super::table::TableState;
use super::topic::{TopicState, TopicsBaseline};
use crate::halt::HaltRecord;

#[derive(Default)]
pub struct StoredState {
    pub checkpoint: Option<Checkpoint>,
    pub tables: BTreeMap<TableName, TableState>,
    pub definitions: StoredDefinitions,
    pub topics: BTreeMap<String, TopicState>,
    /// `None` if the topics may hold records of this connector that their states do not count.
    pub baseline: Option<TopicsBaseline>,
    pub halt: Option<HaltRecord>,
    pub holds: BTreeMap<TableName, Hold>,
    pub settings: Option<SettingsRecord>,
    pub reset: Option<Reset>,
    /// After a claim, this is `None` only if the offsets topic has been deleted since.
    pub owner: Option<Owner>,
}

/// The process that claimed the connector last.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    pub id: String,
}

impl StoredState {
    /// Whether the connector has never had a checkpoint.
    pub fn is_first_start(&self) -> bool {
        self.checkpoint.is_none() && self.reset.is_none()
    }

    /// The checkpoint that says which of the table's changes are published.
    pub fn checkpoint_of(&self, name: &TableName) -> Option<&Checkpoint> {
        self.holds.get(name).and_then(|hold| hold.checkpoint.as_ref()).or(self.checkpoint.as_ref())
    }

    /// How far signals have been read. That outlasts a reset of the checkpoint.
    pub fn signal_offsets(&self) -> Reset {
        match self.checkpoint.clone() {
            Some(Checkpoint { next_signal, next_topic_signal, .. }) => {
                Reset { next_signal, next_topic_signal }
            }
            None => self.reset.clone().unwrap_or_default(),
        }
    }

    /// Takes the offsets topic's next record. A key that this release does not know is ignored.
    pub fn apply(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<(), Unreadable> {
        let Ok(key) = str::from_utf8(key) else { return Ok(()) };
        match key {
            json::CHECKPOINT_KEY => {
                let found: Option<StoredCheckpoint<Checkpoint>> = decode(value)?;
                self.baseline.take_if(|_| found.as_ref().is_some_and(|it| !it.counts_records));
                self.checkpoint = found.map(|it| it.checkpoint);
            }
            json::BASELINE_KEY => self.baseline = decode(value)?,
            json::OWNER_KEY => self.owner = decode(value)?,
            json::HALT_KEY => self.halt = decode(value)?,
            json::SETTINGS_KEY => self.settings = decode(value)?,
            json::RESET_KEY => self.reset = decode(value)?,
            _ => {
                if let Some(topic) = key.strip_prefix(json::TOPIC_KEY_PREFIX) {
                    put(&mut self.topics, topic.into(), decode(value)?);
                } else if let Some(name) = json::table_of_key(json::TABLE_KEY_PREFIX, key) {
                    put(&mut self.tables, name, decode(value)?);
                } else if let Some(name) = json::table_of_key(json::HOLD_KEY_PREFIX, key) {
                    put(&mut self.holds, name, decode(value)?);
                } else if let Some(name) = json::table_of_key(json::DEFINITION_KEY_PREFIX, key) {
                    put(&mut self.definitions.tables, name, decode(value)?);
                } else if let Some(name) = key.strip_prefix(json::DATABASE_KEY_PREFIX) {
                    put(&mut self.definitions.databases, name.into(), decode(value)?);
                }
            }
        }
        Ok(())
    }
}

fn put<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
}

#[cfg(test)]
mod tests {
    use serde_json::Value as Json;

    use super::*;

    fn applied(records: &[(&str, &str)]) -> Result<StoredState, Unreadable> {
        let mut stored = StoredState::default();
        for (key, value) in records {
            stored.apply(key.as_bytes(), Some(value.as_bytes()))?;
        }
        Ok(stored)
    }

    fn assert_written_as(content: &impl Serialize, expected: &str) {
        let written: Json = serde_json::from_slice(&json::encode(content).unwrap()).unwrap();
        assert_eq!(written, serde_json::from_str::<Json>(expected).unwrap());
    }

    /// These records have every field of format version 1. No field may ever be taken out of them.
    #[test]
    fn version_1_opens_whole() {
        let checkpoint = r#"{"version":1,"gtid_set":"u:1-5","last":{"gtid":"u:5","commit_micros":7},"splits":[{"gtid":"u:6","changes":[["d","t",9]]}],"file":"b.000001","position":4,"next_signal":2,"older_xids":["X'61',X'',1"]}"#;
        let table = r#"{"version":1,"topic":"p.d.t","topic_id":"i","key_schema_id":3,"columns":{"id":"int not null"},"spellings":{"id":"hex"},"excluded":["x"],"published":true,"assumed":true,"uncaptured":false,"needs_resync":"TRUNCATE","copy":{"resync":true,"requested":true,"filter":"id > 1","rows":8,"cursor":{"fingerprint":"f","after":["8"],"end":["9"]},"marks":[3],"sweeping":true,"next_filter":"id = 1"},"copy_failed":true}"#;
        let uncaptured = r#"{"version":1,"topic":null,"topic_id":null,"key_schema_id":null,"columns":{},"spellings":{},"excluded":[],"published":true,"assumed":false,"uncaptured":true,"needs_resync":"TRUNCATE","copy":null,"copy_failed":false}"#;
        let halt = r#"{"version":1,"code":"invalid_date","gtids":["u:6"]}"#;
        let records = [
            ("checkpoint", checkpoint),
            (r#"table:["d","t"]"#, table),
            (r#"table:["d","u"]"#, uncaptured),
            ("halt", halt),
            ("reset", r#"{"version":1,"next_signal":2}"#),
            ("new", "?"),
        ];
        let stored = applied(&records).unwrap();
        assert_written_as(&stored.checkpoint.unwrap(), checkpoint);
        // A resync of version 1 begins again as a comparison, which needs no cursor and no marks.
        let migrated = |state: &str| {
            let progress =
                r#"{"fingerprint":"f","after":["8"],"end":["9"]},"marks":[3],"sweeping":true"#;
            state
                .replace(progress, r#"null,"cause":"request""#)
                .replace(r#""TRUNCATE","#, r#""TRUNCATE","flag":{"evidence":"doubt"},"repair":{},"#)
        };
        assert_written_as(&stored.tables[&TableName::new("d", "t")], &migrated(table));
        assert_written_as(&stored.tables[&TableName::new("d", "u")], &migrated(uncaptured));
        assert_written_as(&stored.halt.unwrap(), halt);
        assert_eq!(stored.reset.unwrap().next_signal, 2);
    }

    #[test]
    fn counts_are_trusted_only_while_each_checkpoint_vouches_for_them() {
        for (checkpoint, is_trusted) in [
            (r#"{"version":1,"gtid_set":"u:1","counts_records":true}"#, true),
            (r#"{"version":1,"gtid_set":"u:1"}"#, false),
        ] {
            let stored = applied(&[("topics", r#"{"version":1}"#), ("checkpoint", checkpoint)]);
            assert_eq!(stored.unwrap().baseline.is_some(), is_trusted);
        }
    }

    #[test]
    fn a_checkpoint_that_cannot_be_read_is_never_taken_for_none() {
        for (value, expected) in [
            (r#"{"version":2,"gtid_set":""}"#, Unreadable::LaterVersion),
            (r#"{"version":1}"#, Unreadable::Damaged),
            ("secret", Unreadable::Foreign),
        ] {
            assert_eq!(applied(&[("checkpoint", value)]).err(), Some(expected));
        }
    }
}
