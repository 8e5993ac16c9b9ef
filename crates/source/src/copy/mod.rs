//! Reading a table's rows so that they equal what the binlog would give: by prepared statements,
//! in each column's own charset, and in a read-only transaction.

mod chunk;
mod keyset;
mod rows;
mod scan;
mod select;
mod view;
mod watcher;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use rowcast_casting::{Table, TableName};
use rowcast_decoder::GtidSet;

pub use self::rows::{CopiedRow, Rows};
pub use self::scan::Scanned;
pub use self::view::Opening;
use crate::{Described, LogPosition};

/// Says whether the column at an index is published. The others are not read, and come as NULL.
pub type ColumnChoice = Arc<dyn Fn(&Table, usize) -> bool + Send + Sync>;

#[derive(Clone)]
pub struct Request {
    pub table: TableName,
    /// Nothing is read until the server shows all of this.
    pub visible: GtidSet,
    /// The server whose binlog the positions must belong to.
    pub server_uuid: String,
    /// An SQL expression that rows must meet.
    pub filter: Option<String>,
    pub columns: ColumnChoice,
    pub progress: Option<Progress>,
    pub max_rows: usize,
    pub max_bytes: usize,
}

/// How a connection carries out its requests.
#[derive(Clone)]
pub struct ReadOptions {
    /// The longest that the read may hold up the application.
    pub longest_hold: Duration,
    /// Setting it ends the read on the server too.
    pub is_cancelled: Arc<AtomicBool>,
    /// Says whether a column's values may be stored. An index of such columns is preferred.
    pub may_store: ColumnChoice,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            longest_hold: Duration::from_secs(2),
            is_cancelled: Arc::default(),
            may_store: Arc::new(|_, _| true),
        }
    }
}

/// How far a table has been read. It holds key values, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct Progress {
    /// Of the index: its columns, types, collations and directions. Keys mean nothing under another.
    pub fingerprint: String,
    /// The last key read.
    pub cursor: Vec<String>,
    /// The last key that the table had at the start. Later ones come through the binlog.
    pub end: Vec<String>,
}

pub enum Outcome {
    Chunk(Chunk),
    /// The table has no index to page by, and must be read with [`Mysql::scan`](crate::Mysql::scan).
    NeedsScan {
        has_key: bool,
    },
}

pub struct Chunk {
    pub described: Arc<Described>,
    pub rows: Rows,
    /// Where the next chunk starts. `None` after the last.
    pub next: Option<Progress>,
    /// The columns whose values are in `next`.
    pub cursor_columns: Vec<usize>,
    /// How many rows the next chunk should ask for, to stay within the bytes allowed.
    pub next_rows: usize,
    /// Every change that the rows show lies before this.
    pub fence: LogPosition,
}
