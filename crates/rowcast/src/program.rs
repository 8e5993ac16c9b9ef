//! Does for the worker crate, which runs the cluster and serves HTTP, what the commands do.

use std::collections::BTreeMap;

use rowcast_engine::failure::Failure;
use rowcast_settings::Config;
use rowcast_worker::api::{Action, CheckpointMove, MoveOptions, Refusal, TableReply, TableRequest};
use rowcast_worker::program::{Logger, Program};
use rowcast_worker::status::{ConnectorStatus, Verification};
use rowcast_worker::stop::Stop;
use serde_json::Value as Json;
use tracing::level_filters::LevelFilter;

use crate::commands::check::{self, Scope};
use crate::commands::offsets::{self, MoveRequest};
use crate::commands::{actions, schema, verify};
use crate::connections::connect_mysql;
use crate::{driver, logging, prerequisites};

pub struct Rowcast;

impl Program for Rowcast {
    fn run_connector(
        &self,
        config: &Config,
        stop: &Stop,
        status: &ConnectorStatus,
    ) -> Result<(), Failure> {
        let cluster = prerequisites::check(config)?;
        driver::run(config, &cluster, stop, status, false)
    }

    fn check_settings(&self, config: &Config) -> Result<(), Failure> {
        connect_mysql(config)?;
        prerequisites::changed_settings::refuse_breaking(config)
    }

    fn offsets(&self, config: &Config) -> Result<Json, Failure> {
        offsets::in_connect_format(config)
    }

    fn alter_offsets(&self, config: &Config, body: &Json) -> Result<Vec<String>, Failure> {
        offsets::move_checkpoint(config, MoveRequest::Alter(body), |_| Ok(()))
    }

    fn checkpoint(&self, config: &Config) -> Result<Json, Failure> {
        offsets::stored_state(config)
    }

    fn move_checkpoint(
        &self,
        config: &Config,
        kind: CheckpointMove,
        options: &MoveOptions,
    ) -> Result<Vec<String>, Failure> {
        offsets::move_as_asked(config, kind, options)
    }

    fn act(
        &self,
        config: &Config,
        action: Action,
        request: &TableRequest,
    ) -> Result<TableReply, Refusal> {
        actions::act(config, action, request)
    }

    fn verify(
        &self,
        config: &Config,
        tables: &[String],
        stop: &Stop,
    ) -> Result<BTreeMap<String, Verification>, Failure> {
        let request =
            TableRequest { tables: tables.to_vec(), has_only_names: true, ..Default::default() };
        Ok(BTreeMap::from_iter(verify::compare(config, &request, false, stop)?.0))
    }

    fn schema(&self, config: &Config, table: &str, registers: bool) -> Result<Json, Refusal> {
        schema::schemas(config, table, registers)
    }

    fn check(&self, config: &Config) -> Result<Json, Failure> {
        Ok(check::find(config, &Scope::USUAL)?.to_json(false))
    }

    fn loggers(&self) -> BTreeMap<String, Logger> {
        logging::loggers()
    }

    fn set_log_level(&self, logger: &str, level: LevelFilter) {
        logging::set_level(logger, level);
    }
}
