//! A worker, its connectors and their tasks, as JSON in Connect's shapes.

use serde_json::{Map, Value as Json, json};

use crate::cluster::config_store::{Connector, TargetState};
use crate::cluster::status_store::StatusRecord;
use crate::cluster::worker::Worker;
use crate::status::State;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The release of Kafka Connect whose API this is. Clients choose their requests by it.
const CONNECT_VERSION: &str = "4.1.0";

pub fn server_info(worker: &Worker) -> Json {
    json!({"version": CONNECT_VERSION, "commit": "rowcast", "rowcast_version": VERSION, "kafka_cluster_id": worker.kafka.id()})
}

pub fn config(worker: &Worker, connector: &Connector) -> Json {
    json!(connector.config.as_ref().map(|settings| worker.config.shown(settings)))
}

pub fn info(worker: &Worker, connector: &Connector) -> Json {
    let tasks = Vec::from_iter(task_id(connector));
    json!({"name": connector.name, "config": config(worker, connector), "tasks": tasks, "type": "source"})
}

pub fn tasks(worker: &Worker, connector: &Connector) -> Json {
    let task = task_id(connector).map(|id| json!({"id": id, "config": config(worker, connector)}));
    task.into_iter().collect()
}

pub fn status(worker: &Worker, connector: &Connector) -> Json {
    let status = worker.status_of(&connector.name);
    let state = state_fields(ConnectStates::of(connector, &status).connector, &status);
    let tasks = Vec::from_iter(task_id(connector).map(|_| task_state(connector, &status)));
    json!({"name": connector.name, "connector": state, "tasks": tasks, "type": "source"})
}

pub fn task_status(worker: &Worker, connector: &Connector) -> Json {
    task_state(connector, &worker.status_of(&connector.name))
}

/// A connector reads one binlog, so it has one task. A stopped connector has none.
fn task_id(connector: &Connector) -> Option<Json> {
    let has_task = connector.target != TargetState::Stopped;
    has_task.then(|| json!({"connector": connector.name, "task": 0}))
}

fn task_state(connector: &Connector, status: &StatusRecord) -> Json {
    let mut task = Map::from_iter([("id".into(), 0.into())]);
    task.extend(state_fields(ConnectStates::of(connector, status).task, status));
    // The failure of an earlier revision says nothing about the present one.
    let holds = status.report.tables.held.holds.values().map(|it| it.halt.report("held"));
    let trace = Vec::from_iter(status.report.cause.clone().into_iter().chain(holds));
    if status.revision >= connector.revision && !trace.is_empty() {
        task.insert("trace".into(), trace.join("\n").into());
    }
    task.into()
}

/// The fields that a connector's state and a task's state share. With no worker, its id is empty.
fn state_fields(state: &str, status: &StatusRecord) -> Map<String, Json> {
    let worker_id = status.report.worker.as_deref().unwrap_or("");
    let fields = [("state", state), ("worker_id", worker_id), ("version", VERSION)];
    fields.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

/// The states of a connector and of its task, in Connect's words.
struct ConnectStates {
    connector: &'static str,
    task: &'static str,
}

impl ConnectStates {
    /// As with Debezium, a failure shows on the task, while the connector stays `RUNNING`.
    fn of(connector: &Connector, status: &StatusRecord) -> Self {
        let (connector, task) = match (status.report.state, connector.target) {
            (State::Unassigned, _) => ("UNASSIGNED", "UNASSIGNED"),
            _ if status.revision < connector.revision => ("RESTARTING", "RESTARTING"),
            (_, TargetState::Paused) => ("PAUSED", "PAUSED"),
            (_, TargetState::Stopped) => ("STOPPED", "STOPPED"),
            (State::Halted | State::Failed, _) => ("RUNNING", "FAILED"),
            (State::Starting, _) => ("RUNNING", "UNASSIGNED"),
            (State::Retrying, _) => ("RUNNING", "RESTARTING"),
            (State::Running | State::Paused | State::Stopped, _) => ("RUNNING", "RUNNING"),
        };
        Self { connector, task }
    }
}
