//! The stored position, and what stands in for it.

use serde::{Deserialize, Serialize};

/// The place in the binlog that the topics have reached.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub gtid_set: String,
    #[serde(default)]
    pub last: Option<LastTransaction>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub binlog: Option<BinlogIdentity>,
    /// Transactions that outlasted a Kafka transaction, and of which a part is committed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub splits: Vec<Split>,
    /// For people only, like `position`.
    #[serde(default)]
    pub file: String,
    #[serde(default)]
    pub position: u64,
    /// The offset of the first signal that has not been taken up.
    #[serde(default)]
    pub next_signal: i64,
    /// XA transactions that were prepared before the first position, and have not ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub older_xids: Vec<String>,
    /// Debezium's signal topic, and the offset of its first record that has not been taken up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_topic_signal: Option<(String, i64)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LastTransaction {
    pub gtid: String,
    pub commit_micros: u64,
}

/// What tells a server's binlog from the one that it begins after a reset.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct BinlogIdentity {
    pub server_uuid: String,
    /// The file that the server was writing, and when it began that, in seconds since 1970.
    pub name: String,
    pub created: u32,
    /// A transaction that the server had purged. Only a reset takes it out of `gtid_purged`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purged_gtid: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Split {
    pub gtid: String,
    /// For each database and table, how many of its changes are done. They are counted by table
    /// so that the counts hold under other filters.
    pub changes: Vec<(String, String, u64)>,
    /// A database and table of whose next change so many records are done. Debezium can stop there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub records: Option<(String, String, usize)>,
}

/// Stands for a checkpoint that was removed on purpose, so that the topics are ours all the same.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reset {
    pub next_signal: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_topic_signal: Option<(String, i64)>,
}

/// The last halt, kept so that `offsets skip` knows what it skips.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct HaltRecord {
    pub code: String,
    /// The transaction, and its XA prepare if it has one.
    pub gtids: Vec<String>,
}
