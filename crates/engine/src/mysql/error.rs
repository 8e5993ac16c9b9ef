//! The ways in which reading from MySQL can fail.

use rowcast_decoder::DecodeError;

/// A failure to read from MySQL. It holds the server's own message only for the errors that are
/// known to quote no value and no statement.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SourceError {
    /// A transient failure, such as a network error, a restart or a time-out.
    #[error("MySQL: {0}")]
    Unavailable(String),
    /// The account, its grants or the connection's security were refused.
    #[error("MySQL: {0}")]
    Denied(String),
    /// The table or its database does not exist, or the name is that of a view.
    #[error("MySQL: {0}")]
    NoSuchTable(String),
    /// A statement failed, and would fail again in the same way.
    #[error("MySQL refused a statement: {0}")]
    Rejected(String),
    #[error("MySQL's address now leads to another server than the one whose binlog is read")]
    Moved,
    #[error("the server has purged binlogs that hold transactions after the checkpoint")]
    Purged,
    #[error("another replica connected to MySQL with the same server id")]
    Evicted,
    #[error("the checkpoint holds transactions that this server never executed")]
    Ahead,
    #[error("the server will not send a transaction that was logged under another gtid_mode")]
    GtidMode { is_anonymous: bool },
    #[error("the server cannot read its own binlog; its error log says why")]
    Unreadable,
    /// A binlog event could not be received, because it is too large.
    #[error(transparent)]
    Event(DecodeError),
}

impl SourceError {
    pub fn not_yet_visible() -> Self {
        Self::Unavailable("the server does not yet show all that its binlog holds".into())
    }

    /// The server's reply does not have the form that the request calls for.
    pub fn unexpected_reply() -> Self {
        Self::Unavailable("the reply does not follow the MySQL protocol".into())
    }
}
