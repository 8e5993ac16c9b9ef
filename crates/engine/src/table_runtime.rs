//! What a session keeps in memory for a table that it writes.

use std::cell::RefCell;
use std::rc::Rc;

use rowcast_casting::{Table, TableName};
use rowcast_records::encode::Plan;

use crate::status::TableCounts;
use crate::window::Window;

/// What the stream and a snapshot share of one table, whatever its definition.
pub(crate) struct TableRuntime {
    pub counts: Rc<TableCounts>,
    /// How many changes the open source transaction has made to the table.
    pub changes: u64,
    /// How many of that transaction's changes are not to be published.
    pub changes_to_skip: u64,
    /// How many records of the change after those are not to be published either.
    pub records_to_skip: usize,
    /// How many events the changes count as in the transaction's metadata.
    pub events: i64,
    /// Whether the snapshot under way repeats rows with no `op=t` before them.
    pub repeats_rows: bool,
    pub window: Option<Window>,
    /// The [serial](crate::position::Position::serial) of the last transaction that inserted or updated a row.
    pub written_in: u64,
    /// That of the last one which may have cascaded to the table during a resync.
    pub cascaded_in: u64,
    /// That of the last of those which may have given a row another key.
    pub moved_in: u64,
    /// Whether the table has records that its index of cascades has yet to read.
    pub has_unindexed_records: bool,
}

impl TableRuntime {
    pub fn new(name: &TableName) -> Self {
        Self {
            counts: TableCounts::new(name).into(),
            changes: 0,
            changes_to_skip: 0,
            records_to_skip: 0,
            events: 0,
            repeats_rows: false,
            window: None,
            written_in: 0,
            cascaded_in: 0,
            moved_in: 0,
            has_unindexed_records: false,
        }
    }
}

/// One definition of a table, ready to be written.
#[derive(Clone)]
pub(crate) struct BoundTable {
    pub plan: Rc<Plan>,
    pub runtime: Rc<RefCell<TableRuntime>>,
    /// The definition, if this is the table whose new rows are signals.
    pub signal_table: Option<Rc<Table>>,
}
