//! One fact about a row, and the bytes as which it is sorted.

use rowcast_records::framing::Framing;

use rowcast_records::decode::Provenance;

use super::fingerprint::Fingerprint;

/// What tells one row from the others. Keyless rows with equal values have the same identity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub fingerprint: Fingerprint,
    pub is_keyed: bool,
}

/// Where a record is on its topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub partition: i32,
    pub offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Observation {
    pub identity: Identity,
    pub fact: Fact,
}

/// A `digest` stands for the values of a row's columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// The table has the row, in the chunk with this number. With no `digest`, its values are not compared.
    InTable { chunk: u64, digest: Option<u64> },
    /// The table has the row, with a value that no record can hold.
    Unpublishable { chunk: u64 },
    /// A record inserts or updates the row.
    Written {
        place: Place,
        digest: u64,
        provenance: Provenance,
        /// Whether a delete can repeat this record's row as its old row.
        is_repeatable: bool,
        /// Whether the key's next record would go to another partition.
        is_misplaced: bool,
    },
    /// A record deletes the row.
    Deleted { place: Place },
    /// An `op=t` record withdraws all the rows before it. Its identity means nothing.
    Truncated { place: Place },
}

/// The length of an observation's bytes.
pub(super) const ENCODED_BYTES: usize = 38;

impl Identity {
    /// `key` is empty for a keyless row.
    #[inline]
    pub fn of(key: &[u8], framing: Framing, digest: u64) -> Self {
        match key {
            [] => Self { fingerprint: Fingerprint::of(&digest.to_le_bytes()), is_keyed: false },
            key => Self { fingerprint: Fingerprint::of_key(key, framing), is_keyed: true },
        }
    }
}

impl Place {
    /// Bytes that sort as the places do.
    pub fn to_bytes(self) -> [u8; 12] {
        let number = u128::from(self.partition as u32) << 64 | u128::from(self.offset as u64);
        let [_, _, _, _, bytes @ ..] = number.to_be_bytes();
        bytes
    }

    pub fn from_bytes([a, b, c, d, offset @ ..]: [u8; 12]) -> Self {
        Self { partition: i32::from_be_bytes([a, b, c, d]), offset: i64::from_be_bytes(offset) }
    }
}

impl Observation {
    /// Appends bytes that sort by row, and a row's records by their places. Of an update's two
    /// facts, the old row's delete comes first.
    #[inline]
    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let in_chunk = |chunk: u64| Place { partition: 0, offset: chunk as i64 };
        let (place, kind, digest) = match self.fact {
            Fact::Deleted { place } => (place, 0, 0),
            Fact::Truncated { place } => (place, 1, 0),
            Fact::InTable { chunk, digest: Some(digest) } => (in_chunk(chunk), 2, digest),
            Fact::InTable { chunk, digest: None } => (in_chunk(chunk), 3, 0),
            Fact::Unpublishable { chunk } => (in_chunk(chunk), 4, 0),
            Fact::Written { place, digest, provenance, is_repeatable, is_misplaced } => {
                let provenance = match provenance {
                    Provenance::Own => 0x10,
                    Provenance::Other => 0x20,
                    Provenance::Unknown => 0x30,
                };
                (place, provenance | u8::from(is_repeatable) << 1 | u8::from(is_misplaced), digest)
            }
        };
        out.extend_from_slice(&self.identity.fingerprint.0);
        out.push(self.identity.is_keyed.into());
        out.extend_from_slice(&place.to_bytes());
        out.push(kind);
        out.extend_from_slice(&digest.to_be_bytes());
    }

    #[inline]
    pub(super) fn decode(bytes: &[u8; ENCODED_BYTES]) -> Option<Self> {
        let (&fingerprint, rest) = bytes.split_first_chunk()?;
        let (&is_keyed, rest) = rest.split_first()?;
        let (&place, rest) = rest.split_first_chunk()?;
        let (&kind, digest) = rest.split_first()?;
        let (place, digest) = (Place::from_bytes(place), u64::from_be_bytes(*digest.as_array()?));
        let chunk = place.offset as u64;
        let written = |provenance| Fact::Written {
            place,
            digest,
            provenance,
            is_repeatable: kind & 2 != 0,
            is_misplaced: kind & 1 != 0,
        };
        let fact = match kind {
            0 => Fact::Deleted { place },
            1 => Fact::Truncated { place },
            2 => Fact::InTable { chunk, digest: Some(digest) },
            3 => Fact::InTable { chunk, digest: None },
            4 => Fact::Unpublishable { chunk },
            0x10..0x14 => written(Provenance::Own),
            0x20..0x24 => written(Provenance::Other),
            0x30..0x34 => written(Provenance::Unknown),
            _ => return None,
        };
        let identity = Identity { fingerprint: Fingerprint(fingerprint), is_keyed: is_keyed == 1 };
        Some(Self { identity, fact })
    }
}
