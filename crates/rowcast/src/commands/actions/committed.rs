//! Follows what the connector has committed for some tables, in Kafka or through a listener.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rowcast_engine::failure::Failure;
use rowcast_engine::state::StoredState;
use rowcast_settings::Config;
use rowcast_worker::api::CommittedTables;

use crate::access::Access;
use crate::client::Remote;
use crate::connections::{Kafka, update_state};

const POLL_WAIT: Duration = Duration::from_millis(100);
/// How often Kafka is asked whether the connector is running.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(1);

pub enum Follower<'a> {
    Kafka(Box<KafkaFollower<'a>>),
    Remote(&'a Remote),
}

pub struct KafkaFollower<'a> {
    config: &'a Config,
    kafka: Kafka,
    stored: StoredState,
    is_running: Option<bool>,
    next_liveness_check: Instant,
}

impl<'a> Follower<'a> {
    pub fn new(access: &'a Access) -> Result<Self, Failure> {
        let config = match access {
            Access::File(config) => config,
            Access::Remote(remote) => return Ok(Self::Remote(remote)),
        };
        let kafka = Kafka::connect_to_follow(config)?;
        config.store.create_topics(&kafka.cluster, &config.engine.new_topics.default)?;
        let (stored, end) = config.store.load(&kafka.cluster, &kafka.reader)?;
        kafka.reader.follow(&config.store.offsets_topic, [(0, end)])?;
        let (is_running, next_liveness_check) = (None, Instant::now());
        Ok(Self::Kafka(
            KafkaFollower { config, kafka, stored, is_running, next_liveness_check }.into(),
        ))
    }

    /// Waits a moment, and returns the tables that are `wanted`, by `db.table`.
    pub fn next(&mut self, wanted: &BTreeSet<String>) -> Result<CommittedTables, Failure> {
        match self {
            Self::Kafka(follower) => follower.next(wanted),
            Self::Remote(remote) => {
                let mut committed: CommittedTables = remote.poll("tables/committed")?;
                committed.tables.retain(|status| wanted.contains(&status.table));
                Ok(committed)
            }
        }
    }
}

impl KafkaFollower<'_> {
    fn next(&mut self, wanted: &BTreeSet<String>) -> Result<CommittedTables, Failure> {
        let Self { config, kafka, stored, .. } = self;
        let began = Instant::now();
        while let Some(left) = POLL_WAIT.checked_sub(began.elapsed()) {
            kafka.reader.poll(left, |record| update_state(stored, &record))?;
        }
        if Instant::now() >= self.next_liveness_check {
            self.next_liveness_check = Instant::now() + LIVENESS_INTERVAL;
            // An account that may not describe the connector's group cannot tell.
            self.is_running = config.store.seems_to_run(&kafka.cluster).ok();
        }
        let names = stored.tables.keys().filter(|name| wanted.contains(&name.to_string()));
        Ok(CommittedTables {
            is_running: self.is_running,
            ..CommittedTables::of(config, stored, names)
        })
    }
}
