//! The errors of casting and of the assembler.

use rowcast_decoder::DecodeError;

use crate::TableName;

/// Why the stream cannot go on. A replay would repeat it. No variant can hold a row's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The bytes are not an event, or a row ends too early.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// Rows name a table id that no table map has bound since the file began.
    #[error("rows refer to table id {0}, which no table map has bound")]
    UnmappedTableId(u64),
    /// A column has a wire type that is unknown, or metadata that its type cannot have.
    #[error("wire type {0} is not supported, or its metadata is invalid")]
    UnknownWireType(u8),
    /// The stored bytes are no value of the column's type. The text names the part.
    #[error("the stored value has an impossible {0}")]
    ImpossibleValue(&'static str),
    /// Text holds bytes for which its charset, named here, has no Unicode character.
    #[error("the stored text has bytes that {0} does not map to Unicode")]
    UnmappableText(&'static str),
    /// A table map lacks what `binlog_row_metadata=FULL` adds.
    #[error("the table map lacks metadata: it was not written under binlog_row_metadata=FULL")]
    MissingRowMetadata,
    /// A table map lacks names or types, and the table's definition at that point of the log is not known.
    #[error(
        "the table map does not describe its columns, and the table's definition at that time is not known"
    )]
    DefinitionUnknown,
    /// A row image lacks columns.
    #[error("a row image lacks columns: it was not written under binlog_row_image=FULL")]
    PartialRowImage,
    /// The column is a generated one, and the row image lacks it. The other columns can be cast.
    #[error("the server leaves generated columns out of the updates and deletes that it logs")]
    OmittedGeneratedColumn,
    /// Rows were changed by a statement that was logged as text.
    #[error("a change was logged as SQL text: it was not written under binlog_format=ROW")]
    StatementFormat,
    /// The log undoes rows that it has already given.
    #[error("the log holds a ROLLBACK or ROLLBACK TO after captured rows")]
    RollbackInLog,
    /// The server logged that it changed data which it could not log.
    #[error("the server logged an INCIDENT: changes are missing from its binlog")]
    Incident,
    /// A transaction has no GTID, and the handler does not [accept](crate::Handler::accepts_anonymous) that.
    #[error("a transaction has no GTID: it was not written under gtid_mode=ON")]
    MissingGtid,
    /// An XA transaction commits whose prepare, and so whose rows, the stream never saw.
    #[error("an XA transaction commits whose rows were prepared before the stream's position")]
    UnknownXaCommit,
    /// The [`Spool`](crate::Spool) of a transaction failed.
    #[error("cannot keep a transaction's rows until it commits: {0}")]
    Spool(std::io::ErrorKind),
}

/// Internal to rowcast: [`Fault::code`] as an enum. It is exhaustive, so a new kind of fault is a
/// compile error in the code that chooses a halt for each kind.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    BadChecksum,
    UnknownEvent,
    MalformedEvent,
    UnmappedTableId,
    UnsupportedColumnType,
    UnmappableText,
    MissingRowMetadata,
    DefinitionUnknown,
    PartialRowImage,
    UnsupportedTable,
    StatementFormat,
    RollbackInLog,
    Incident,
    MissingGtid,
    UnknownXaCommit,
    SpoolFailed,
}

impl Fault {
    /// A stable name for the kind of fault.
    pub fn code(&self) -> &'static str {
        match self.kind() {
            FaultKind::BadChecksum => "bad_checksum",
            FaultKind::UnknownEvent => "unknown_event",
            FaultKind::MalformedEvent => "malformed_event",
            FaultKind::UnmappedTableId => "unmapped_table_id",
            FaultKind::UnsupportedColumnType => "unsupported_column_type",
            FaultKind::UnmappableText => "unmappable_text",
            FaultKind::MissingRowMetadata => "missing_row_metadata",
            FaultKind::DefinitionUnknown => "definition_unknown",
            FaultKind::PartialRowImage => "partial_row_image",
            FaultKind::UnsupportedTable => "unsupported_table",
            FaultKind::StatementFormat => "statement_format",
            FaultKind::RollbackInLog => "rollback_in_log",
            FaultKind::Incident => "incident",
            FaultKind::MissingGtid => "missing_gtid",
            FaultKind::UnknownXaCommit => "unknown_xa_commit",
            FaultKind::SpoolFailed => "spool_failed",
        }
    }

    #[doc(hidden)]
    pub fn kind(&self) -> FaultKind {
        match self {
            Self::Decode(DecodeError::BadChecksum) => FaultKind::BadChecksum,
            Self::Decode(DecodeError::UnknownEvent(_) | DecodeError::Unsupported(_)) => {
                FaultKind::UnknownEvent
            }
            Self::Decode(_) => FaultKind::MalformedEvent,
            Self::UnmappedTableId(_) => FaultKind::UnmappedTableId,
            Self::UnknownWireType(_) | Self::ImpossibleValue(_) => FaultKind::UnsupportedColumnType,
            Self::UnmappableText(_) => FaultKind::UnmappableText,
            Self::MissingRowMetadata => FaultKind::MissingRowMetadata,
            Self::DefinitionUnknown => FaultKind::DefinitionUnknown,
            Self::PartialRowImage => FaultKind::PartialRowImage,
            Self::OmittedGeneratedColumn => FaultKind::UnsupportedTable,
            Self::StatementFormat => FaultKind::StatementFormat,
            Self::RollbackInLog => FaultKind::RollbackInLog,
            Self::Incident => FaultKind::Incident,
            Self::MissingGtid => FaultKind::MissingGtid,
            Self::UnknownXaCommit => FaultKind::UnknownXaCommit,
            Self::Spool(_) => FaultKind::SpoolFailed,
        }
    }
}

/// A [`Fault`], with as much of its place as is known.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {fault}", fault.code())]
#[non_exhaustive]
pub struct StreamError {
    /// What is wrong.
    pub fault: Fault,
    /// The table that it concerns.
    pub table: Option<Box<TableName>>,
    /// The column that it concerns.
    pub column: Option<Box<str>>,
}

impl StreamError {
    /// Names the table.
    #[cold]
    pub fn in_table(self, table: &TableName) -> Self {
        Self { table: Some(Box::new(table.clone())), ..self }
    }

    /// Names the column.
    #[cold]
    pub fn in_column(self, column: &str) -> Self {
        Self { column: Some(column.into()), ..self }
    }
}

impl From<Fault> for StreamError {
    #[cold]
    fn from(fault: Fault) -> Self {
        Self { fault, table: None, column: None }
    }
}

impl From<DecodeError> for StreamError {
    #[cold]
    fn from(error: DecodeError) -> Self {
        Fault::Decode(error).into()
    }
}
