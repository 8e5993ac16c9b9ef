//! One member of a cluster: its view of the cluster's topics, and the connectors that it runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rowcast_engine::failure::Failure;
use rowcast_engine::kafka::TopicSpec;
use rowcast_settings::WorkerConfig;
use rowcast_sink::error::SinkError;
use rowcast_sink::kafka::{Cluster, Membership};

use super::config_store::ConfigStore;
use super::connector_task::ConnectorTask;
use super::status_store::{StatusRecord, StatusStore};
use crate::program::Program;
use crate::status::{ConnectorStatus, Report};

/// As in Connect, a worker is unhealthy once it has not reached Kafka for this long.
const KAFKA_TIMEOUT: Duration = Duration::from_secs(10);

/// The state that a worker's main loop, its status publisher and its REST handlers share.
pub struct Worker {
    pub config: Arc<WorkerConfig>,
    pub program: Arc<dyn Program>,
    pub kafka: Cluster,
    pub configs: ConfigStore,
    pub statuses: StatusStore,
    /// The connectors that this worker runs or is still stopping, by name.
    tasks: Mutex<BTreeMap<String, ConnectorTask>>,
    last_kafka_reply: Mutex<Instant>,
}

impl Worker {
    /// Connects to Kafka, and reads the config topic and the status topic to their ends.
    pub fn connect(config: WorkerConfig, program: Arc<dyn Program>) -> Result<Self, Failure> {
        let kafka = Cluster::connect(&config.kafka)?;
        kafka.refuse_foreign_group(&config.group)?;
        let configs = ConfigStore::open(&config).map_err(explain_foreign_topic)?;
        let statuses = StatusStore::open(&config).map_err(explain_foreign_topic)?;
        configs.apply_new_log_levels(program.clone());
        Ok(Self {
            config: config.into(),
            program,
            kafka,
            configs,
            statuses,
            tasks: Mutex::default(),
            last_kafka_reply: Instant::now().into(),
        })
    }

    /// Joins the consumer group that assigns slots to workers.
    pub fn join_group(&self) -> Result<Membership, SinkError> {
        self.ensure_slot_topic()?;
        let WorkerConfig { group, slot_topic, session_timeout, .. } = &*self.config;
        self.kafka.join_group(group, slot_topic, *session_timeout)
    }

    /// Creates the slot topic if it is missing, with a partition for every connector. This is
    /// repeated while the worker runs, because an operator may take an empty topic for an unused one.
    pub(super) fn ensure_slot_topic(&self) -> Result<(), SinkError> {
        let slots = self.configs.connectors().into_iter().map(|connector| connector.slot);
        let highest_slot = slots.fold(0, i32::max);
        let spec = TopicSpec::for_state(self.config.replicas);
        self.kafka.ensure_topic(&self.config.slot_topic, &spec)?;
        self.ensure_slot(highest_slot)
    }

    /// Returns the lowest slot that no connector has, and makes sure that its partition exists.
    pub fn allocate_slot(&self) -> Result<i32, SinkError> {
        let slot = self.configs.lowest_free_slot();
        self.ensure_slot(slot)?;
        Ok(slot)
    }

    fn ensure_slot(&self, slot: i32) -> Result<(), SinkError> {
        self.kafka.grow_topic(&self.config.slot_topic, slot as usize + 1)
    }

    /// Takes one step towards running the connectors of `slots`, and no others. It never blocks.
    pub fn reconcile(&self, slots: &BTreeSet<i32>) {
        let assigned: BTreeMap<_, _> = (self.configs.connectors().into_iter())
            .filter(|connector| slots.contains(&connector.slot))
            .map(|connector| (connector.name.clone(), connector))
            .collect();
        let mut tasks = self.tasks();
        tasks.retain(|name, task| assigned.contains_key(name) || !task.try_stop());
        // A connector that has only changed keeps its task, and so its counters.
        for (name, connector) in assigned {
            let task = tasks.entry(name).or_insert_with(|| ConnectorTask::new(&connector.name));
            task.ensure_running(&connector, &self.config, &self.program);
        }
    }

    pub fn has_tasks(&self) -> bool {
        !self.tasks().is_empty()
    }

    /// Whether Kafka has not answered for so long that the worker is unhealthy.
    pub fn has_lost_kafka(&self) -> bool {
        self.last_kafka_reply().elapsed() > KAFKA_TIMEOUT
    }

    pub(super) fn note_kafka_reply(&self) {
        *self.last_kafka_reply() = Instant::now();
    }

    /// A connector's status as the status topic has it. If this worker wrote that status, it is
    /// corrected for what the worker cannot write there while Kafka does not answer.
    pub fn status_of(&self, name: &str) -> StatusRecord {
        let stored = self.statuses.status_of(name);
        if stored.report.worker.as_ref() != Some(&self.config.id) {
            return stored;
        }
        match self.tasks().get(name) {
            Some(task) if task.status().stall_cause().is_some() => {
                StatusRecord { revision: stored.revision, ..task.status_record(&self.config.id) }
            }
            _ if self.has_lost_kafka() => StatusRecord::unassigned(name),
            _ => stored,
        }
    }

    /// A report on every connector of the cluster. It is current for the connectors of this worker,
    /// and comes from the status topic for the others.
    pub fn reports(&self) -> Vec<Report> {
        let report = |name: &str| {
            let local = self.tasks().get(name).map(|task| task.status_record(&self.config.id));
            local.unwrap_or_else(|| self.status_of(name)).report
        };
        self.configs.connectors().iter().map(|connector| report(&connector.name)).collect()
    }

    /// The statuses of the connectors in this process.
    pub fn local_statuses(&self) -> Vec<Arc<ConnectorStatus>> {
        self.tasks().values().map(|task| task.status().clone()).collect()
    }

    pub(super) fn tasks(&self) -> MutexGuard<'_, BTreeMap<String, ConnectorTask>> {
        self.tasks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn last_kafka_reply(&self) -> MutexGuard<'_, Instant> {
        self.last_kafka_reply.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A record that rowcast cannot read most likely means that the worker's file names Connect's topics.
fn explain_foreign_topic(error: SinkError) -> Failure {
    match error {
        SinkError::UnreadableRecord(cause) => Failure::refused(format!(
            "{cause}. Fix: a topic cannot be shared with Kafka Connect, so take config.storage.topic and \
             status.storage.topic out, or name new topics"
        )),
        error => error.into(),
    }
}
