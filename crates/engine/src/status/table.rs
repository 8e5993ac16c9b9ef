//! The status of one table. `rowcast status --tables`, the REST API, the status page and the metrics
//! with a table label all show this.

use rowcast_casting::TableName;
use serde::{Deserialize, Serialize};

use super::counts::ByOperation;
use super::holds::HeldTable;
use super::tables::obstacle;
use crate::settings::EngineSettings;
use crate::state::{
    Phase, RepairedRows, ResyncCause, ResyncResult, SnapshotState, StoredState, TableState,
};

/// It holds no row value and no SQL.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableStatus {
    /// As `db.table`.
    pub table: String,
    /// `held`, or else the name of the table's [`Phase`].
    pub phase: String,
    /// `None` if the table's rows choose their topics.
    pub topic: Option<String>,
    /// The version and the id that the registry has for the schema of the table's latest values.
    pub schema_version: Option<u32>,
    pub schema_id: Option<u32>,
    #[serde(flatten)]
    pub activity: TableActivity,
    pub progress: Option<TableProgress>,
    /// Whether a snapshot or a resync was given up or cancelled since the last request.
    pub was_given_up: bool,
    /// The result of the last resync or audit.
    pub last_resync: Option<LastResync>,
    pub flag: Option<TableFlag>,
    pub hold: Option<HeldTable>,
}

/// What has been published of a table since the process started.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableActivity {
    pub changes: ByOperation,
    /// When MySQL committed the last change that is published, in milliseconds since 1970.
    pub last_change_millis: Option<u64>,
}

/// A snapshot or a resync that is due or under way.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableProgress {
    /// `initial`, or the name of a [`ResyncCause`].
    pub cause: String,
    pub rows: u64,
    #[serde(flatten)]
    pub estimate: Estimate,
    pub repaired: RepairedRows,
    pub is_paused: bool,
    /// Why it is put off, with the fix.
    pub deferred: Option<String>,
    /// Whether the connector chose it, and no request waits behind it.
    pub is_automatic: bool,
    pub can_be_cancelled: bool,
}

/// What is left of a snapshot or a resync. Nothing is known of one that has not begun to read.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Estimate {
    pub rows_left: Option<u64>,
    pub seconds_left: Option<u64>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LastResync {
    /// A cause is text here, so that a status with a later release's cause can still be read.
    pub cause: String,
    /// In milliseconds since 1970.
    pub ended_millis: u64,
    pub rows: u64,
    pub repaired: RepairedRows,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableFlag {
    pub reason: String,
    /// Why the flag stays until a person acts, with the fix.
    pub obstacle: Option<String>,
}

impl TableStatus {
    /// Whether the table is held, and waits for a person.
    pub fn is_held(&self) -> bool {
        self.hold.as_ref().is_some_and(|hold| !hold.is_recovering)
    }

    /// The status has no activity. A table that is not captured has no status.
    pub fn of(
        settings: &EngineSettings,
        (name, state): (&TableName, &TableState),
        hold: Option<HeldTable>,
        estimate: Estimate,
    ) -> Option<Self> {
        let (phase, is_automatic) = (&state.phase, settings.snapshots.resyncs_automatically);
        let route = || settings.rules.route(name, Some(state)).topic().map(String::from);
        (!phase.is_uncaptured()).then(|| Self {
            table: name.to_string(),
            phase: if hold.is_some() { Phase::HELD } else { phase.name() }.into(),
            topic: state.topic.clone().or_else(route),
            schema_version: state.value_schema.and_then(|schema| schema.version),
            schema_id: state.value_schema.map(|schema| schema.id),
            activity: TableActivity::default(),
            progress: phase.snapshot().map(|read| TableProgress::of(read, estimate)),
            was_given_up: state.snapshot_failed,
            last_resync: state.repair.last_resync.map(LastResync::from),
            flag: phase.flag().map(|flag| TableFlag {
                reason: flag.reason.clone(),
                obstacle: obstacle(flag, phase.snapshot(), is_automatic).map(String::from),
            }),
            hold,
        })
    }

    pub fn of_stored(
        settings: &EngineSettings,
        stored: &StoredState,
        name: &TableName,
    ) -> Option<Self> {
        let hold = stored.holds.get(name).map(|hold| HeldTable::of(hold, false));
        Self::of(settings, (name, stored.tables.get(name)?), hold, Estimate::default())
    }

    /// Each text that can quote the value of a setting.
    pub fn causes_mut(&mut self) -> impl Iterator<Item = &mut String> {
        (self.hold.iter_mut().flat_map(|hold| hold.halt.texts_mut()))
            .chain(self.flag.iter_mut().flat_map(|flag| &mut flag.obstacle))
            .chain(self.progress.iter_mut().flat_map(|progress| &mut progress.deferred))
    }
}

impl TableActivity {
    pub fn add(&mut self, later: Self) {
        self.changes += later.changes;
        self.last_change_millis = later.last_change_millis.or(self.last_change_millis);
    }
}

impl TableProgress {
    fn of(read: &SnapshotState, estimate: Estimate) -> Self {
        let cause = read.cause.or(read.requested.then_some(ResyncCause::Request));
        let is_request_next =
            read.next_filter.is_some() || read.next_resync == Some(ResyncCause::Request);
        Self {
            cause: cause.map_or("initial", ResyncCause::name).into(),
            rows: read.rows,
            estimate,
            repaired: read.repaired,
            is_paused: read.paused,
            deferred: read.deferred.clone(),
            is_automatic: read.is_automatic() && !is_request_next,
            can_be_cancelled: !read.required,
        }
    }
}

impl From<ResyncResult> for LastResync {
    fn from(ResyncResult { cause, ended_millis, rows, repaired }: ResyncResult) -> Self {
        Self { cause: cause.name().into(), ended_millis, rows, repaired }
    }
}
