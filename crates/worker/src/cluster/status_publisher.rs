//! Keeps the status topic in step with this worker's connectors.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rowcast_sink::error::SinkError;

use super::status_store::StatusRecord;
use super::table_relay::TableRelay;
use super::worker::Worker;
use crate::stop::Stop;

/// How often the statuses are compared with those in the topic.
const PUBLISH_INTERVAL: Duration = Duration::from_millis(200);
/// A status is written again after this time, even if only its figures have changed.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(5);
/// How often the publisher checks that Kafka answers. It is also the wait after a failure.
const KAFKA_CHECK_INTERVAL: Duration = Duration::from_secs(2);
const KAFKA_CHECK_TIMEOUT: Duration = Duration::from_secs(5);

/// Writes the statuses of a worker's connectors. It needs its own thread, since writes block.
pub struct StatusPublisher {
    worker: Arc<Worker>,
    stop: Stop,
    /// The connectors whose statuses this process has written, and has not yet withdrawn.
    published: BTreeSet<String>,
    last_kafka_check: Instant,
    relay: TableRelay,
}

impl StatusPublisher {
    pub fn new(worker: Arc<Worker>, stop: Stop) -> Self {
        let (published, relay) = Default::default();
        Self { worker, stop, published, last_kafka_check: Instant::now(), relay }
    }

    /// Publishes until it is stopped, and then once more. The worker has stopped its connectors by
    /// then, so the last round withdraws their statuses.
    pub fn run(mut self) {
        loop {
            let is_last_round = self.stop.sleep(PUBLISH_INTERVAL).is_err();
            if let Err(error) = self.check_kafka().and_then(|()| self.publish()) {
                tracing::warn!("statuses could not be stored: {error}");
                let _ = self.stop.sleep(KAFKA_CHECK_INTERVAL);
            }
            if is_last_round {
                return;
            }
        }
    }

    /// Keeps `/health` accurate while there is nothing to write, and restores a deleted slot topic.
    fn check_kafka(&mut self) -> Result<(), SinkError> {
        if self.last_kafka_check.elapsed() > KAFKA_CHECK_INTERVAL {
            self.worker.statuses.catch_up(KAFKA_CHECK_TIMEOUT)?;
            self.last_kafka_check = Instant::now();
            self.worker.note_kafka_reply();
            self.worker.ensure_slot_topic()?;
        }
        Ok(())
    }

    fn publish(&mut self) -> Result<(), SinkError> {
        let tasks: Vec<_> = (self.worker.tasks().values())
            .map(|task| (task.status_record(&self.worker.config.id), task.status().clone()))
            .collect();
        for (record, status) in &tasks {
            self.publish_status(record)?;
            self.publish_topics(&record.report.name, &status.take_topics())?;
            if let Err(error) = self.relay.serve(&self.worker, &record.report.name, status) {
                tracing::warn!("the tables of {} could not be shared: {error}", record.report.name);
            }
        }
        let Worker { statuses, config, .. } = &*self.worker;
        match self.stop.is_requested() {
            true => statuses.remove_worker(&config.id)?,
            false => statuses.renew_worker(&config.id, RENEWAL_INTERVAL * 2)?,
        }
        self.withdraw_statuses(|name| tasks.iter().all(|(record, _)| record.report.name != name))
    }

    fn publish_status(&mut self, record: &StatusRecord) -> Result<(), SinkError> {
        let name = &record.report.name;
        if !is_up_to_date(&self.worker.statuses.status_of(name), record) {
            self.published.insert(name.clone());
            self.worker.statuses.put_status(record)?;
            self.worker.note_kafka_reply();
        }
        Ok(())
    }

    fn publish_topics(&self, connector: &str, written: &BTreeSet<String>) -> Result<(), SinkError> {
        if written.is_empty() {
            return Ok(());
        }
        for topic in written.difference(&self.worker.statuses.topics_of(connector)) {
            self.worker.statuses.add_topic(connector, topic)?;
            self.worker.note_kafka_reply();
        }
        Ok(())
    }

    /// Removes the status of each connector that has left this worker, unless another worker has
    /// written a status for it since.
    fn withdraw_statuses(&mut self, has_left: impl Fn(&str) -> bool) -> Result<(), SinkError> {
        let Worker { statuses, config, .. } = &*self.worker;
        for name in self.published.extract_if(.., |name| has_left(name)) {
            if statuses.status_of(&name).report.worker.as_ref() == Some(&config.id) {
                statuses.remove_status(&name)?;
            }
        }
        Ok(())
    }
}

/// Counters and the lag change all the time, so they are not compared. They wait for the renewal.
fn is_up_to_date(stored: &StatusRecord, current: &StatusRecord) -> bool {
    stored.revision == current.revision
        && stored.report.state == current.report.state
        && stored.report.worker == current.report.worker
        && stored.report.cause == current.report.cause
        && stored.age() < RENEWAL_INTERVAL
}
