//! The events that only MariaDB writes.

use crate::{DecodeError, DomainGtid, Gtid, GtidEvent, Header, Reader};

pub(crate) const ANNOTATE_ROWS: u8 = 160;
pub(crate) const BINLOG_CHECKPOINT: u8 = 161;
pub(crate) const GTID: u8 = 162;
pub(crate) const GTID_LIST: u8 = 163;
pub(crate) const START_ENCRYPTION: u8 = 164;
const PARTIAL_ROW_DATA: u8 = 172;

/// The flag of an event that a dump has made up.
pub(crate) const FLAG_ARTIFICIAL: u16 = 0x20;
/// The flag of a group that is one statement, with no commit after it.
const STANDALONE: u8 = 0x01;

/// What one of MariaDB's own types of event is.
pub(crate) enum Kind {
    Gtid,
    /// It says nothing about rows or transactions.
    Note,
    /// An event of the type `plain_type`, compressed.
    Compressed {
        plain_type: u8,
    },
}

impl Kind {
    /// `None` for a type that is not among MariaDB's own.
    #[inline]
    pub fn of(event_type: u8) -> Result<Option<Self>, DecodeError> {
        let compressed = |plain_type| Self::Compressed { plain_type };
        Ok(Some(match event_type {
            GTID => Self::Gtid,
            ANNOTATE_ROWS | BINLOG_CHECKPOINT | GTID_LIST | START_ENCRYPTION => Self::Note,
            // A query, then the three rows events of version 1, and then those of version 2.
            165 => compressed(2),
            166..=168 => compressed(event_type - 166 + 23),
            169..=171 => compressed(event_type - 169 + 30),
            PARTIAL_ROW_DATA => {
                return Err(DecodeError::Unsupported(
                    "a rows event that MariaDB 12 has split into parts",
                ));
            }
            _ => return Ok(None),
        }))
    }
}

#[inline]
pub(crate) fn transaction_start(
    header: &Header,
    mut body: Reader<'_>,
) -> Result<GtidEvent, DecodeError> {
    let (sequence, domain, flags) = (body.u64()?, body.u32()?, body.u8()?);
    Ok(GtidEvent {
        gtid: Gtid::ANONYMOUS,
        original_commit_micros: None,
        domain_gtid: Some(DomainGtid { domain, server_id: header.server_id, sequence }),
        stands_for_begin: flags & STANDALONE == 0,
    })
}
