//! The stored state of a table's snapshot, and the request for one.

use serde::{Deserialize, Serialize, Serializer};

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
    #[serde(serialize_with = "unless_hidden")]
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
    /// Why it is put off, until it next moves on. Like a log line, it holds no value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deferred: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub fingerprint: String,
    pub after: Vec<String>,
    pub end: Vec<String>,
    /// Whether it holds a value that the records hide. It is then kept only in memory, and after a
    /// restart the copy begins again.
    #[serde(skip)]
    pub is_hidden: bool,
}

fn unless_hidden<S: Serializer>(cursor: &Option<Cursor>, out: S) -> Result<S::Ok, S::Error> {
    cursor.as_ref().filter(|cursor| !cursor.is_hidden).serialize(out)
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
