//! Recognises the statements that begin and end transactions.

/// A statement that the server itself writes to mark a transaction, always in this spelling.
pub(crate) enum Control {
    Begin,
    Commit,
    Rollback,
    Savepoint,
    RollbackTo,
    XaStart(String),
    XaEnd,
    XaFinish { xid: String, committed: bool },
}

impl Control {
    #[inline]
    pub fn of(text: &[u8]) -> Option<Self> {
        let xid =
            |prefix: &[u8]| Some(String::from_utf8_lossy(text.strip_prefix(prefix)?).into_owned());
        let finish = |prefix, committed| Some(Self::XaFinish { xid: xid(prefix)?, committed });
        match text {
            b"BEGIN" => Some(Self::Begin),
            b"COMMIT" => Some(Self::Commit),
            b"ROLLBACK" => Some(Self::Rollback),
            _ if text.starts_with(b"SAVEPOINT ") => Some(Self::Savepoint),
            _ if text.starts_with(b"ROLLBACK TO ") => Some(Self::RollbackTo),
            _ if text.starts_with(b"XA END ") => Some(Self::XaEnd),
            _ => xid(b"XA START ")
                .map(Self::XaStart)
                .or_else(|| finish(b"XA COMMIT ", true))
                .or_else(|| finish(b"XA ROLLBACK ", false)),
        }
    }
}
