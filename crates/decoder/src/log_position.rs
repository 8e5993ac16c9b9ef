//! Places in a binlog, and the names of transactions with or without a GTID.

use std::fmt;
use std::str::FromStr;

use crate::Gtid;

/// A place in one server's binlog. Positions are ordered as the log is.
///
/// It prints as the file's number and the offset, such as `000042:157`. That form reads back, and
/// so does `binlog.000042:157`. The default comes before every file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LogPosition {
    file_number: u64,
    offset: u64,
}

/// The text is not a place in a binlog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not in the form FILE:OFFSET")]
#[non_exhaustive]
pub struct InvalidPosition;

fn file_number(file: &str) -> Option<u64> {
    file.rsplit('.').next()?.parse().ok()
}

impl LogPosition {
    /// `file` is a name such as `binlog.000042`. A name with no number comes before every file.
    pub fn new(file: &str, offset: u64) -> Self {
        Self { file_number: file_number(file).unwrap_or_default(), offset }
    }

    /// The offset in the file.
    pub fn offset(self) -> u64 {
        self.offset
    }

    /// Another place in the same file.
    #[inline]
    pub fn with_offset(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    /// The file's name, given the name of any file of the same binlog.
    pub fn file_name(self, other_file: &str) -> String {
        let base = other_file.rsplit_once('.').map_or(other_file, |(base, _)| base);
        format!("{base}.{:06}", self.file_number)
    }
}

impl fmt::Display for LogPosition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:06}:{}", self.file_number, self.offset)
    }
}

impl FromStr for LogPosition {
    type Err = InvalidPosition;

    fn from_str(text: &str) -> Result<Self, InvalidPosition> {
        let (file, offset) = text.trim().rsplit_once(':').ok_or(InvalidPosition)?;
        let (file_number, offset) =
            file_number(file).zip(offset.parse().ok()).ok_or(InvalidPosition)?;
        Ok(Self { file_number, offset })
    }
}

/// What tells one transaction from every other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TransactionId {
    /// Its GTID, which holds on every server.
    Gtid(Gtid),
    /// Where a transaction with no GTID starts. That holds on one server only.
    Anonymous(LogPosition),
}

impl TransactionId {
    /// The id of the transaction that has this GTID, or [none](Gtid::ANONYMOUS), and starts here.
    #[inline]
    pub fn new(gtid: Gtid, start: LogPosition) -> Self {
        if gtid.is_anonymous() { Self::Anonymous(start) } else { Self::Gtid(gtid) }
    }
}

impl fmt::Display for TransactionId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gtid(gtid) => gtid.fmt(out),
            Self::Anonymous(start) => start.fmt(out),
        }
    }
}

impl FromStr for TransactionId {
    type Err = InvalidPosition;

    fn from_str(text: &str) -> Result<Self, InvalidPosition> {
        text.parse().map(Self::Gtid).or_else(|_| text.parse().map(Self::Anonymous))
    }
}
