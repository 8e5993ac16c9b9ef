//! The stored state of a table's snapshot, and the request for one.

use rowcast_casting::TableName;
use rowcast_records::topic::TopicVersion;
use serde::{Deserialize, Serialize, Serializer};

use super::repair::{RepairedRows, ResyncCause};

/// A snapshot or a resync that is due or under way. It holds key values and SQL text, so it has no `Debug`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SnapshotState {
    /// Why the table is resynced. A snapshot has a cause too if it does the work of a resync, as it
    /// can where the topic holds no row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<ResyncCause>,
    /// Whether a signal asked for the snapshot.
    pub requested: bool,
    /// An SQL expression that the rows must meet.
    pub filter: Option<String>,
    /// How many rows have been read.
    pub rows: u64,
    #[serde(serialize_with = "unless_hidden")]
    pub cursor: Option<Cursor>,
    /// What a resync has repaired so far, also before any restart.
    #[serde(skip_serializing_if = "RepairedRows::is_empty")]
    pub repaired: RepairedRows,
    /// Whether the resync is to empty the topic if the table does not exist.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub of_dropped_table: bool,
    /// The cause of a resync that follows this snapshot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_resync: Option<ResyncCause>,
    /// The filter of a snapshot that was asked for meanwhile, and that follows this one.
    pub next_filter: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// Whether it was asked for as Debezium's blocking snapshot, whose rows are marked as the rows
    /// of an initial snapshot are.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub blocking: bool,
    /// Whether nobody asked for the snapshot, and yet it is not the table's first.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_repeat: bool,
    /// Whether the topic would be wrong without the snapshot, so that no signal may stop it.
    #[serde(rename = "binding", skip_serializing_if = "std::ops::Not::not")]
    pub required: bool,
    /// Why the last attempt failed, until the snapshot next moves on. It holds no row value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deferred: Option<String>,
}

impl SnapshotState {
    pub fn for_resync(cause: ResyncCause) -> Self {
        Self { cause: Some(cause), requested: cause == ResyncCause::Request, ..Self::default() }
    }

    /// Whether a signal may stop the snapshot, which it may only if the topic is right without it.
    pub fn can_be_stopped(&self) -> bool {
        self.requested && !self.required && self.cause.is_none() && self.next_resync.is_none()
    }

    /// Whether `snapshot.mode` asked for it.
    pub fn is_initial(&self) -> bool {
        !self.requested && self.cause.is_none()
    }

    pub fn is_automatic(&self) -> bool {
        self.cause.is_some_and(ResyncCause::is_automatic)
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

/// A request to move a table to a new topic.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Migration {
    #[serde(rename = "moves")]
    pub version: TopicVersion,
    /// Whether the table moves even if its topic would take its rows.
    pub is_forced: bool,
}

/// A request for a snapshot, a resync or a migration, as the signals topic holds it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    pub database: String,
    pub table: String,
    pub resync: bool,
    #[serde(default)]
    pub filter: Option<String>,
    /// Whether the table did not exist when the resync was asked for, so that its topic is to be emptied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_dropped: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub migration: Option<Migration>,
}

/// A record of the signals topic.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum SignalMessage {
    Request(Signal),
    /// It has none of a request's fields, so that an earlier release cannot take it for one.
    Cancellation {
        cancel: (String, String),
    },
}

impl SignalMessage {
    pub fn cancellation(name: &TableName) -> Self {
        Self::Cancellation { cancel: (name.database.clone(), name.table.clone()) }
    }
}

impl Signal {
    /// A request for a snapshot of all the table's rows.
    pub fn for_snapshot(name: &TableName) -> Self {
        let TableName { database, table } = name.clone();
        Self { database, table, resync: false, filter: None, is_dropped: false, migration: None }
    }
}
