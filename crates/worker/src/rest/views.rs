//! A connector in the shapes that Connect gives it.

use serde_json::{Map, Value as Json, json};

use crate::config::secrets;
use crate::http::Request;
use crate::vitals::State;
use crate::worker::Worker;
use crate::worker::roster::{Connector, Target};
use crate::worker::statuses::Status;

pub fn list(worker: &Worker, request: &Request) -> Json {
    let connectors = worker.roster.read(|roster| Vec::from_iter(roster.connectors().cloned()));
    if request.values("expand").next().is_none() {
        return connectors.iter().map(|connector| connector.name.as_str()).collect();
    }
    let expand = |connector: &Connector| {
        let status =
            request.says("expand", "status").then(|| ("status".into(), status(worker, connector)));
        let info = request.says("expand", "info").then(|| ("info".into(), info(connector)));
        Json::Object(status.into_iter().chain(info).collect())
    };
    Json::Object(connectors.iter().map(|it| (it.name.clone(), expand(it))).collect())
}

pub fn config(connector: &Connector) -> Json {
    json!(connector.config.as_ref().map(secrets::masked))
}

/// One binlog is one task, and a stopped connector has none.
fn task_id(connector: &Connector) -> Option<Json> {
    (connector.target != Target::Stopped).then(|| json!({"connector": connector.name, "task": 0}))
}

pub fn info(connector: &Connector) -> Json {
    let tasks = Vec::from_iter(task_id(connector));
    json!({"name": connector.name, "config": config(connector), "tasks": tasks, "type": "source"})
}

pub fn tasks(connector: &Connector) -> Json {
    task_id(connector)
        .map(|id| json!({"id": id, "config": config(connector)}))
        .into_iter()
        .collect()
}

/// The connector's state and its task's. As with Debezium, a failure is the task's.
fn states(connector: &Connector, Status { revision, report, .. }: &Status) -> [&'static str; 2] {
    match (report.state, connector.target) {
        (State::Unassigned, _) => ["UNASSIGNED"; 2],
        _ if *revision < connector.revision => ["RESTARTING"; 2],
        (_, Target::Paused) => ["PAUSED"; 2],
        (_, Target::Stopped) => ["STOPPED"; 2],
        (State::Halted | State::Failed, _) => ["RUNNING", "FAILED"],
        (State::Starting, _) => ["RUNNING", "UNASSIGNED"],
        (State::Retrying, _) => ["RUNNING", "RESTARTING"],
        _ => ["RUNNING"; 2],
    }
}

fn state(status: &Status, state: &str) -> Map<String, Json> {
    let worker = status.report.worker.as_deref().unwrap_or_default();
    let members = [("state", state), ("worker_id", worker), ("version", super::VERSION)];
    members.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

fn task_state(connector: &Connector, status: &Status) -> Json {
    let [_, word] = states(connector, status);
    let mut task = Map::from_iter([("id".into(), 0.into())]);
    task.extend(state(status, word));
    let is_current = status.revision >= connector.revision;
    task.extend(
        status
            .report
            .cause
            .clone()
            .filter(|_| is_current)
            .map(|cause| ("trace".into(), cause.into())),
    );
    task.into()
}

pub fn task_status(worker: &Worker, connector: &Connector) -> Json {
    task_state(connector, &worker.status(&connector.name))
}

pub fn status(worker: &Worker, connector: &Connector) -> Json {
    let status = worker.status(&connector.name);
    let [word, _] = states(connector, &status);
    let tasks = Vec::from_iter(task_id(connector).map(|_| task_state(connector, &status)));
    json!({"name": connector.name, "connector": state(&status, word), "tasks": tasks, "type": "source"})
}
