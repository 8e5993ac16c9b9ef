//! What the engine reports of its progress, for statuses, metrics and progress bars.
//!
//! The workers' status topic stores the types here that can be serialized, so their field names never change.

mod cascades;
mod counts;
mod holds;
pub(crate) mod lists;
mod row_counter;
mod table;
mod tables;

use std::ops::AddAssign;
use std::sync::Arc;
use std::time::Duration;

use rowcast_casting::TableName;
use serde::{Deserialize, Serialize};

pub use self::cascades::{CascadeCounts, CascadeSummary};
pub use self::counts::{ByOperation, Operation, RowCounts};
pub use self::holds::{HeldTable, HoldSummary};
pub(crate) use self::row_counter::{RowCounter, TableCounts};
pub use self::table::{Estimate, LastResync, TableActivity, TableFlag, TableProgress, TableStatus};
pub use self::tables::{BlockedFlag, EndedResync, RunningResync, TableSummary};
use crate::settings::EngineSettings;
use crate::state::{ResyncResult, StoredState};

pub enum StatusEvent {
    /// The start has succeeded, and the binlog is being read.
    Running,
    /// A failure with this cause may pass, and the connector is about to start again.
    Retrying(String),
    Committed {
        rows: RowCounts,
        tables: Vec<(Arc<TableName>, TableActivity)>,
        duration: Duration,
    },
    Reached(Reached),
    /// How far the stored checkpoint reaches. A later moment that is already known stays.
    Resumed(Reached),
    /// How long the server keeps a binlog file. `None` if it never purges.
    Retention(Option<Duration>),
    Tables(Box<TableSummary>),
    /// The status of every table, as it is stored.
    TablesLoaded(Vec<(TableName, TableStatus)>),
    /// The new statuses of some tables. A table that is no longer captured has none.
    TablesChanged(Vec<(TableName, Option<TableStatus>)>),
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

impl StatusEvent {
    pub fn tables_loaded(settings: &EngineSettings, stored: &StoredState) -> Self {
        let status = |name: &TableName| {
            Some((name.clone(), TableStatus::of_stored(settings, stored, name)?))
        };
        Self::TablesLoaded(stored.tables.keys().filter_map(status).collect())
    }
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
