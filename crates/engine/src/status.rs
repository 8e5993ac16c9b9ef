//! What the engine reports of its progress, for statuses, metrics and progress bars.
//!
//! The workers' status topic stores [`TableSummary`] and [`RowCounts`], so their field names never change.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::time::Duration;

use rowcast_casting::TableName;
use serde::{Deserialize, Serialize};

use crate::state::TableState;

/// How many flagged tables a summary names, and how many deferred ones.
const MAX_NAMES: usize = 20;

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
    Tables(TableSummary),
    /// An attempt at a snapshot has begun, after `done` rows of about `expected`.
    SnapshotBegan {
        table: TableName,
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

/// How many of the captured tables are being snapshotted, are flagged, or cannot be read.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TableSummary {
    pub snapshot_tables: usize,
    pub snapshot_rows: u64,
    pub snapshot_expected_rows: u64,
    pub flagged_tables: usize,
    pub flagged_names: Vec<String>,
    pub deferred_tables: usize,
    /// Why each deferred table's snapshot is put off, by `db.table`.
    pub deferred_causes: BTreeMap<String, String>,
}

impl TableSummary {
    /// `rows_left` is an estimate for the snapshots under way.
    pub fn of<'a>(
        states: impl Iterator<Item = (&'a TableName, &'a TableState)>,
        rows_left: u64,
    ) -> Self {
        let mut summary = Self::default();
        for (name, state) in states.filter(|(_, state)| !state.phase.is_uncaptured()) {
            let snapshot = state.phase.snapshot();
            summary.snapshot_tables += usize::from(snapshot.is_some());
            summary.snapshot_rows += snapshot.map_or(0, |snapshot| snapshot.rows);
            if let Some(cause) = snapshot.and_then(|snapshot| snapshot.deferred.as_ref()) {
                if summary.deferred_tables < MAX_NAMES {
                    summary.deferred_causes.insert(name.to_string(), cause.clone());
                }
                summary.deferred_tables += 1;
            }
            if state.phase.flag().is_some() {
                if summary.flagged_tables < MAX_NAMES {
                    summary.flagged_names.push(name.to_string());
                }
                summary.flagged_tables += 1;
            }
        }
        Self { snapshot_expected_rows: summary.snapshot_rows + rows_left, ..summary }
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
