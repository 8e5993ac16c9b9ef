//! What a connector stores, as JSON. Later releases must read all of it, so a field is only ever
//! added, with a default. `docs/storage.md` describes the format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// The place in the binlog that the topics have reached.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub gtid_set: String,
    #[serde(default)]
    pub last: Option<LastTransaction>,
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

/// What is known of one table and its topic.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableState {
    pub topic: Option<String>,
    pub topic_id: Option<String>,
    /// The registry's, or with another converter a hash of what all keys have in common.
    pub key_schema_id: Option<u32>,
    /// The defaults that Debezium wrote into the schema of each JSON key, by field.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub key_defaults: BTreeMap<String, serde_json::Value>,
    /// The definition of each column that the topic's records have had, dropped ones too.
    pub columns: BTreeMap<String, String>,
    /// For each, its field's other name and the form of its text, if it has them.
    pub spellings: BTreeMap<String, String>,
    /// The columns that the filters have kept out of some of its records' values.
    pub excluded: BTreeSet<String>,
    /// Whether the topic may hold rows of the table.
    pub published: bool,
    /// Whether the table had rows that were counted as copied without being read.
    pub assumed: bool,
    /// Whether the filters have left it out since it was published.
    pub uncaptured: bool,
    /// Why the topic may differ from the table.
    pub needs_resync: Option<String>,
    pub copy: Option<CopyState>,
    /// Whether a copy was given up since the last signal.
    pub copy_failed: bool,
}

/// A copy that is due or under way. It holds key values and SQL text, so it has no `Debug`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CopyState {
    /// Whether keys that the table no longer has are to be deleted afterwards.
    pub resync: bool,
    /// Whether a signal asked for it.
    pub requested: bool,
    pub filter: Option<String>,
    pub rows: u64,
    pub cursor: Option<Cursor>,
    /// For a resync, where each partition ended when it began.
    pub marks: Option<Vec<i64>>,
    /// Whether every row is copied, and only the deletions are left.
    pub sweeping: bool,
    /// The filter of a copy that was asked for meanwhile, and follows this one.
    pub next_filter: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// Whether it was asked for as Debezium's blocking snapshot, whose rows are marked as a first copy's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub blocking: bool,
    /// Whether the topic is wrong without it: a keyless table's copy replaces what came before.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub binding: bool,
    /// Whether `rowcast resync` asked for it, and so lets it delete keys from a routed topic.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deletes: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub fingerprint: String,
    pub after: Vec<String>,
    pub end: Vec<String>,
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

/// A request to the running connector.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    pub database: String,
    pub table: String,
    pub resync: bool,
    #[serde(default)]
    pub filter: Option<String>,
}
