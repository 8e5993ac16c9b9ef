//! Lets a command use parts of the engine, so that it decides exactly as a running connector would.
//!
//! The engine's functions are `async` because they wait for the driver to answer their requests.
//! No executor is involved: the command's code runs on the command's own thread, and may block.

use rowcast_casting::Table;
use rowcast_engine::binlog::{Stream, StreamOptions};
use rowcast_engine::failure::Failure;
use rowcast_engine::io::{Connection, Io};
use rowcast_engine::mysql::{ServerState, TableDescription, TransactionSet};
use rowcast_engine::planning;
use rowcast_engine::position::History;
use rowcast_engine::request::MysqlRequest;
use rowcast_engine::settings::{EngineSettings, Rules};
use rowcast_engine::state::TableState;
use rowcast_records::encode::Plan;
use rowcast_records::error::RecordError;
use rowcast_settings::Config;
use rowcast_sink::error::SinkError;
use rowcast_sink::registry;

use crate::driver;

/// A connector's settings, and the handles that the engine's functions take.
pub struct Context<'a> {
    pub config: &'a Config,
    pub settings: &'a EngineSettings,
    pub rules: &'a Rules,
    pub io: &'a Io,
    /// The engine's connection to MySQL, which is opened at its first use.
    pub connection: Connection,
}

/// Runs `work` to its end, while the driver serves the engine's requests.
pub fn with_context<T>(
    config: &Config,
    work: impl AsyncFnOnce(&Context<'_>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    driver::perform(config, async |io| {
        let (settings, connection) = (&*config.engine, Connection::new(io));
        work(&Context { config, settings, rules: &settings.rules, io, connection }).await
    })
}

impl Context<'_> {
    /// Makes a call into the records crate, and fetches from the registry whatever the call needs.
    pub fn with_registry<T>(
        &self,
        call: impl FnMut() -> Result<T, RecordError>,
    ) -> Result<T, SinkError> {
        registry::resolve(self.config.registry.as_ref(), call)
    }

    /// The plan of a table as the catalogue describes it now.
    pub async fn present_plan(
        &self,
        description: &TableDescription,
        state: Option<&TableState>,
    ) -> Result<Plan, Failure> {
        planning::present_plan(self.io, self.settings, description, state).await
    }

    /// The plan of a table as a table map in the binlog describes it.
    pub async fn binlog_plan(
        &self,
        table: &Table,
        state: Option<&TableState>,
    ) -> Result<Plan, Failure> {
        planning::plan(self.io, self.settings, table, None, state).await
    }

    /// The plan's topic, or else why a resync cannot compare that topic with its table.
    pub async fn comparable_topic(
        &self,
        plan: &Plan,
    ) -> Result<Result<String, &'static str>, Failure> {
        // Other tables on the topic never keep it from being compared.
        let topic = planning::comparable_topic(self.io, self.rules, plan, []).await?;
        Ok(topic.map(|topic| topic.name))
    }

    pub async fn server_state(&self) -> Result<ServerState, Failure> {
        Ok(self.connection.ask(MysqlRequest::State).await?)
    }

    pub fn history<'a>(&'a self, server: &'a ServerState) -> History<'a> {
        History { io: self.io, settings: self.settings, mysql: &self.connection, server }
    }

    /// Reads the transactions that are not `done`, without disturbing a running connector.
    pub async fn open_binlog<P>(
        &self,
        server: &ServerState,
        done: &TransactionSet,
    ) -> Result<Stream<P>, Failure> {
        Stream::open(self.io, self.settings, StreamOptions::auxiliary(server, done)).await
    }
}
