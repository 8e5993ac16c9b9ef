//! Why a record cannot be written or read.

use rowcast_casting::{StreamError, TableName};

use crate::need::{Need, RegistryAnswer, RegistryNeed, RegistryRequest, Slot};
use crate::template::field::Field;

/// A failure to write or read a record. No message holds a row's value.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    /// A column's stored bytes cannot be cast to a value.
    #[error(transparent)]
    Cast(#[from] StreamError),
    /// A table or a value cannot be published with the present settings, schemas and topics.
    #[error("{}", .0.cause)]
    Unfit(Box<Unfit>),
    /// Trying again will not help until a person has changed something.
    #[error("{0}")]
    Refused(String),
    /// The failure is transient, so the work can start again from the checkpoint.
    #[error("{0}")]
    Unavailable(String),
    /// An invariant of this crate does not hold, which is a bug.
    #[error("internal error: {0}")]
    Internal(&'static str),
    /// The call can succeed once the need is answered. See [`crate::need`].
    #[error("a record needs a topic or an answer from the schema registry")]
    Needs(Box<Need>),
}

/// A table or a value that cannot be published as things stand. A replay would fail the same way.
#[derive(Debug)]
pub struct Unfit {
    pub kind: UnfitKind,
    pub table: Option<TableName>,
    pub column: Option<String>,
    pub cause: String,
    pub detail: Detail,
}

/// What a fix depends on, beside the error's kind, table and column.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    #[default]
    None,
    /// The column is in the records' key.
    InKey,
    /// The column is masked, and is not text.
    NotText,
    /// The field is a `long`, and the column is BIGINT UNSIGNED.
    Long,
    /// The topic's schema has a boolean for an integer column.
    Boolean,
    /// The field's unit cannot hold every time.
    Time,
    /// Another table has the same topic.
    SameTopic,
    Topic(String),
    Size {
        topic: String,
        bytes: usize,
    },
    Subject(String),
    /// These further tables have the same fault.
    Tables(Vec<TableName>),
}

/// Why a table or a value cannot be published. Each kind has a halt code of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnfitKind {
    InvalidDate,
    ValueOutOfRange,
    RecordTooLarge,
    RecordRejected,
    NameCollision,
    SchemaIncompatible,
    SchemaMeaningChanged,
    KeySchemaChanged,
    TopicMissing,
    KeylessTopicCompacted,
    SharedTopicCompacted,
    MaskIneffective,
    TransformFailed,
    SchemaNotRegistered,
}

impl RecordError {
    /// A built-in schema does not parse, or lacks a field that the code fills in.
    pub(crate) const BROKEN_BUILTIN: Self = Self::Internal("a built-in schema is not valid");

    /// A need was answered with the wrong variant of [`RegistryAnswer`].
    pub(crate) const WRONG_ANSWER: Self =
        Self::Internal("a request to the schema registry got the answer to another request");

    /// Whether the error lies in one row's values, so that the table's other rows can be published.
    pub fn is_fault_of_row(&self) -> bool {
        use UnfitKind::{InvalidDate, RecordTooLarge, ValueOutOfRange};
        match self {
            Self::Cast(_) => true,
            Self::Unfit(unfit) => {
                matches!(unfit.kind, InvalidDate | ValueOutOfRange | RecordTooLarge)
            }
            _ => false,
        }
    }

    /// A record of `bytes` is over the topic's `limit`.
    pub fn too_large(table: Option<&TableName>, topic: &str, bytes: usize, limit: usize) -> Self {
        let cause = format!("a record needs {bytes} bytes, and the topic {topic} takes {limit}");
        let detail = Detail::Size { topic: topic.into(), bytes };
        UnfitKind::RecordTooLarge.within(table, None, cause).with(detail)
    }

    /// Adds the detail, if this is an [`Unfit`].
    #[cold]
    #[must_use]
    pub fn with(mut self, detail: Detail) -> Self {
        if let Self::Unfit(unfit) = &mut self {
            unfit.detail = detail;
        }
        self
    }

    /// A record on a topic cannot be read with the connector's converter.
    pub(crate) fn foreign_record() -> Self {
        Self::Refused(
            "the topic holds a record that the connector's converter did not write".into(),
        )
    }

    /// Asks the caller to send `request` to the registry, and to put the answer into `slot`.
    pub(crate) fn needs_registry(request: RegistryRequest, slot: &Slot<RegistryAnswer>) -> Self {
        Self::Needs(Box::new(Need::Registry(RegistryNeed { request, slot: slot.clone() })))
    }
}

impl UnfitKind {
    /// An error of this kind in a table.
    #[cold]
    pub fn at(self, table: &TableName, column: Option<&str>, cause: String) -> RecordError {
        self.within(Some(table), column, cause)
    }

    /// An error of this kind in a record that may belong to no table.
    #[cold]
    pub fn within(
        self,
        table: Option<&TableName>,
        column: Option<&str>,
        cause: String,
    ) -> RecordError {
        let (table, column) = (table.cloned(), column.map(String::from));
        RecordError::Unfit(Box::new(Unfit {
            kind: self,
            table,
            column,
            cause,
            detail: Detail::None,
        }))
    }

    /// An error of this kind in a field's column.
    #[cold]
    pub(crate) fn in_field(self, field: &Field, cause: impl Into<String>) -> RecordError {
        let detail = if field.is_in_key { Detail::InKey } else { Detail::None };
        self.at(&field.table, Some(&field.column.name), cause.into()).with(detail)
    }
}
