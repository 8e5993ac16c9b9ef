//! The settings that decide what every record looks like.

use rowcast_casting::TableName;

use crate::schema::envelope;
use crate::transform::{self, Route, Transform};
use crate::{Adjustment, Layout, Modes, NoticeKind, Registry};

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
    pub notices: Vec<(NoticeKind, String)>,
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
    pub registry: Registry,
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

/// A record's key or its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Key,
    Value,
}

impl Side {
    pub fn name(self) -> &'static str {
        if self == Self::Key { "key" } else { "value" }
    }
}

impl Release {
    pub const LATEST: Self = Self(3, 6);
}

impl Format {
    /// The table's topic before any transform.
    pub(crate) fn first_topic(&self, table: &TableName) -> String {
        self.topic_names.topic(&self.topic_prefix, &self.topic_delimiter, table)
    }

    /// Where the table's new rows go.
    pub fn route(&self, table: &TableName) -> Route {
        if self.transforms.is_empty() {
            return Route::Own(self.first_topic(table));
        }
        let layout = Layout::without_columns(table, self);
        transform::route(&self.transforms, envelope::message(envelope::Kind::Create, &layout, self))
    }

    pub fn sends(&self, kind: NoticeKind) -> bool {
        self.notices.iter().any(|(known, _)| *known == kind)
    }

    pub fn skips(&self, operation: char) -> bool {
        self.skipped_operations.contains(operation)
    }

    pub fn converter(&self, side: Side) -> &Converter {
        if side == Side::Key { &self.key } else { &self.value }
    }

    pub fn registry(&self) -> Option<&Registry> {
        [&self.key, &self.value].into_iter().find_map(|converter| match converter {
            Converter::Avro(options) => Some(&options.registry),
            _ => None,
        })
    }
}
