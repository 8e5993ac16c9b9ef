//! Recognises the statements that begin and end transactions.

/// A statement that the server itself writes to mark a transaction, always in this spelling.
pub(crate) enum Control {
    Begin,
    Commit,
    Rollback,
    /// With the savepoint's name, in one spelling for all that the server takes as that name.
    Savepoint(String),
    RollbackTo(String),
    XaStart(String),
    XaEnd(String),
    XaFinish {
        xid: String,
        committed: bool,
    },
}

impl Control {
    #[inline]
    pub fn of(text: &[u8]) -> Option<Self> {
        let after =
            |prefix: &[u8]| Some(String::from_utf8_lossy(text.strip_prefix(prefix)?).into_owned());
        let finish = |prefix, committed| Some(Self::XaFinish { xid: after(prefix)?, committed });
        let savepoint = |prefix| after(prefix).map(|name| unquoted(&name).to_lowercase());
        match text {
            b"BEGIN" => Some(Self::Begin),
            b"COMMIT" => Some(Self::Commit),
            b"ROLLBACK" => Some(Self::Rollback),
            _ => savepoint(b"SAVEPOINT ")
                .map(Self::Savepoint)
                .or_else(|| savepoint(b"ROLLBACK TO ").map(Self::RollbackTo))
                .or_else(|| after(b"XA START ").map(Self::XaStart))
                .or_else(|| after(b"XA END ").map(Self::XaEnd))
                .or_else(|| finish(b"XA COMMIT ", true))
                .or_else(|| finish(b"XA ROLLBACK ", false)),
        }
    }
}

/// The session's settings decide whether the server quotes the name, and with which character.
fn unquoted(name: &str) -> String {
    let inside = |quote: &str| {
        Some(name.strip_prefix(quote)?.strip_suffix(quote)?.replace(&quote.repeat(2), quote))
    };
    inside("`").or_else(|| inside("\"")).unwrap_or_else(|| name.into())
}
