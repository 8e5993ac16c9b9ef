//! The settings that decide what every record looks like.

pub(crate) mod modes;

use rowcast_casting::TableName;

use self::modes::{MetadataKind, Modes};
use crate::names::Adjustment;
pub use crate::template::source::Side;
use crate::transform::Transform;

pub struct Format {
    pub topic_prefix: String,
    pub topic_delimiter: String,
    pub topic_names: Adjustment,
    pub schema_names: Adjustment,
    pub field_names: Adjustment,
    pub modes: Modes,
    /// Whose envelope the records have.
    pub release: Release,
    pub tombstones: bool,
    /// Of `c`, `u`, `d` and `t`.
    pub skipped_operations: String,
    pub skips_unchanged: bool,
    /// The other records that are written, each with its topic.
    pub metadata_topics: Vec<(MetadataKind, String)>,
    /// On every row change and schema change.
    pub context_headers: Vec<(String, String)>,
    pub transforms: Vec<Transform>,
    pub key: Converter,
    pub value: Converter,
    /// Whether Connect's converter, so set, writes a default in place of a null. No column's is here.
    pub fills_defaults: bool,
}

/// A release of Debezium, as its major and minor numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u32, pub u32);

#[derive(Clone)]
pub enum Converter {
    Avro(AvroOptions),
    Json { has_schemas: bool, has_numeric_decimals: bool },
    String,
    ByteArray,
}

#[derive(Clone)]
pub struct AvroOptions {
    pub subjects: Subjects,
    pub registers: bool,
    pub uses_latest: bool,
    pub normalizes: bool,
    /// Whether schemas carry the `connect.*` attributes.
    pub has_metadata: bool,
    pub scrubs_names: bool,
}

/// What a subject is named after.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subjects {
    Topic,
    Record,
    TopicAndRecord,
}

impl Release {
    pub const LATEST: Self = Self(3, 6);
}

impl Format {
    /// The table's topic before any transform.
    pub(crate) fn first_topic(&self, table: &TableName) -> String {
        self.topic_names.topic(&self.topic_prefix, &self.topic_delimiter, table)
    }

    pub fn sends(&self, kind: MetadataKind) -> bool {
        self.metadata_topics.iter().any(|(known, _)| *known == kind)
    }

    pub fn skips(&self, operation: char) -> bool {
        self.skipped_operations.contains(operation)
    }

    pub fn converter(&self, side: Side) -> &Converter {
        if side == Side::Key { &self.key } else { &self.value }
    }
}
