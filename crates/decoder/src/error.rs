//! The errors of decoding.

/// Why bytes are not an event. No variant can hold a byte of a row or of a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The event's CRC32 is not that of its bytes.
    #[error("an event's CRC32 does not match its bytes")]
    BadChecksum,
    /// The type code is unknown, and the event is not marked as one that a reader may ignore.
    #[error("an event has the unknown type {0} and is not marked ignorable")]
    UnknownEvent(u8),
    /// The event is of the kind that is named, which is known and cannot be read.
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    /// The bytes end before the structure that they announce.
    #[error("an event ends too early")]
    Truncated,
    /// The named part of the event holds something that MySQL never writes.
    #[error("an event has an invalid {0}")]
    Invalid(&'static str),
    /// The event claims more than [`MAX_EVENT_SIZE`](crate::MAX_EVENT_SIZE) bytes.
    #[error("an event claims {0} bytes, which is over the limit")]
    TooLarge(usize),
}
