//! The settings that decide what every record looks like.

pub(crate) mod modes;

use rowcast_casting::TableName;

use self::modes::{MetadataKind, Modes};
use crate::names::Adjustment;
pub use crate::template::source::Side;
use crate::transform::Transform;

/// The settings that decide the topic, the schema and the bytes of every record.
pub struct Format {
    pub topic_prefix: String,
    pub topic_delimiter: String,
    pub topic_names: Adjustment,
    pub schema_names: Adjustment,
    pub field_names: Adjustment,
    pub modes: Modes,
    /// The release of Debezium whose envelope the records have.
    pub release: Release,
    /// Debezium's name for the connector whose records these are: `mysql` or `mariadb`.
    pub connector: &'static str,
    /// Whether a tombstone follows each delete.
    pub tombstones: bool,
    /// The operations that are not published, of the letters `c`, `u`, `d` and `t`.
    pub skipped_operations: String,
    /// Whether an update is left out if no published column has changed.
    pub skips_unchanged: bool,
    /// The kinds of metadata record that are turned on, each with its topic.
    pub metadata_topics: Vec<(MetadataKind, String)>,
    /// Headers that every row change and schema change has.
    pub context_headers: Vec<(String, String)>,
    pub transforms: Vec<Transform>,
    pub key: Converter,
    pub value: Converter,
    /// Whether Connect's converter, with these settings, would write a field's default in place of
    /// a null. It affects only `source.snapshot`, since no nullable column is given a default.
    pub fills_defaults: bool,
}

/// A release of Debezium, as its major and minor numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u32, pub u32);

/// How keys or values are serialised. Each variant matches one of Connect's converters.
#[derive(Clone)]
pub enum Converter {
    Avro(AvroOptions),
    Json { has_schemas: bool, has_numeric_decimals: bool },
    String,
    ByteArray,
}

/// The settings of Confluent's Avro converter.
#[derive(Clone)]
pub struct AvroOptions {
    pub subjects: Subjects,
    /// Whether new schemas may be registered (`auto.register.schemas`).
    pub registers: bool,
    /// Whether only a subject's newest version may be used. It applies only if `registers` is
    /// false.
    pub uses_latest: bool,
    /// Whether the registry is asked to normalise a new schema.
    pub normalizes: bool,
    /// Whether schemas carry the `connect.*` attributes.
    pub has_metadata: bool,
    /// Whether names that Avro does not allow are rewritten (`scrub.invalid.names`).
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

    /// Whether this kind of metadata record is turned on.
    pub fn sends(&self, kind: MetadataKind) -> bool {
        self.metadata_topics.iter().any(|(known, _)| *known == kind)
    }

    /// Whether the operation `c`, `u`, `d` or `t` is left out.
    pub fn skips(&self, operation: char) -> bool {
        self.skipped_operations.contains(operation)
    }

    pub fn converter(&self, side: Side) -> &Converter {
        if side == Side::Key { &self.key } else { &self.value }
    }
}
