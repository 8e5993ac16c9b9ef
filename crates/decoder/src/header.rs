//! The header that every event starts with.

use crate::{DecodeError, Reader};

/// The size limit of one event: 2 GiB. MySQL sends a replica no event much over 1 GiB.
pub const MAX_EVENT_SIZE: usize = 1 << 31;

pub(crate) const HEADER_SIZE: usize = 19;

/// The 19 bytes that start every event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// When the statement began, in seconds since 1970.
    pub timestamp: u32,
    /// The event's type code.
    pub event_type: u8,
    /// The `server_id` of the server where the change was first made.
    pub server_id: u32,
    /// The event's length, with its header and checksum.
    pub size: u32,
    /// The low 32 bits of the offset at which the event ends. It is 0 if the event has no place in
    /// the file, and from MariaDB 11.4 also inside a transaction.
    pub end_position: u32,
    /// The `LOG_EVENT_*` flags.
    pub flags: u16,
}

impl Header {
    #[inline]
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, DecodeError> {
        let mut reader = Reader::new(bytes);
        let header = Self {
            timestamp: reader.u32()?,
            event_type: reader.u8()?,
            server_id: reader.u32()?,
            size: reader.u32()?,
            end_position: reader.u32()?,
            flags: reader.u16()?,
        };
        match header.size as usize {
            ..HEADER_SIZE => Err(DecodeError::Invalid("length")),
            HEADER_SIZE..=MAX_EVENT_SIZE => Ok(header),
            size => Err(DecodeError::TooLarge(size)),
        }
    }
}
