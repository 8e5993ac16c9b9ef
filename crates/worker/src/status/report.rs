//! A connector's status at one moment.
//!
//! The status topic stores this, and `rowcast status --json` prints it. Other releases must be able
//! to read it, so fields may be added, and are never renamed or removed.

use std::collections::BTreeMap;
use std::time::Duration;

use rowcast_engine::status::{CascadeCounts, Reached, RowCounts, TableSummary};
use serde::{Deserialize, Serialize};

use super::clock::now_micros;
use super::resync_counts::ResyncCounts;

/// A connector's state, lag and counters. The counters start at 0 in each process.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub name: String,
    pub state: State,
    /// The id of the worker that has the connector. `None` under `rowcast run`.
    pub worker: Option<String>,
    /// Why the connector is not running. Like a log line, this holds no row value.
    pub cause: Option<String>,
    /// The halt's code, if the connector has halted.
    pub halt: Option<String>,
    /// The table at which it has halted, as `db.table`.
    pub halted_table: Option<String>,
    /// The steps of the halt's first fix. Each is a command or a setting to paste.
    pub fix: Vec<String>,
    /// When the figures were taken, in milliseconds since 1970.
    pub taken_millis: u64,
    /// The same as `purge_margin_seconds`, for the held table that is furthest behind.
    pub held_purge_margin_seconds: Option<f64>,
    pub lag_seconds: Option<f64>,
    /// The least time that is left before the server may purge the connector's position.
    pub purge_margin_seconds: Option<f64>,
    #[serde(flatten)]
    pub tables: TableSummary,
    #[serde(flatten)]
    pub published: RowCounts,
    pub commits: u64,
    /// The time that all commits took together.
    pub commit_seconds: f64,
    pub retries: u64,
    /// How often the connector has halted, by the halt's code.
    pub halts: BTreeMap<String, u64>,
    pub resyncs: ResyncCounts,
    pub cascaded: CascadeCounts,
}

/// What a connector is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Starting,
    Running,
    /// The connector is stalled, or is starting again after a transient fault.
    Retrying,
    Paused,
    Stopped,
    /// The connector has met a change that it cannot publish, and waits for an operator.
    Halted,
    /// A setting is wrong, or a prerequisite is unmet.
    Failed,
    /// No worker has reported on the connector lately. A later release's state also reads as this.
    #[serde(other)]
    Unassigned,
}

impl Report {
    /// Adds the lag and the purge margin. The server keeps a binlog file for `retention` after the
    /// file's last write, and the file with the next change was written no earlier than `reached`.
    pub(super) fn with_lag(self, reached: Option<Reached>, retention: Option<Duration>) -> Self {
        let lag = |reached: Reached| reached.lag(now_micros()).as_secs_f64();
        let margin = |lag: Option<f64>| Some(retention?.as_secs_f64() - lag?);
        let lag_seconds = reached.map(lag);
        let held_lag = self.tables.held.held_since_micros.map(Reached::commit).map(lag);
        Self {
            taken_millis: now_micros() / 1000,
            lag_seconds,
            purge_margin_seconds: margin(lag_seconds),
            held_purge_margin_seconds: margin(held_lag),
            ..self
        }
    }
}

impl State {
    /// The states that a connector can have in the process that it is assigned to.
    pub(super) const ASSIGNED: [Self; 7] = [
        Self::Starting,
        Self::Running,
        Self::Retrying,
        Self::Paused,
        Self::Stopped,
        Self::Halted,
        Self::Failed,
    ];

    /// The state as JSON and metrics spell it.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Halted | Self::Failed)
    }
}
