//! Global transaction identifiers, with or without a tag.

use std::fmt;
use std::str::FromStr;

use uuid::Uuid;

const MAX_TAG_LENGTH: usize = 32;
/// MySQL numbers transactions from 1 up to just below `i64::MAX`.
pub(crate) const NUMBERS: std::ops::Range<u64> = 1..i64::MAX as u64;

/// The text is not a GTID or a GTID set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not in the form UUID[:TAG]:NUMBER[-NUMBER]")]
#[non_exhaustive]
pub struct InvalidGtid;

/// What numbers transactions: a server's UUID and, since MySQL 8.3, an optional tag.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GtidSource {
    pub(crate) uuid: Uuid,
    /// Lower-case ASCII, padded with zeros, so that the derived order is the server's.
    tag: [u8; MAX_TAG_LENGTH],
}

impl GtidSource {
    pub(crate) const fn untagged(uuid: Uuid) -> Self {
        Self { uuid, tag: [0; MAX_TAG_LENGTH] }
    }

    pub(crate) fn tagged(uuid: Uuid, tag: &[u8]) -> Result<Self, InvalidGtid> {
        let legal = tag.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !legal || tag.first().is_some_and(u8::is_ascii_digit) {
            return Err(InvalidGtid);
        }
        let mut source = Self::untagged(uuid);
        source.tag.get_mut(..tag.len()).ok_or(InvalidGtid)?.copy_from_slice(tag);
        source.tag.make_ascii_lowercase();
        Ok(source)
    }

    /// The tag, or an empty string.
    pub fn tag(&self) -> &str {
        str::from_utf8(&self.tag).unwrap_or_default().trim_end_matches('\0')
    }
}

impl fmt::Display for GtidSource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tag() {
            "" => write!(out, "{}", self.uuid),
            tag => write!(out, "{}:{tag}", self.uuid),
        }
    }
}

impl fmt::Debug for GtidSource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// The name of one transaction, written `UUID[:TAG]:NUMBER`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gtid {
    source: GtidSource,
    number: u64,
}

impl Gtid {
    /// What the server logs for a transaction that has no GTID: a UUID and a number of zero.
    pub const ANONYMOUS: Self = Self { source: GtidSource::untagged(Uuid::nil()), number: 0 };

    /// Whether this is [`ANONYMOUS`](Self::ANONYMOUS), and so names no transaction.
    #[inline]
    pub fn is_anonymous(&self) -> bool {
        self.number == 0
    }

    pub(crate) fn new(source: GtidSource, number: u64) -> Result<Self, InvalidGtid> {
        NUMBERS.contains(&number).then_some(Self { source, number }).ok_or(InvalidGtid)
    }

    /// Who numbered the transaction.
    pub fn source(&self) -> &GtidSource {
        &self.source
    }

    /// Its number there, from 1.
    pub fn number(&self) -> u64 {
        self.number
    }
}

impl fmt::Display for Gtid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.source, self.number)
    }
}

impl FromStr for Gtid {
    type Err = InvalidGtid;

    fn from_str(text: &str) -> Result<Self, InvalidGtid> {
        let (source, number) = text.trim().rsplit_once(':').ok_or(InvalidGtid)?;
        let (uuid, tag) = source.split_once(':').unwrap_or((source, ""));
        let source = GtidSource::tagged(uuid.parse().map_err(|_| InvalidGtid)?, tag.as_bytes())?;
        Self::new(source, number.parse().map_err(|_| InvalidGtid)?)
    }
}
