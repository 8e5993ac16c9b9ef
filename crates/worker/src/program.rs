//! What a worker needs from the program that it is a part of.

use std::collections::BTreeMap;

use rowcast_engine::failure::Failure;
use rowcast_settings::Config;
use serde_json::Value as Json;
use tracing::level_filters::LevelFilter;

use crate::api::{Action, CheckpointMove, MoveOptions, Refusal, TableReply, TableRequest};
use crate::status::{ConnectorStatus, Verification};
use crate::stop::Stop;

/// The work that a worker shares with rowcast's other commands. The `rowcast` crate implements it.
/// Every method may block, and may be called from several threads at once.
pub trait Program: Send + Sync + 'static {
    /// Checks a connector's prerequisites, and runs it on the calling thread until it is stopped or
    /// fails. Transient faults are retried within this call.
    fn run_connector(
        &self,
        config: &Config,
        stop: &Stop,
        status: &ConnectorStatus,
    ) -> Result<(), Failure>;

    /// Logs in to the connector's MySQL server. It also fails if the settings have changed so that a
    /// table would halt at its next write.
    fn check_settings(&self, config: &Config) -> Result<(), Failure>;

    /// The connector's checkpoint, in the shape of Connect's `GET /connectors/NAME/offsets`.
    fn offsets(&self, config: &Config) -> Result<Json, Failure>;

    /// Moves a stopped connector's checkpoint to the one in `offsets`, which has Connect's shape.
    /// Returns sentences that say which changes are lost or repeated.
    fn alter_offsets(&self, config: &Config, offsets: &Json) -> Result<Vec<String>, Failure>;

    /// What `rowcast offsets show` prints.
    fn checkpoint(&self, config: &Config) -> Result<Json, Failure>;

    /// Does what `rowcast offsets set`, `skip` or `reset` does. Returns sentences that say which
    /// changes are lost or repeated.
    fn move_checkpoint(
        &self,
        config: &Config,
        kind: CheckpointMove,
        options: &MoveOptions,
    ) -> Result<Vec<String>, Failure>;

    /// Finds the request's tables, and stores the signals that ask the connector for the action.
    /// A verification needs no signal.
    fn act(
        &self,
        config: &Config,
        action: Action,
        request: &TableRequest,
    ) -> Result<TableReply, Refusal>;

    /// Compares the tables with their topics. Both they and the results are named as `db.table`.
    fn verify(
        &self,
        config: &Config,
        tables: &[String],
        stop: &Stop,
    ) -> Result<BTreeMap<String, Verification>, Failure>;

    /// What `rowcast schema` prints.
    fn schema(&self, config: &Config, table: &str, registers: bool) -> Result<Json, Refusal>;

    /// What `rowcast check --json` prints.
    fn check(&self, config: &Config) -> Result<Json, Failure>;

    /// The root logger, and each logger whose level has been set, by name.
    fn loggers(&self) -> BTreeMap<String, Logger>;

    /// Sets the level of the root logger, a crate or a module, in this process.
    fn set_log_level(&self, logger: &str, level: LevelFilter);
}

/// The log level of the root logger, a crate or a module.
#[derive(Clone, Copy)]
pub struct Logger {
    pub level: LevelFilter,
    /// When the level was last set while the process ran, in milliseconds since 1970.
    pub last_modified: Option<u64>,
}
