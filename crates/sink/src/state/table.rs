//! The stored state of a table.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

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
}
