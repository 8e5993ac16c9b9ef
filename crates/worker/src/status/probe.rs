//! Finds a connector's status by asking Kafka and MySQL. That works wherever the connector runs, and
//! also when it does not run.

use std::thread;
use std::time::{Duration, Instant};

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::foreign_keys::ForeignKeys;
use rowcast_engine::mysql::{SourceError, TransactionSet};
use rowcast_engine::state::StoredState;
use rowcast_engine::status::{Reached, TableStatus, TableSummary};
use rowcast_settings::Config;
use rowcast_sink::kafka::{Cluster, Isolation, Reader};
use rowcast_source::Mysql;

use super::clock::now_micros;
use super::report::{Report, State};
use crate::api::CommittedTables;

/// A running connector moves its checkpoint within this, even past changes that it does not capture.
const COMMIT_WAIT: Duration = Duration::from_millis(1500);
const POLL_INTERVAL: Duration = Duration::from_millis(300);

/// A connector's stored state, compared with its MySQL server's at one moment.
pub struct Probe {
    pub stored: StoredState,
    is_running: bool,
    resyncs_automatically: bool,
    /// When the server was asked, if every transaction that it had then is published.
    caught_up_micros: Option<u64>,
    /// How long the server keeps a binlog file. `None` if it never purges, or was not reached.
    pub(super) retention: Option<Duration>,
    unfollowed: Vec<TableName>,
}

/// What a probe asks of MySQL.
struct Binlog {
    executed: TransactionSet,
    retention: Option<Duration>,
    /// The captured tables whose cascades it leaves out, if the settings turn cascades off.
    unfollowed: Vec<TableName>,
}

/// Reads the connector's tables from Kafka.
pub fn committed_tables(config: &Config) -> Result<CommittedTables, Failure> {
    let cluster = Cluster::connect(&config.kafka)?;
    let reader = Reader::for_many_reads(&config.kafka, Isolation::Committed)?;
    let (stored, _) = config.store.load(&cluster, &reader)?;
    let is_running = config.store.seems_to_run(&cluster).ok();
    Ok(CommittedTables { is_running, ..CommittedTables::of(config, &stored, stored.tables.keys()) })
}

impl CommittedTables {
    /// It has only the tables `names`, and does not know whether the connector is running.
    pub fn of<'n>(
        config: &Config,
        stored: &StoredState,
        names: impl IntoIterator<Item = &'n TableName>,
    ) -> Self {
        let status = |name| TableStatus::of_stored(&config.engine, stored, name);
        Self {
            next_signal: stored.checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.next_signal),
            halt: stored.halt.clone(),
            is_running: None,
            resyncs_automatically: config.engine.snapshots.resyncs_automatically,
            tables: names.into_iter().filter_map(status).collect(),
        }
    }
}

impl Probe {
    /// Fails if Kafka cannot be read. If only MySQL cannot, it logs a warning and goes on.
    pub fn take(config: &Config) -> Result<Self, Failure> {
        let cluster = Cluster::connect(&config.kafka)?;
        let reader = Reader::new(&config.kafka, Isolation::Committed)?;
        let (asked_micros, start) = (now_micros(), Instant::now());
        let binlog = Binlog::read(config).inspect_err(|error| tracing::warn!("{error}")).ok();
        let is_running = config.store.seems_to_run(&cluster)?;
        loop {
            let (stored, _) = config.store.load(&cluster, &reader)?;
            let is_caught_up = binlog.as_ref().is_some_and(|binlog| binlog.is_published(&stored));
            if is_caught_up || !is_running || start.elapsed() > COMMIT_WAIT {
                return Ok(Self {
                    stored,
                    is_running,
                    resyncs_automatically: config.engine.snapshots.resyncs_automatically,
                    caught_up_micros: is_caught_up.then_some(asked_micros),
                    retention: binlog.as_ref().and_then(|binlog| binlog.retention),
                    unfollowed: binlog.map(|binlog| binlog.unfollowed).unwrap_or_default(),
                });
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// The report has no counters, and its lag is an upper bound.
    pub fn report(&self, name: &str) -> Report {
        let (halt, cause) =
            self.stored.halt.as_ref().map(|it| (it.code.clone(), it.report("halted"))).unzip();
        let state = match halt {
            Some(_) => State::Halted,
            None if self.is_running => State::Running,
            None => State::Stopped,
        };
        let report = Report {
            name: name.into(),
            state,
            halt,
            cause,
            halted_table: self.stored.halt.as_ref().and_then(|halt| halt.table.clone()),
            fix: self.stored.halt.iter().flat_map(|halt| halt.fix.clone()).collect(),
            tables: self.tables(),
            ..Report::default()
        };
        report.with_lag(self.reached(Duration::MAX), self.retention)
    }

    /// The moment up to which every change is published. If the connector was caught up, its lag
    /// stays 0 for `quiet_for` after the probe.
    pub(super) fn reached(&self, quiet_for: Duration) -> Option<Reached> {
        if let Some(micros) = self.caught_up_micros {
            return Some(Reached { micros, quiet_for });
        }
        let last_transaction = self.stored.checkpoint.as_ref()?.last.as_ref()?;
        Some(Reached::commit(last_transaction.commit_micros))
    }

    pub(super) fn tables(&self) -> TableSummary {
        let mut summary = TableSummary::of_stored(&self.stored, self.resyncs_automatically);
        summary.cascades.add_unfollowed(&self.unfollowed);
        summary
    }
}

impl Binlog {
    fn read(config: &Config) -> Result<Self, SourceError> {
        let mut mysql = Mysql::connect(&config.mysql)?;
        let (executed, retention) = (mysql.state()?.visible(), mysql.retention()?.length);
        let mut unfollowed = Vec::new();
        if !(config.engine.follows_cascades || mysql.logs_cascades()?) {
            let is_captured = |name: &TableName| config.engine.rules.captures(name);
            let keys = ForeignKeys::new(mysql.foreign_keys()?, is_captured);
            unfollowed.extend(keys.children().filter(|name| is_captured(name)).cloned());
        }
        Ok(Self { executed, retention, unfollowed })
    }

    /// Whether the stored checkpoint covers every transaction of the server.
    fn is_published(&self, stored: &StoredState) -> bool {
        let published = stored.checkpoint.as_ref().and_then(|checkpoint| checkpoint.done());
        published.is_some_and(|published| published.covers(&self.executed))
    }
}
