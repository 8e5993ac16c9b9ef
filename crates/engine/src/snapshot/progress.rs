//! How far one table's snapshot or resync has come, for statuses and progress bars.

use std::time::Instant;

use rowcast_casting::TableName;

use crate::io::Io;
use crate::status::{Estimate, ResyncReads, StatusEvent};

/// It reports the snapshot's end when it is dropped.
pub(super) struct Progress<'a> {
    io: &'a Io,
    table: TableName,
    is_resync: bool,
    rows_left: u64,
    began: Instant,
    /// How many rows have been read since then.
    rows_read: u64,
}

impl<'a> Progress<'a> {
    /// `expected` is the server's estimate of all the table's rows.
    pub fn begin(io: &'a Io, table: &TableName, is_resync: bool, done: u64, expected: u64) -> Self {
        io.report(StatusEvent::SnapshotBegan { table: table.clone(), is_resync, done, expected });
        let (table, rows_left) = (table.clone(), expected.saturating_sub(done));
        Self { io, table, is_resync, rows_left, began: io.now(), rows_read: 0 }
    }

    pub fn advance(&mut self, rows: usize) {
        self.rows_left = self.rows_left.saturating_sub(rows as u64);
        self.rows_read += rows as u64;
        self.io.report(StatusEvent::SnapshotAdvanced { table: self.table.clone(), rows });
        if self.is_resync {
            let reads = ResyncReads { table_rows: rows as u64, topic_records: 0 };
            self.io.report(StatusEvent::ResyncRead(reads));
        }
    }

    /// The time is unknown before the first rows, and once the server's estimate has proved too low.
    pub fn estimate(&self) -> Estimate {
        let seconds = (self.io.now() - self.began).as_secs_f64();
        let seconds_left = (self.rows_read > 0 && self.rows_left > 0)
            .then(|| (seconds * self.rows_left as f64 / self.rows_read as f64).ceil() as u64);
        Estimate { rows_left: Some(self.rows_left), seconds_left }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.io.report(StatusEvent::SnapshotEnded { table: self.table.clone() });
    }
}
