//! A command's own connections to MySQL and Kafka. Every call on them blocks.

use std::cell::OnceCell;

use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::SourceError;
use rowcast_engine::state::StoredState;
use rowcast_engine::tables::fill_in_repairs;
use rowcast_settings::Config;
use rowcast_sink::error::SinkError;
use rowcast_sink::kafka::{Cluster, Isolation, Reader, Received};
use rowcast_source::Mysql;

use crate::driver;
use crate::samples::{self, Ends};

/// Makes a command's first connection to MySQL. A failure names the settings to check.
pub fn connect_mysql(config: &Config) -> Result<Mysql, Failure> {
    let mysql = Mysql::connect(&config.mysql).map_err(|error| {
        let settings = match error {
            SourceError::Denied(_) => "database.user, database.password and database.ssl.*",
            _ => "database.hostname and database.port",
        };
        let address = &config.mysql;
        Failure::refused(format!("cannot connect to {address}: {error}. Fix: check {settings}"))
    })?;
    Ok(mysql.with_read_options(driver::read_options(config)))
}

/// A connection to the Kafka cluster, and a reader of its committed records.
pub struct Kafka {
    pub cluster: Cluster,
    pub reader: Reader,
}

impl Kafka {
    pub fn connect(config: &Config) -> Result<Self, Failure> {
        let reader = Reader::for_many_reads(&config.kafka, Isolation::Committed)?;
        Ok(Self { cluster: Cluster::connect(&config.kafka)?, reader })
    }

    /// For a command that waits for new records.
    pub fn connect_to_follow(config: &Config) -> Result<Self, Failure> {
        let reader = Reader::new(&config.kafka, Isolation::Committed)?;
        Ok(Self { cluster: Cluster::connect(&config.kafka)?, reader })
    }

    /// The connector's committed state.
    pub fn load_state(&self, config: &Config) -> Result<StoredState, Failure> {
        Ok(load_state(config, &self.cluster, &self.reader)?)
    }

    /// Up to `count` records at the end of each of the topic's partitions.
    pub fn last_records(&self, topic: &str, count: usize) -> Result<Ends, SinkError> {
        samples::ends(&self.cluster, &self.reader, topic, count)
    }
}

/// What an earlier release did not store is filled in, so that a command sees what a start would.
fn load_state(
    config: &Config,
    cluster: &Cluster,
    reader: &Reader,
) -> Result<StoredState, SinkError> {
    let (mut stored, _) = config.store.load(cluster, reader)?;
    fill_in_repairs(&config.engine, &mut stored.tables);
    Ok(stored)
}

/// Keeps a loaded state current, with the next record of the offsets topic.
pub fn update_state(stored: &mut StoredState, record: &Received<'_>) -> Result<(), Failure> {
    let Received { topic, offset, key: Some(key), value, .. } = *record else { return Ok(()) };
    let refused = |why| Failure::refused(format!("the record at offset {offset} of {topic} {why}"));
    stored.apply(key, value).map_err(refused)
}

/// The read does not wait for a transaction that a killed process left open, so the state may show
/// what that process never committed.
pub fn load_latest_state(config: &Config) -> Result<StoredState, Failure> {
    let cluster = Cluster::connect(&config.kafka)?;
    let reader = Reader::for_many_reads(&config.kafka, Isolation::Uncommitted)?;
    Ok(load_state(config, &cluster, &reader)?)
}

/// The connector's [latest state](load_latest_state), for work that should go on without Kafka. It is
/// read at its first use, and is empty if Kafka does not answer.
pub struct BestEffortState<'a> {
    config: &'a Config,
    stored: OnceCell<StoredState>,
}

impl<'a> BestEffortState<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self { config, stored: OnceCell::new() }
    }

    pub fn get(&self) -> &StoredState {
        self.stored.get_or_init(|| load_latest_state(self.config).unwrap_or_default())
    }
}
