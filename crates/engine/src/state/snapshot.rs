//! The stored state of a table's snapshot, and the request for one.

use serde::{Deserialize, Serialize, Serializer};

/// A snapshot that is due or under way. It holds key values and SQL text, so it has no `Debug`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SnapshotState {
    /// Whether the keys that the table no longer has are to be deleted afterwards.
    pub resync: bool,
    /// Whether a signal asked for the snapshot.
    pub requested: bool,
    /// An SQL expression that the rows must meet.
    pub filter: Option<String>,
    /// How many rows have been read.
    pub rows: u64,
    #[serde(serialize_with = "unless_hidden")]
    pub cursor: Option<Cursor>,
    /// For a resync, where each partition of the topic ended when the resync began.
    #[serde(rename = "marks")]
    pub start_offsets: Option<Vec<i64>>,
    /// The filter of a snapshot that was asked for meanwhile, and that follows this one.
    pub next_filter: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// Whether it was asked for as Debezium's blocking snapshot, whose rows are marked as the rows
    /// of an initial snapshot are.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub blocking: bool,
    /// Whether the topic would be wrong without the snapshot, so that no signal may stop it.
    #[serde(rename = "binding", skip_serializing_if = "std::ops::Not::not")]
    pub required: bool,
    /// Whether `rowcast resync` asked for it, which allows it to delete keys from a routed topic.
    #[serde(rename = "deletes", skip_serializing_if = "std::ops::Not::not")]
    pub may_delete: bool,
    /// Why the last attempt failed, until the snapshot next moves on. It holds no row value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deferred: Option<String>,
}

impl SnapshotState {
    /// Whether a signal may stop the snapshot, which it may only if the topic is right without it.
    pub fn can_be_stopped(&self) -> bool {
        self.requested && !self.required && !self.resync
    }
}

/// How far the table has been read, along one index.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// Identifies the index. The keys below mean nothing under another index.
    pub fingerprint: String,
    pub after: Vec<String>,
    pub end: Vec<String>,
    /// Whether the cursor holds a value that the records hide. It is then kept only in memory, and
    /// after a restart the snapshot begins again.
    #[serde(skip)]
    pub is_hidden: bool,
}

fn unless_hidden<S: Serializer>(cursor: &Option<Cursor>, out: S) -> Result<S::Ok, S::Error> {
    cursor.as_ref().filter(|cursor| !cursor.is_hidden).serialize(out)
}

/// A request for a snapshot or a resync, as the signals topic holds it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    pub database: String,
    pub table: String,
    pub resync: bool,
    #[serde(default)]
    pub filter: Option<String>,
}
