//! The routes that show, pause, resume, stop, restart and delete connectors.

use serde_json::{Map, json};

use super::context::{Context, HandlerResult};
use super::views;
use crate::cluster::config_store::{Connector, TargetState};
use crate::cluster::worker::Worker;
use crate::http::unknown_connector;
use crate::http::{HttpError, Response, StatusCode};

pub fn list(Context { worker, request, .. }: &Context<'_>) -> HandlerResult {
    let connectors = worker.configs.connectors();
    if !request.has_query("expand") {
        return Ok(Response::ok(Vec::from_iter(connectors.iter().map(|it| &it.name))));
    }
    let mut expanded = Map::new();
    for connector in connectors {
        let mut parts = Map::new();
        if request.has_query_value("expand", "status") {
            parts.insert("status".into(), views::status(worker, &connector));
        }
        if request.has_query_value("expand", "info") {
            parts.insert("info".into(), views::info(worker, &connector));
        }
        expanded.insert(connector.name.clone(), parts.into());
    }
    Ok(Response::ok(expanded))
}

pub fn get(context: &Context<'_>) -> HandlerResult {
    Ok(Response::ok(views::info(context.worker, &*context.connector()?)))
}

pub fn status(context: &Context<'_>) -> HandlerResult {
    Ok(Response::ok(views::status(context.worker, &*context.connector()?)))
}

pub fn tasks(context: &Context<'_>) -> HandlerResult {
    Ok(Response::ok(views::tasks(context.worker, &*context.connector()?)))
}

pub fn task_status(context: &Context<'_>) -> HandlerResult {
    Ok(Response::ok(views::task_status(context.worker, &*context.connector_with_task()?)))
}

/// As in Connect, a connector that does not exist has an empty list.
pub fn topics(context: &Context<'_>) -> HandlerResult {
    let name = context.connector_name()?;
    Ok(Response::ok(json!({name: {"topics": context.worker.statuses.topics_of(name)}})))
}

pub fn reset_topics(context: &Context<'_>) -> HandlerResult {
    context.worker.statuses.reset_topics(context.connector_name()?)?;
    Ok(Response::empty(StatusCode::ACCEPTED))
}

pub fn pause(context: &Context<'_>) -> HandlerResult {
    set_target(context, TargetState::Paused)?;
    Ok(Response::empty(StatusCode::ACCEPTED))
}

pub fn resume(context: &Context<'_>) -> HandlerResult {
    set_target(context, TargetState::Running)?;
    Ok(Response::empty(StatusCode::ACCEPTED))
}

pub fn stop(context: &Context<'_>) -> HandlerResult {
    set_target(context, TargetState::Stopped)?;
    Ok(Response::empty(StatusCode::NO_CONTENT))
}

fn set_target(context: &Context<'_>, target: TargetState) -> Result<(), HttpError> {
    update_existing(context.worker, context.connector_name()?, |connector| {
        Ok((connector.target != target).then_some(Connector { target, ..connector }))
    })
}

/// A connector and its one task are the same thread here, so every form of restart restarts both.
pub fn restart(context: &Context<'_>) -> HandlerResult {
    let (worker, name) = (context.worker, context.connector_name()?);
    let only_failed = context.request.has_query_value("onlyFailed", "true");
    let restarts = !only_failed || worker.statuses.status_of(name).report.state.is_failure();
    // Storing the connector unchanged gives it a new revision, which restarts it.
    update_existing(worker, name, |connector| Ok(restarts.then_some(connector)))?;
    if !only_failed && !context.request.has_query_value("includeTasks", "true") {
        return Ok(Response::empty(StatusCode::NO_CONTENT));
    }
    Ok(Response::json(StatusCode::ACCEPTED, views::status(worker, &*context.connector()?)))
}

pub fn restart_task(context: &Context<'_>) -> HandlerResult {
    context.connector_with_task()?;
    restart(context)
}

/// The connector's checkpoint stays, as its offsets do in Connect.
pub fn delete(context: &Context<'_>) -> HandlerResult {
    let (worker, name) = (context.worker, context.connector_name()?);
    update_existing(worker, name, |connector| Ok(Some(Connector { config: None, ..connector })))?;
    worker.statuses.remove_status(name)?;
    worker.statuses.reset_topics(name)?;
    worker.statuses.clear_exchange(name)?;
    Ok(Response::empty(StatusCode::NO_CONTENT))
}

/// Stores what `change` makes of a connector, unless that is `None`. Fails if there is no connector.
pub fn update_existing(
    worker: &Worker,
    name: &str,
    change: impl Fn(Connector) -> Result<Option<Connector>, HttpError>,
) -> Result<(), HttpError> {
    worker.configs.update(name, |present| {
        let present = present.ok_or_else(|| unknown_connector(name))?;
        change(Connector::clone(&present))
    })?;
    Ok(())
}
