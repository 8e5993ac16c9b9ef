//! Kafka Connect's REST API.
//!
//! Invariant: settings reach a reply only through `secrets::masked`, and no error quotes a body.

mod bodies;
mod connectors;
mod loggers;
mod offsets;
mod plugins;
mod views;

use std::sync::Arc;
use std::time::Duration;

use rowcast_sink::SinkError;
use serde_json::json;

use super::Worker;
use super::roster::{Connector, Target};
use crate::failure::Failure;
use crate::http::{Reply, Request};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// After this, a read is answered from what the worker last knew, and a change is refused.
const CATCH_UP: Duration = Duration::from_secs(5);

type Answer = Result<Reply, Reply>;

impl From<SinkError> for Reply {
    fn from(error: SinkError) -> Self {
        Self::error(500, error.to_string())
    }
}

impl From<Failure> for Reply {
    fn from(failure: Failure) -> Self {
        Self::error(
            if matches!(failure, Failure::Passing(_)) { 500 } else { 400 },
            failure.to_string(),
        )
    }
}

pub fn route(worker: &Worker, request: &Request) -> Answer {
    let (method, path) =
        (request.method.as_str(), Vec::from_iter(request.path.iter().map(String::as_str)));
    if path.first() == Some(&"connectors") {
        worker
            .roster
            .catch_up(CATCH_UP)
            .or_else(|error| if method == "GET" { Ok(()) } else { Err(error) })?;
    }
    match (method, path.as_slice()) {
        ("GET", []) => {
            let cluster = worker.cluster.id();
            Ok(Reply::json(
                200,
                json!({"version": VERSION, "commit": "rowcast", "kafka_cluster_id": cluster}),
            ))
        }
        ("GET", ["connectors"]) => Ok(Reply::json(200, views::list(worker, request))),
        ("POST", ["connectors"]) => connectors::create(worker, request),
        (_, ["connectors", name, rest @ ..]) => of_connector(worker, request, name, rest),
        ("GET", ["connector-plugins"]) => Ok(plugins::list(request)),
        ("GET", ["connector-plugins", class, "config"]) => plugins::definitions(class),
        ("PUT", ["connector-plugins", class, "config", "validate"]) => {
            plugins::validate(worker, class, request)
        }
        ("GET", ["admin", "loggers"]) => Ok(loggers::list()),
        ("GET", ["admin", "loggers", logger]) => loggers::get(logger),
        ("PUT", ["admin", "loggers", logger]) => loggers::set(worker, logger, request),
        (
            _,
            []
            | ["connectors" | "connector-plugins" | "health" | "metrics"]
            | ["admin", "loggers", ..],
        ) => Err(wrong_method()),
        _ => Err(Reply::not_found()),
    }
}

fn of_connector(worker: &Worker, request: &Request, name: &str, path: &[&str]) -> Answer {
    let found = || worker.roster.read(|roster| roster.get(name)).ok_or_else(|| unknown(name));
    let with_task = |number: &str| {
        let has_it =
            |connector: &Arc<Connector>| number == "0" && connector.target != Target::Stopped;
        Some(found()?)
            .filter(has_it)
            .ok_or_else(|| Reply::error(404, "the connector has no such task"))
    };
    let shown = |body| Ok(Reply::json(200, body));
    match (request.method.as_str(), path) {
        ("GET", []) => shown(views::info(&*found()?)),
        ("DELETE", []) => connectors::delete(worker, name),
        ("GET", ["config"]) => shown(views::config(&*found()?)),
        ("PUT", ["config"]) => connectors::put(worker, name, request),
        ("PATCH", ["config"]) => connectors::patch(worker, name, request),
        ("GET", ["status"]) => shown(views::status(worker, &*found()?)),
        ("PUT", ["pause"]) => {
            connectors::aim(worker, name, Target::Paused).map(|()| Reply::empty(202))
        }
        ("PUT", ["resume"]) => {
            connectors::aim(worker, name, Target::Running).map(|()| Reply::empty(202))
        }
        ("PUT", ["stop"]) => {
            connectors::aim(worker, name, Target::Stopped).map(|()| Reply::empty(204))
        }
        ("POST", ["restart"]) => connectors::restart(worker, name, request),
        ("GET", ["tasks"]) => shown(views::tasks(&*found()?)),
        ("GET", ["tasks", number, "status"]) => {
            shown(views::task_status(worker, &*with_task(number)?))
        }
        ("POST", ["tasks", number, "restart"]) => {
            connectors::restart(worker, &with_task(number)?.name, request)
        }
        ("GET", ["topics"]) => {
            shown(json!({name: {"topics": worker.statuses.read(|it| it.topics(name))}}))
        }
        ("PUT", ["topics", "reset"]) => {
            connectors::forget_topics(worker, name).map(|()| Reply::empty(202))
        }
        ("GET", ["offsets"]) => offsets::get(worker, &*found()?),
        ("PATCH", ["offsets"]) => offsets::patch(worker, &*found()?, request),
        ("DELETE", ["offsets"]) => offsets::delete(worker, &*found()?),
        (
            _,
            []
            | [
                "config" | "status" | "pause" | "resume" | "stop" | "restart" | "tasks" | "topics"
                | "offsets",
            ],
        ) => Err(wrong_method()),
        _ => Err(Reply::not_found()),
    }
}

fn unknown(name: &str) -> Reply {
    Reply::error(404, format!("Connector {name} not found"))
}

fn wrong_method() -> Reply {
    Reply::error(405, "the route does not take this method")
}

fn bad(message: impl AsRef<str>) -> Reply {
    Reply::error(400, message)
}
