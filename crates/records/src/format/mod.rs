//! The settings that decide what every record looks like.

pub(crate) mod modes;

use rowcast_casting::TableName;

use self::modes::{MetadataKind, Modes};
use crate::framing::{Framing, Framings, IdKind};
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

/// The settings of Confluent's Avro converter, or of Apicurio's.
#[derive(Clone)]
pub struct AvroOptions {
    pub subjects: Subjects,
    /// `None` under Confluent's converter.
    pub artifacts: Option<Artifacts>,
    pub framing: Framing,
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

/// How Apicurio's registry holds the schemas. A subject is then written `GROUP/ARTIFACT`, unless it is in
/// the default group.
#[derive(Clone)]
pub struct Artifacts {
    /// With `None`, an artifact that is named after a record is in the group of that record's namespace.
    pub group: Option<String>,
    pub ids: IdKind,
}

/// What a subject is named after.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subjects {
    Topic,
    Record,
    TopicAndRecord,
}

impl Release {
    /// The release of a connector that names none. It stays as it is, since a later one changes records.
    pub const DEFAULT: Self = Self(3, 6);
    pub const LATEST: Self = Self(3, 7);
}

impl std::fmt::Display for Release {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}.{}", self.0, self.1)
    }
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

    pub fn framing(&self, side: Side) -> Framing {
        if let Converter::Avro(options) = self.converter(side) {
            options.framing
        } else {
            Framing::default()
        }
    }

    /// Describes how that side names its schemas, unless it does so as Confluent's converter does. The text
    /// is stored, so its words must not change.
    pub fn stored_framing(&self, side: Side) -> Option<String> {
        let Converter::Avro(AvroOptions { artifacts: Some(artifacts), framing, .. }) =
            self.converter(side)
        else {
            return None;
        };
        let place = match (framing, artifacts.ids) {
            (Framing::FourBytes, IdKind::Content) => return None,
            (Framing::FourBytes, _) => "4 bytes",
            (Framing::EightBytes, _) => "8 bytes",
            (Framing::Headers(_), _) => "a header",
        };
        Some(format!(
            "{} id in {place}",
            if artifacts.ids == IdKind::Global { "global" } else { "content" }
        ))
    }

    /// The most bytes that the framings add to a record.
    pub fn framing_overhead(&self) -> usize {
        self.framings().into_iter().map(Framing::overhead).sum()
    }

    pub fn framings(&self) -> Framings {
        [Side::Key, Side::Value].map(|side| self.framing(side))
    }

    pub fn converter(&self, side: Side) -> &Converter {
        if side == Side::Key { &self.key } else { &self.value }
    }
}
