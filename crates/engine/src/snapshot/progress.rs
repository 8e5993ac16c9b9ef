//! How far one table's snapshot or resync has come, for statuses and progress bars.

use rowcast_casting::TableName;

use crate::io::Io;
use crate::status::{ResyncReads, StatusEvent};

/// It reports the snapshot's end when it is dropped.
pub(super) struct Progress<'a> {
    io: &'a Io,
    table: TableName,
    is_resync: bool,
    rows_left: u64,
}

impl<'a> Progress<'a> {
    /// `expected` is the server's estimate of all the table's rows.
    pub fn begin(io: &'a Io, table: &TableName, is_resync: bool, done: u64, expected: u64) -> Self {
        io.report(StatusEvent::SnapshotBegan { table: table.clone(), is_resync, done, expected });
        Self { io, table: table.clone(), is_resync, rows_left: expected.saturating_sub(done) }
    }

    pub fn advance(&mut self, rows: usize) {
        self.rows_left = self.rows_left.saturating_sub(rows as u64);
        self.io.report(StatusEvent::SnapshotAdvanced { table: self.table.clone(), rows });
        if self.is_resync {
            let reads = ResyncReads { table_rows: rows as u64, topic_records: 0 };
            self.io.report(StatusEvent::ResyncRead(reads));
        }
    }

    pub fn rows_left(&self) -> u64 {
        self.rows_left
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.io.report(StatusEvent::SnapshotEnded { table: self.table.clone() });
    }
}
