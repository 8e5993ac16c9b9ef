//! The bodies of rowcast's own routes, for the server and for the commands that call it.
//! `openapi.json` describes them.

use rowcast_engine::failure::Failure;
use rowcast_engine::halt::HaltRecord;
use rowcast_engine::status::TableStatus;
use serde::{Deserialize, Serialize};

/// What can be done to a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Snapshot,
    Resync,
    Verify,
    Migrate,
    Cancel,
}

/// The tables that an action is for, and its options. It can hold SQL, so it has no `Debug`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableRequest {
    /// Each is a table's name as `db.table`, or a regular expression for such names.
    pub tables: Vec<String>,
    /// Whether no item of `tables` may be taken for an expression.
    #[serde(skip)]
    pub has_only_names: bool,
    /// Whether every flagged table is meant too.
    pub flagged: bool,
    /// For a snapshot, an SQL expression that the rows must meet.
    #[serde(rename = "where")]
    pub filter: Option<String>,
    /// Whether only to say what would be done.
    pub dry_run: bool,
    /// Whether a resync may empty the topic of a table that no longer exists.
    pub confirm: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TableReply {
    pub tables: Vec<PlannedAction>,
    /// Why the action is refused for some tables that only a pattern or a flag has selected.
    pub refusals: Vec<String>,
    /// The offset of the last signal that was stored for the connector.
    pub signal: Option<i64>,
    /// A verification that answers this request has this `requested_millis`, or a later one.
    pub requested_millis: u64,
}

/// What an action does to one table.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PlannedAction {
    pub table: String,
    /// Sentences that say what will happen.
    pub consequences: Vec<String>,
    /// Sentences about what is lost, or will not be done.
    pub warnings: Vec<String>,
    /// Whether every row is deleted from the topic, because the table no longer exists.
    pub empties_topic: bool,
    /// MySQL's estimate of the rows that will be read.
    pub expected_rows: Option<u64>,
}

/// Why an action is not carried out.
pub enum Refusal {
    UnknownTable(Failure),
    Other(Failure),
}

/// The tables as the connector has committed them, from which a client sees that a request is served.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CommittedTables {
    /// The offset of the first signal that the connector has not read.
    pub next_signal: i64,
    pub halt: Option<HaltRecord>,
    /// `None` if the account may not ask Kafka that.
    pub is_running: Option<bool>,
    pub resyncs_automatically: bool,
    pub tables: Vec<TableStatus>,
}

/// A move of a stopped connector's checkpoint.
#[derive(Clone, Copy, Debug)]
pub enum CheckpointMove {
    Set,
    Skip,
    Reset,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MoveOptions {
    /// For `set`, either a GTID set or `FILE:OFFSET`, or else a time.
    pub position: Option<String>,
    pub time: Option<String>,
    /// For `skip`, the held table.
    pub table: Option<String>,
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize)]
pub struct MoveReply {
    /// Sentences that say what is lost or repeated.
    pub consequences: Vec<String>,
}

impl Action {
    pub const ALL: [Self; 5] =
        [Self::Snapshot, Self::Resync, Self::Verify, Self::Migrate, Self::Cancel];

    /// The name of its command, which also ends its routes.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl CheckpointMove {
    pub const ALL: [Self; 3] = [Self::Set, Self::Skip, Self::Reset];

    /// The name of its command, which also ends its route.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self::Other(failure)
    }
}

impl From<Refusal> for Failure {
    fn from((Refusal::UnknownTable(failure) | Refusal::Other(failure)): Refusal) -> Self {
        failure
    }
}
