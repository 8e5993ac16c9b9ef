//! The stored position, and the records of a reset and of the settings.

use serde::{Deserialize, Serialize};

use super::cascades::StoredCascades;
use crate::mysql::TransactionSet;

/// The place in the binlog that the topics have reached.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub gtid_set: String,
    /// The stretches of the binlog that are done, each from one [`Cut`](crate::mysql::Cut) to another.
    /// There are none once every transaction has a GTID.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<[String; 2]>,
    /// The same transactions in MariaDB's GTIDs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domains: Option<StoredDomains>,
    #[serde(default)]
    pub last: Option<LastTransaction>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub binlog: Option<BinlogIdentity>,
    /// Transactions that outlasted a Kafka transaction, and of which a part is committed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub splits: Vec<Split>,
    /// The binlog file. It and `position` are no later than the stream's place.
    #[serde(default)]
    pub file: String,
    #[serde(default)]
    pub position: u64,
    /// The offset of the first signal that has not been read.
    #[serde(default)]
    pub next_signal: i64,
    /// XA transactions that were prepared before the first position, and have not ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub older_xids: Vec<String>,
    /// Debezium's signal topic, and the offset of its first record that has not been read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_topic_signal: Option<(String, i64)>,
    /// What foreign keys have changed up to here, and is not yet published. `None` if that is not
    /// known, or if no foreign key cascades.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cascades: Option<Vec<StoredCascades>>,
    /// Whether the stored definitions of tables have followed the stream up to here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_definitions: bool,
}

impl Checkpoint {
    /// The transactions that are done. `None` if their text is damaged.
    pub fn done(&self) -> Option<TransactionSet> {
        let stretch = |[start, end]: &[String; 2]| Some(start.parse().ok()?..end.parse().ok()?);
        let stretches = self.places.iter().map(stretch).collect::<Option<Vec<_>>>()?;
        Some(TransactionSet::from_stretches(self.gtid_set.parse().ok()?, stretches))
    }

    /// The GTIDs that are done, as the server itself writes a position.
    pub fn gtids(&self) -> &str {
        self.domains.as_ref().map_or(&self.gtid_set, |domains| &domains.passed)
    }

    /// The place from which a reader that goes by files and offsets would miss nothing.
    pub fn file_and_offset(&self) -> (String, u64) {
        match (self.done().and_then(|done| done.first_gap()), &self.binlog) {
            (Some(gap), Some(binlog)) => (gap.file_name(&binlog.name), gap.offset()),
            _ => (self.file.clone(), self.position),
        }
    }
}

/// A checkpoint as its record holds it. The first release counts no records, and may have run since
/// the topics' states were stored, as in a rolling upgrade. Its checkpoints lack `counts_records`.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredCheckpoint<T> {
    #[serde(flatten)]
    pub checkpoint: T,
    #[serde(default)]
    pub counts_records: bool,
}

/// The fields are those of [`Domains`](crate::position::Domains).
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredDomains {
    pub passed: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prepared: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last: Option<(String, u32)>,
}

/// The last transaction behind a position, and when it first committed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LastTransaction {
    /// The GTID, or else the place where the transaction starts.
    pub gtid: String,
    pub commit_micros: u64,
}

/// What tells a server's binlog from the one that it begins after a reset.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct BinlogIdentity {
    pub server_uuid: String,
    /// The file that the server was writing, and when it began that file, in seconds since 1970.
    pub name: String,
    pub created: u32,
    /// A transaction that the server had purged. Only a reset takes it out of `gtid_purged`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purged_gtid: Option<String>,
}

/// A source transaction of which only a part is committed to Kafka.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Split {
    /// The GTID, or else the place where the transaction starts.
    pub gtid: String,
    /// MariaDB's GTID, by which the transaction is found on another server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain_gtid: Option<String>,
    /// For each database and table, how many of its changes are done. They are counted by table
    /// so that the counts hold under other filters.
    pub changes: Vec<(String, String, u64)>,
    /// A database and table, and how many records of its next change are done. Debezium can stop
    /// between two records of one change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub records: Option<(String, String, usize)>,
}

/// Says that the checkpoint was removed on purpose, so the topics' records are this connector's.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reset {
    pub next_signal: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_topic_signal: Option<(String, i64)>,
}

/// What is kept of the settings that the connector last started with.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SettingsRecord {
    /// A checksum of the settings that decide the form of keys and fields.
    pub form: u32,
}
