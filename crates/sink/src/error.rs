//! The errors of Kafka, the registry and the logins, sorted by what the caller can do about them.

use std::fmt;

use rowcast_casting::StreamError;
use rowcast_engine::failure::Failure;
use rowcast_engine::state::json::Unwritable;
use rowcast_records::error::{RecordError, Unfit};

/// Any failure of this crate. No variant holds a row's value or a secret.
#[derive(Debug, thiserror::Error)]
pub enum SinkError {
    /// The failure may pass. Whatever the open transaction held is lost, so the connector must start
    /// again from its checkpoint.
    #[error("{0}")]
    Unavailable(String),
    /// A setting, a login or the stored state has to change first.
    #[error("{0}")]
    Refused(String),
    /// No ACL allows a request.
    #[error(
        "Kafka: no ACL allows {operation} on {resource} {name}. Fix: kafka-acls.sh --add \
         --allow-principal User:NAME --operation {operation} --{} {name}",
        resource.flag()
    )]
    MissingAcl { operation: &'static str, resource: AclResource, name: String },
    /// A state topic holds a record that is damaged, or that rowcast did not write.
    #[error("{0}")]
    UnreadableRecord(String),
    /// A topic takes less than one of the producer's batches. Start again with this batch size.
    #[error("a topic needs batches of at most {0} bytes. Fix: lower producer.override.batch.size")]
    BatchesTooLarge(usize),
    /// A value could not be cast, in a call that [`resolve`](crate::registry::resolve) made.
    #[error(transparent)]
    Cast(StreamError),
    /// A table or a record cannot be published as things stand. A replay would repeat the failure.
    #[error("{}", .0.cause)]
    Unfit(Box<Unfit>),
    /// An invariant of rowcast's own does not hold.
    #[error("{0}")]
    Internal(&'static str),
}

/// The kind of resource that an ACL is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AclResource {
    Topic,
    Group,
    TransactionalId,
}

impl AclResource {
    /// The option of `kafka-acls.sh` that names such a resource, without its dashes.
    pub fn flag(self) -> &'static str {
        match self {
            Self::Topic => "topic",
            Self::Group => "group",
            Self::TransactionalId => "transactional-id",
        }
    }
}

impl fmt::Display for AclResource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Topic => "Topic",
            Self::Group => "Group",
            Self::TransactionalId => "TransactionalId",
        })
    }
}

impl From<RecordError> for SinkError {
    fn from(error: RecordError) -> Self {
        match error {
            RecordError::Unavailable(cause) => Self::Unavailable(cause),
            RecordError::Refused(problem) => Self::Refused(problem),
            RecordError::Cast(error) => Self::Cast(error),
            RecordError::Unfit(unfit) => Self::Unfit(unfit),
            RecordError::Internal(cause) => Self::Internal(cause),
            RecordError::Needs(_) => {
                Self::Internal("a record needs a topic or a schema that nobody fetched")
            }
        }
    }
}

impl From<Unwritable> for SinkError {
    fn from(_: Unwritable) -> Self {
        Self::Internal("a piece of state cannot be written as JSON")
    }
}

impl From<SinkError> for Failure {
    fn from(error: SinkError) -> Self {
        match error {
            SinkError::Unavailable(cause) => Self::Transient(cause),
            SinkError::Refused(_)
            | SinkError::MissingAcl { .. }
            | SinkError::UnreadableRecord(_) => Self::refused(error.to_string()),
            SinkError::BatchesTooLarge(bytes) => Self::SmallerBatches(bytes),
            SinkError::Cast(error) => error.into(),
            SinkError::Unfit(unfit) => RecordError::Unfit(unfit).into(),
            SinkError::Internal(cause) => Self::internal(cause),
        }
    }
}
