//! A promise that a run has broken.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ViolationKind {
    /// The checkpoint has passed a change that was not published.
    Lost,
    /// A change was published twice, or would be after a crash.
    Repeated,
    /// A key went backwards, or a keyless table's changes came out of order.
    Reordered,
    /// A part of a source transaction is visible, and the transaction was not split.
    Torn,
    /// A record says what the table never held, or cannot be read.
    WrongRecord,
    /// At rest, a topic differs from its table with no flag to say so.
    Diverged,
    /// A resync published or deleted a row that did not differ.
    Needless,
    /// A resync that nobody asked for published declined or expired rows, or deleted kept ones.
    Harmful,
    /// A resync gave up its comparison and began it again.
    Restarted,
    /// Work that nobody asked for read several tables at once.
    Unpaced,
    /// A hidden value or table reached a topic or a message.
    Leaked,
    /// A process ended for no good reason, or a halt's fix did not work.
    WrongExit,
    /// The run did not come to rest.
    Stuck,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub kind: ViolationKind,
    pub message: String,
}

impl ViolationKind {
    pub(crate) fn because<T>(self, message: impl Into<String>) -> Result<T, Violation> {
        Err(Violation { kind: self, message: message.into() })
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}: {}", self.kind, self.message)
    }
}
