//! The stored state of a table.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_records::schema::{FieldHistory, KnownSchemas, SchemaVersion};
use rowcast_records::topic::TopicVersion;
use serde::{Deserialize, Serialize};

use super::hidden::Hidden;
use super::phase::Phase;
use super::record_form::RecordForm;
use super::repair::RepairState;
use super::snapshot::Migration;

/// What is known of one table and its topic.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableState {
    pub topic: Option<String>,
    pub topic_id: Option<String>,
    #[serde(rename = "moves", skip_serializing_if = "TopicVersion::is_first")]
    pub topic_version: TopicVersion,
    /// A move to a new topic that has been asked for, and is yet to be made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub migration: Option<Migration>,
    /// The columns and types of the topic's keys, for the message of a halt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_text: Option<String>,
    /// The registry's id of the key's schema. With another converter than Avro, it is a hash of
    /// what all keys have in common.
    pub key_schema_id: Option<u32>,
    /// The Avro schemas of the table's last plan. Only a connector of many tables stores them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub schemas: KnownSchemas,
    /// The Avro schema of the table's latest values. Only statuses use it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value_schema: Option<SchemaVersion>,
    /// The defaults that Debezium wrote into the schema of each JSON key, by field.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub key_defaults: BTreeMap<String, serde_json::Value>,
    /// The definition of each column that the topic's records have had, dropped columns too.
    pub columns: BTreeMap<String, String>,
    /// For each of those columns, its field's name if that differs, and how its values are written as text.
    #[serde(rename = "spellings")]
    pub field_forms: BTreeMap<String, String>,
    /// `None` until the table has a plan, and in a state from an import or an earlier release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record_form: Option<RecordForm>,
    /// The columns that the filters have kept out of some of the topic's records.
    pub excluded: BTreeSet<String>,
    /// Whether the topic may hold rows of the table.
    pub published: bool,
    /// Whether the table had rows from before the stream that no snapshot read, because none was wanted.
    #[serde(rename = "assumed")]
    pub has_unread_rows: bool,
    #[serde(flatten)]
    pub phase: Phase,
    /// Whether a snapshot was given up since the last signal.
    #[serde(rename = "copy_failed")]
    pub snapshot_failed: bool,
    /// How the key's values are written, as far as its schema id does not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_form: Option<String>,
    /// What each column's values have meant to their readers. With Avro the registry remembers that.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub meanings: BTreeMap<String, String>,
    /// The names, types and defaults that the topic's readers know. [`Self::field_history`] reads it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields: Option<FieldHistory>,
    /// Whether only the catalogue has shown the table. The catalogue may be ahead of the stream.
    #[serde(rename = "expected", skip_serializing_if = "std::ops::Not::not")]
    pub only_in_catalogue: bool,
    /// The databases that statement-format writes to this uncaptured table used. The writes were
    /// ignored because the catalogue showed no trigger, at a time that the stream has yet to reach.
    #[serde(rename = "passed_over", skip_serializing_if = "BTreeSet::is_empty")]
    pub unconfirmed_writes: BTreeSet<String>,
    /// The triggers that the stream has seen created on the table, in lower case.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub triggers: BTreeSet<String>,
    #[serde(skip_serializing_if = "Hidden::is_empty")]
    pub hidden: Hidden,
    #[serde(default = "RepairState::unknown")]
    pub repair: RepairState,
}

impl TableState {
    /// Whether no setting has left any of the table's rows off its topic.
    pub fn wants_every_row(&self) -> bool {
        !self.has_unread_rows && !self.repair.declines_rows
    }

    /// An earlier release and an import store no history, so it is then assumed from the columns.
    pub fn field_history(&self) -> FieldHistory {
        self.fields.clone().unwrap_or_else(|| FieldHistory::assumed(&self.columns))
    }
}
