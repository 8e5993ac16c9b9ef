//! The request for a table's rows, and its answers.
//!
//! A table with a suitable unique index is read in ranges, each by a short transaction, and their rows
//! arrive as chunks. Any other table is read by a scan, which is one `SELECT` whose result arrives in
//! parts.

use std::sync::Arc;

use rowcast_casting::{Table, TableName};
use rowcast_decoder::LogPosition;
use rowcast_records::decode::KeyValue;

use super::description::TableDescription;
use super::rows::Rows;
use super::transaction_set::TransactionSet;

/// A test on the column at a position in a table.
pub type ColumnChoice = Arc<dyn Fn(&Table, usize) -> bool + Send + Sync>;

/// Asks for the next chunks of a table, or for a scan of all of it.
#[derive(Clone)]
pub struct ReadRequest {
    pub table: TableName,
    /// Nothing is read until all of these transactions are visible on the server.
    pub visible: TransactionSet,
    /// The server that must answer. Binlog positions mean nothing on any other.
    pub server_uuid: String,
    /// An SQL expression that rows must meet.
    pub filter: Option<String>,
    /// Limits a read in chunks to the rows that have certain values.
    pub lookup: Option<Arc<Lookup>>,
    /// Chooses the columns to read besides those of the key. The other columns come as NULL.
    pub columns: ColumnChoice,
    /// Where the previous chunk ended. `None` starts at the first row.
    pub progress: Option<ReadProgress>,
    /// How many consecutive ranges may be read side by side, each on a connection of its own.
    pub readers: usize,
    /// The most rows in a range.
    pub max_rows: usize,
    /// A range ends with the row that takes it to this size.
    pub max_bytes: usize,
    /// A chunk, or a part of a scan, ends with the row that takes it to this size. Its records are
    /// buffered all at once, and the stream has a turn after it.
    pub chunk_bytes: usize,
    /// Whether the connection rests after each chunk or part for as long as it took to read it.
    pub is_paced: bool,
}

/// The rows in which `columns` have one of the lists of `values`, as the server compares them.
pub struct Lookup {
    /// They must be the first columns of some index.
    pub columns: Vec<String>,
    pub values: Vec<Vec<KeyValue>>,
}

/// How far a table has been read. It has no `Debug`, since it holds key values.
#[derive(Clone, PartialEq)]
pub struct ReadProgress {
    /// A hash of the index's columns, types, collations and directions. `cursor` and `end` mean
    /// nothing in an index with another fingerprint.
    pub fingerprint: String,
    /// The last key that was read. If it is empty, the read starts at the first row.
    pub cursor: Vec<String>,
    /// The last key that the table had when the read began. Later keys come through the binlog.
    /// If it is empty, the read goes on to the table's end.
    pub end: Vec<String>,
}

/// The answer to a request for chunks.
pub enum ChunkOutcome {
    /// Consecutive chunks of one definition. There is at least one.
    Chunks(Vec<Chunk>),
    /// The table has no index along which it can be read in chunks, so it must be scanned.
    NeedsScan { has_key: bool },
}

/// Consecutive rows of a table, in the order of one of its indexes.
pub struct Chunk {
    /// The definition that the table had while the rows were read.
    pub description: Arc<TableDescription>,
    pub rows: Rows,
    /// Where the next chunk starts. `None` if this chunk is the last.
    pub next: Option<ReadProgress>,
    /// The positions of the columns whose values are in `next`.
    pub cursor_columns: Vec<usize>,
    /// How many rows the next request should ask for, to stay within its `max_bytes`.
    pub next_rows: usize,
    /// Every change that the rows reflect lies before this position.
    pub high_watermark: LogPosition,
}

/// One part of a scan. All the parts of a scan come from the same consistent view of the table.
///
/// A change may be in doubt: `shown`, `may_show` and `high_watermark` together may not say whether
/// the view contains it.
pub struct ScanPart {
    /// The definition that the table had while the rows were read.
    pub description: Arc<TableDescription>,
    /// The view contains every one of these transactions.
    pub shown: Arc<TransactionSet>,
    /// The view contains no change to the table from outside this set. `None` if that is unknown.
    pub may_show: Option<Arc<TransactionSet>>,
    /// The view contains no change from after this position.
    pub high_watermark: LogPosition,
    pub rows: Rows,
    pub is_last: bool,
}

/// How hard a scan tries to open a view in which no change to the table is in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ViewOpening {
    /// Take the first view.
    AtOnce,
    /// Look briefly for a moment at which no transaction is committing.
    BetweenCommits,
    /// Look for such a moment, and if there is none, open the view under `LOCK TABLES ... READ`.
    BetweenCommitsOrLocked,
}
