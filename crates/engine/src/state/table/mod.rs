//! The stored state of a table.

mod hidden;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::hidden::{Concealment, Hidden, Hiding};
use super::CopyState;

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
    /// How the key's values are written, as far as its schema id does not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_form: Option<String>,
    /// With no registry to remember it, what each column's values have meant to their readers.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub meanings: BTreeMap<String, String>,
    /// Whether only the catalogue has shown the table, which may have been ahead of the stream.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub expected: bool,
    /// The databases that statement-format writes to this uncaptured table used. The writes were
    /// passed over because the catalogue showed no trigger, at a time that the stream has yet to reach.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub passed_over: BTreeSet<String>,
    /// The triggers that the stream has seen created on it, in lower case.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub triggers: BTreeSet<String>,
    #[serde(skip_serializing_if = "Hidden::is_empty")]
    pub hidden: Hidden,
}
