//! When tables are snapshotted, and how fast.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::time::Duration;

use rowcast_casting::TableName;

use super::patterns::Patterns;

/// The settings of snapshots and resyncs.
#[derive(Clone)]
pub struct SnapshotSettings {
    pub mode: SnapshotMode,
    /// Whether the connector goes on to stream. If not, it ends when its snapshots are done.
    pub streams: bool,
    /// Whether a position that MySQL has purged is given up for the server's present position.
    pub heals_purges: bool,
    /// How many connections read tables at once.
    pub threads: usize,
    /// The limit on the rate of all snapshots together.
    pub rows_per_second: Option<NonZero<usize>>,
    pub chunk_rows: usize,
    pub chunk_bytes: usize,
    /// How long to wait for a table lock. It is `None` if no lock may be taken.
    pub lock_timeout: Option<Duration>,
    /// The longest that a read may block the application, whether or not it may take a lock.
    pub longest_hold: Duration,
    /// Whether a flag starts a resync.
    pub resyncs_automatically: bool,
    /// How long after a table was last read whole it is resynced again. `None` turns audits off.
    pub audit_interval: Option<Duration>,
    /// The tables whose topics keep the rows that `TRUNCATE` or partition DDL removes.
    pub archives: Patterns,
    /// The tables that get a snapshot without a request. An empty list means every table.
    pub tables: Patterns,
    /// The `WHERE` condition of each table's unrequested snapshot, by `db.table` in lower case.
    pub first_filters: BTreeMap<String, String>,
}

/// When a connector takes a snapshot that nobody requested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SnapshotMode {
    /// Once for each table.
    Initial,
    /// At every start.
    Always,
    /// Never. The first start streams from the server's present position.
    NoData,
    /// Never. The first start streams from the oldest binlog.
    Never,
    /// Never. A start with no stored position is refused.
    Recovery,
}

impl SnapshotSettings {
    /// Whether the table's existing rows are published without a request.
    pub fn snapshots_unasked(&self, name: &TableName) -> bool {
        matches!(self.mode, SnapshotMode::Initial | SnapshotMode::Always)
            && (self.tables.is_empty() || self.tables.matches(&name.to_string()))
    }

    /// The `WHERE` condition of the table's unrequested snapshot.
    pub fn first_filter(&self, name: &TableName) -> Option<&str> {
        self.first_filters.get(&name.to_string().to_lowercase()).map(String::as_str)
    }

    /// Whether an unrequested snapshot of the table leaves out some of its rows, or is never taken.
    pub fn declines_rows(&self, name: &TableName) -> bool {
        !self.snapshots_unasked(name) || self.first_filter(name).is_some()
    }

    pub fn is_archive(&self, name: &TableName) -> bool {
        self.archives.matches(&name.to_string())
    }

    /// How many of the `wanted` rows one chunk may hold: under a rate limit, a second's worth at most.
    pub fn rows_in_chunk(&self, wanted: usize) -> usize {
        wanted.min(self.chunk_rows).min(self.rows_per_second.map_or(usize::MAX, NonZero::get))
    }

    /// How many connections read each of so many tables. Under a rate limit one is enough.
    pub fn readers_for_each(&self, tables: usize) -> usize {
        if self.rows_per_second.is_some() { 1 } else { (self.threads / tables.max(1)).max(1) }
    }

    /// How long reading `rows` must take to stay within the rate limit.
    pub fn time_for(&self, rows: usize) -> Duration {
        Duration::from_secs_f64(
            self.rows_per_second.map_or(0.0, |rate| rows as f64 / rate.get() as f64),
        )
    }
}
