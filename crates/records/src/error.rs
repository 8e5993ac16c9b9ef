use rowcast_casting::{StreamError, TableName};

/// A failure to publish. No variant holds a row's value.
#[derive(Debug, thiserror::Error)]
pub enum SinkError {
    /// It may pass. Whatever the open transaction held is lost, so start again from the checkpoint.
    #[error("{0}")]
    Unavailable(String),
    /// A setting, a permission or stored state has to change first.
    #[error("{0}")]
    Refused(String),
    /// A topic takes less than one of the producer's batches. Start again with this batch size.
    #[error("a topic needs batches of at most {0} bytes. Fix: lower producer.override.batch.size")]
    BatchesTooLarge(usize),
    #[error(transparent)]
    Cast(#[from] StreamError),
    #[error("{}", .0.cause)]
    Unfit(Box<Unfit>),
}

/// A table or a value that cannot be published as things stand. A replay would repeat it.
#[derive(Debug)]
pub struct Unfit {
    pub kind: UnfitKind,
    pub table: Option<TableName>,
    pub column: Option<String>,
    pub cause: String,
}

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

impl UnfitKind {
    #[cold]
    pub fn at(self, table: &TableName, column: Option<&str>, cause: String) -> SinkError {
        self.within(Some(table), column, cause)
    }

    /// The same for a record that may be of no table.
    #[cold]
    pub fn within(
        self,
        table: Option<&TableName>,
        column: Option<&str>,
        cause: String,
    ) -> SinkError {
        let (table, column) = (table.cloned(), column.map(String::from));
        SinkError::Unfit(Box::new(Unfit { kind: self, table, column, cause }))
    }
}
