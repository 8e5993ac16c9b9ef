//! How a connector is doing, as statuses store it and `rowcast status --json` prints it. Later
//! releases must read it, so a field is only ever added.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use rowcast_casting::TableName;
use rowcast_sink::TableState;
use serde::{Deserialize, Serialize};

/// How many flagged tables are named, and how many that are put off.
const MAX_NAMES: usize = 20;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub name: String,
    pub state: State,
    pub worker: Option<String>,
    /// Why it does not run. Like a log line, it holds no value.
    pub cause: Option<String>,
    /// The code of the halt that it stands at.
    pub halt: Option<String>,
    pub lag_seconds: Option<f64>,
    pub purge_margin_seconds: Option<f64>,
    #[serde(flatten)]
    pub tables: Tables,
    #[serde(flatten)]
    pub published: Tally,
    pub commits: u64,
    pub commit_seconds: f64,
    pub retries: u64,
    pub halts: BTreeMap<String, u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Starting,
    Running,
    /// After a fault that may pass.
    Retrying,
    Paused,
    Stopped,
    Halted,
    /// Its settings or a prerequisite are wrong.
    Failed,
    /// No worker has reported on it lately.
    #[serde(other)]
    Unassigned,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tables {
    pub snapshot_tables: usize,
    pub snapshot_rows: u64,
    pub snapshot_expected_rows: u64,
    pub flagged_tables: usize,
    pub flagged_names: Vec<String>,
    pub deferred_tables: usize,
    /// Why the copy of each is put off, by `db.table`.
    pub deferred_causes: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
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

impl State {
    /// Those that a connector has in the process that holds it.
    pub const HELD: [Self; 7] = [
        Self::Starting,
        Self::Running,
        Self::Retrying,
        Self::Paused,
        Self::Stopped,
        Self::Halted,
        Self::Failed,
    ];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Halted | Self::Failed)
    }
}

impl Tables {
    /// `rows_left` is an estimate for the copies under way.
    pub fn of<'a>(
        states: impl Iterator<Item = (&'a TableName, &'a TableState)>,
        rows_left: u64,
    ) -> Self {
        let mut tables = Self::default();
        for (name, state) in states.filter(|(_, state)| !state.uncaptured) {
            tables.snapshot_tables += usize::from(state.copy.is_some());
            tables.snapshot_rows += state.copy.as_ref().map_or(0, |copy| copy.rows);
            if let Some(cause) = state.copy.as_ref().and_then(|copy| copy.deferred.as_ref()) {
                if tables.deferred_tables < MAX_NAMES {
                    tables.deferred_causes.insert(name.to_string(), cause.clone());
                }
                tables.deferred_tables += 1;
            }
            if state.needs_resync.is_some() {
                tables
                    .flagged_names
                    .extend((tables.flagged_tables < MAX_NAMES).then(|| name.to_string()));
                tables.flagged_tables += 1;
            }
        }
        Self { snapshot_expected_rows: tables.snapshot_rows + rows_left, ..tables }
    }
}

impl Tally {
    #[inline]
    pub fn count(&mut self, operation: Operation, rows: u64, bytes: usize) {
        *self.rows.of(operation) += rows;
        *self.bytes.of(operation) += bytes as u64;
    }
}

impl AddAssign for Tally {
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
