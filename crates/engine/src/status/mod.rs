//! What the engine reports of its progress, for statuses, metrics and progress bars.
//!
//! The workers' status topic stores the types here that can be serialized, so their field names never change.

mod cascades;
mod holds;
pub(crate) mod lists;
mod tables;

use std::ops::AddAssign;
use std::time::Duration;

use rowcast_casting::TableName;
use serde::{Deserialize, Serialize};

pub use self::cascades::{CascadeCounts, CascadeSummary};
pub use self::holds::{HeldTable, HoldSummary};
pub use self::tables::{BlockedFlag, EndedResync, RunningResync, TableSummary};
use crate::state::ResyncResult;

pub enum StatusEvent {
    /// The start has succeeded, and the binlog is being read.
    Running,
    /// A failure with this cause may pass, and the connector is about to start again.
    Retrying(String),
    Committed {
        rows: RowCounts,
        duration: Duration,
    },
    Reached(Reached),
    /// How far the stored checkpoint reaches. A later moment that is already known stays.
    Resumed(Reached),
    /// How long the server keeps a binlog file. `None` if it never purges.
    Retention(Option<Duration>),
    Tables(Box<TableSummary>),
    /// An attempt at a snapshot or a resync has begun, after `done` rows of about `expected`.
    SnapshotBegan {
        table: TableName,
        is_resync: bool,
        done: u64,
        expected: u64,
    },
    SnapshotAdvanced {
        table: TableName,
        rows: usize,
    },
    SnapshotEnded {
        table: TableName,
    },
    /// A resync has read this much more.
    ResyncRead(ResyncReads),
    /// A resync has ended, and all that it repaired is committed.
    Resynced(ResyncResult),
    /// Cascades have done this much more.
    Cascaded(CascadeCounts),
}

/// A moment up to which all of the server's changes are published.
#[derive(Clone, Copy)]
pub struct Reached {
    /// In microseconds since 1970.
    pub micros: u64,
    /// If the server had no more changes at that moment, how long it may take to say so again.
    pub quiet_for: Duration,
}

impl Reached {
    pub fn commit(micros: u64) -> Self {
        Self { micros, quiet_for: Duration::ZERO }
    }

    pub fn lag(self, now_micros: u64) -> Duration {
        let age = Duration::from_micros(now_micros.saturating_sub(self.micros));
        if age <= self.quiet_for { Duration::ZERO } else { age }
    }
}

/// How much resyncs have read of the two sides that they compare.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ResyncReads {
    pub table_rows: u64,
    pub topic_records: u64,
}

impl AddAssign for ResyncReads {
    fn add_assign(&mut self, Self { table_rows, topic_records }: Self) {
        self.table_rows += table_rows;
        self.topic_records += topic_records;
    }
}

/// Published rows, and the bytes of their records.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RowCounts {
    pub rows: ByOperation,
    pub bytes: ByOperation,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ByOperation {
    pub create: u64,
    pub update: u64,
    pub delete: u64,
    pub read: u64,
}

#[derive(Clone, Copy)]
pub enum Operation {
    Create,
    Update,
    Delete,
    Read,
}

impl RowCounts {
    #[inline]
    pub fn count(&mut self, operation: Operation, rows: u64, bytes: usize) {
        *self.rows.of(operation) += rows;
        *self.bytes.of(operation) += bytes as u64;
    }
}

impl AddAssign for RowCounts {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.bytes += other.bytes;
    }
}

impl ByOperation {
    #[inline]
    fn of(&mut self, operation: Operation) -> &mut u64 {
        match operation {
            Operation::Create => &mut self.create,
            Operation::Update => &mut self.update,
            Operation::Delete => &mut self.delete,
            Operation::Read => &mut self.read,
        }
    }

    pub fn named(self) -> [(&'static str, u64); 4] {
        [
            ("create", self.create),
            ("update", self.update),
            ("delete", self.delete),
            ("read", self.read),
        ]
    }
}

impl AddAssign for ByOperation {
    #[inline]
    fn add_assign(&mut self, Self { create, update, delete, read }: Self) {
        self.create += create;
        self.update += update;
        self.delete += delete;
        self.read += read;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lag_is_zero_only_while_the_server_keeps_saying_that_it_has_nothing() {
        let quiet = Reached { micros: 10_000_000, quiet_for: Duration::from_secs(2) };
        assert_eq!(quiet.lag(11_500_000), Duration::ZERO);
        assert_eq!(quiet.lag(15_000_000), Duration::from_secs(5));
        assert_eq!(Reached::commit(10_000_000).lag(11_000_000), Duration::from_secs(1));
        assert_eq!(Reached::commit(10_000_000).lag(9_000_000), Duration::ZERO);
    }
}
