//! The event that starts a transaction and gives its GTID.

use uuid::Uuid;

use crate::{DecodeError, DomainGtid, Gtid, GtidSource, InvalidGtid, Reader};

/// The event that names a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GtidEvent {
    /// The transaction. It is [`Gtid::ANONYMOUS`] if the transaction has no GTID.
    pub gtid: Gtid,
    /// When the server where it began committed it, in microseconds since 1970. Replicas keep
    /// this time. It is unknown for a transaction that began on MySQL 5.7 or on MariaDB.
    pub original_commit_micros: Option<u64>,
    /// MariaDB's GTID.
    pub domain_gtid: Option<DomainGtid>,
    /// Whether the transaction's body follows at once. MariaDB logs no `BEGIN` and no `XA START`.
    pub stands_for_begin: bool,
}

const INVALID: DecodeError = DecodeError::Invalid("GTID");

impl GtidEvent {
    #[inline]
    pub(crate) fn parse(mut reader: Reader<'_>) -> Result<Self, DecodeError> {
        let _flags = reader.u8()?;
        let source = GtidSource::untagged(Uuid::from_bytes(reader.array()?));
        let number = reader.u64()?;
        Self::new(Gtid::new(source, number), commit_micros(reader)?)
    }

    /// The event has the same layout, with zeros in place of the UUID and the number.
    #[inline]
    pub(crate) fn parse_anonymous(mut reader: Reader<'_>) -> Result<Self, DecodeError> {
        let _flags_uuid_and_number = reader.take(25)?;
        Self::new(Ok(Gtid::ANONYMOUS), commit_micros(reader)?)
    }

    /// The tagged event is written by MySQL's serialization library: each field follows its id.
    pub(crate) fn parse_tagged(mut reader: Reader<'_>) -> Result<Self, DecodeError> {
        const LAST_KNOWN_FIELD: u64 = 11;
        let (version, _size) = (varint(&mut reader)?, varint(&mut reader)?);
        if version != 1 || varint(&mut reader)? > LAST_KNOWN_FIELD {
            return Err(INVALID);
        }
        let (mut uuid, mut tag, mut number, mut micros) = ([0; 16], &[][..], 0, 0);
        while !reader.is_empty() {
            match varint(&mut reader)? {
                1 => {
                    for byte in &mut uuid {
                        *byte = varint(&mut reader)?.try_into().map_err(|_| INVALID)?;
                    }
                }
                // Signed, with the sign in the lowest bit.
                2 => {
                    number = Some(varint(&mut reader)?).filter(|n| n & 1 == 0).ok_or(INVALID)? >> 1
                }
                3 => {
                    let length = varint(&mut reader)?.try_into().map_err(|_| INVALID)?;
                    tag = reader.take(length)?;
                }
                // The immediate commit time, then the original one where it differs.
                6 | 7 => micros = varint(&mut reader)?,
                0 | 4 | 5 => drop(varint(&mut reader)?),
                _ => break,
            }
        }
        let source = GtidSource::tagged(Uuid::from_bytes(uuid), tag);
        Self::new(source.and_then(|source| Gtid::new(source, number)), micros)
    }

    #[inline]
    fn new(gtid: Result<Gtid, InvalidGtid>, micros: u64) -> Result<Self, DecodeError> {
        let original_commit_micros = Some(micros).filter(|&micros| micros != 0);
        let gtid = gtid.map_err(|_| INVALID)?;
        Ok(Self { gtid, original_commit_micros, domain_gtid: None, stands_for_begin: false })
    }
}

/// Reads what follows the number. The time is 0 if the event has none.
#[inline]
fn commit_micros(mut reader: Reader<'_>) -> Result<u64, DecodeError> {
    /// Set in the immediate commit time when a different original one follows.
    const ORIGINAL_FOLLOWS: u64 = 1 << 55;
    let _logical_clock = reader.take(17)?;
    let micros = if reader.is_empty() { 0 } else { reader.uint_le(7)? };
    if micros & ORIGINAL_FOLLOWS == 0 { Ok(micros) } else { reader.uint_le(7) }
}

/// The first byte's trailing ones count the bytes that follow it.
fn varint(reader: &mut Reader<'_>) -> Result<u64, DecodeError> {
    let first = reader.u8()?;
    Ok(match first.trailing_ones() as usize {
        8 => reader.u64()?,
        more => (reader.uint_le(more)? << 8 | u64::from(first)) >> (more + 1),
    })
}
