//! `rowcast worker`. The worker crate runs the cluster and the REST API, and calls back into this file.

use std::collections::BTreeMap;
use std::sync::Arc;

use rowcast_engine::failure::Failure;
use rowcast_settings::{Config, WorkerConfig};
use rowcast_worker::program::{Logger, Program};
use rowcast_worker::status::ConnectorStatus;
use rowcast_worker::stop::Stop;
use serde_json::Value as Json;
use tracing::level_filters::LevelFilter;

use super::offsets::{self, MoveRequest};
use crate::connections::connect_mysql;
use crate::{driver, logging, prerequisites, progress};

pub fn run(config: WorkerConfig) -> Result<(), Failure> {
    progress::hide_bars();
    rowcast_worker::run(config, Arc::new(Rowcast))
}

/// Does for a worker what the other commands do.
struct Rowcast;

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

    fn reset_offsets(&self, config: &Config) -> Result<Vec<String>, Failure> {
        offsets::move_checkpoint(config, MoveRequest::Reset, |_| Ok(()))
    }

    fn loggers(&self) -> BTreeMap<String, Logger> {
        logging::loggers()
    }

    fn set_log_level(&self, logger: &str, level: LevelFilter) {
        logging::set_level(logger, level);
    }
}
