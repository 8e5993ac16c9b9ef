//! The routes that create a connector, and show or change its settings.

use hyper::header::LOCATION;
use rowcast_settings::secrets::Settings;

use super::bodies::{CreateRequest, SettingsUpdate};
use super::connectors::update_existing;
use super::context::{Context, HandlerResult};
use super::{validation, views};
use crate::cluster::config_store::{Connector, TargetState};
use crate::cluster::worker::Worker;
use crate::http::unknown_connector;
use crate::http::{HttpError, Response, StatusCode};

/// How a request's settings combine with a connector that may already exist.
#[derive(Clone, Copy)]
enum WriteMode {
    /// The connector must not exist, and starts in this state.
    Create(TargetState),
    /// The request's settings replace the stored ones. A connector that does not exist is created.
    Replace,
    /// The connector must exist, and keeps the settings that the request does not mention.
    Merge,
}

pub fn get(context: &Context<'_>) -> HandlerResult {
    Ok(Response::ok(views::config(context.worker, &*context.connector()?)))
}

pub fn create(context: &Context<'_>) -> HandlerResult {
    let CreateRequest { name, config, initial_state } =
        CreateRequest::parse(&context.request.body)?;
    write(context.worker, &name, &config, WriteMode::Create(initial_state))
}

pub fn put(context: &Context<'_>) -> HandlerResult {
    let update = SettingsUpdate::parse(&context.request.body)?;
    write(context.worker, context.connector_name()?, &update, WriteMode::Replace)
}

pub fn patch(context: &Context<'_>) -> HandlerResult {
    let update = SettingsUpdate::parse(&context.request.body)?;
    write(context.worker, context.connector_name()?, &update, WriteMode::Merge)
}

fn write(worker: &Worker, name: &str, update: &SettingsUpdate, mode: WriteMode) -> HandlerResult {
    let mut stored = None;
    let written = worker.configs.update(name, |present| {
        stored.clone_from(&present);
        let updated = updated_connector(worker, name, present.as_deref(), update, mode)?;
        // As in Connect, the same settings again restart nothing, and so do not retry a halt.
        let settings = |it: &Connector| it.config.clone().map(|it| worker.config.with_class(it));
        let is_changed = present.is_none_or(|present| settings(&present) != settings(&updated));
        Ok::<_, HttpError>(is_changed.then_some(updated))
    })?;
    let connector =
        written.as_ref().or(stored.as_deref()).ok_or_else(|| unknown_connector(name))?;
    let info = views::info(worker, connector);
    if stored.is_some() {
        return Ok(Response::ok(info));
    }
    while worker.configs.has_slot_conflict(name) {
        update_existing(worker, name, |connector| {
            Ok(Some(Connector { slot: worker.allocate_slot()?, ..connector }))
        })?;
    }
    let location = format!("/connectors/{name}");
    Ok(Response::json(StatusCode::CREATED, info).with_header(LOCATION, location))
}

/// The connector that `update` makes of `present`, if its settings are valid.
fn updated_connector(
    worker: &Worker,
    name: &str,
    present: Option<&Connector>,
    update: &SettingsUpdate,
    mode: WriteMode,
) -> Result<Connector, HttpError> {
    let stored = present.and_then(|present| present.config.clone()).unwrap_or_default();
    let base = match (mode, present) {
        (WriteMode::Create(_), Some(_)) => {
            let message = format!("Connector {name} already exists");
            return Err(HttpError::new(StatusCode::CONFLICT, message));
        }
        (WriteMode::Merge, None) => return Err(unknown_connector(name)),
        (WriteMode::Merge, Some(_)) => stored.clone(),
        (WriteMode::Create(_) | WriteMode::Replace, _) => Settings::new(),
    };
    let settings = with_name(update.apply(base, &stored)?, name)?;
    validation::require_valid(worker, update, &stored, &settings)?;
    let (target, slot) = match (present, mode) {
        (Some(present), _) => (present.target, present.slot),
        (None, WriteMode::Create(target)) => (target, worker.allocate_slot()?),
        (None, _) => (TargetState::Running, worker.allocate_slot()?),
    };
    // The config store sets the revision.
    Ok(Connector { name: name.into(), revision: 0, config: Some(settings), target, slot })
}

/// Sets `name` in the settings. Fails if they would give the connector another name, which is also
/// the case for a name with a placeholder or with spaces around it.
fn with_name(mut settings: Settings, name: &str) -> Result<Settings, HttpError> {
    let mut names = settings.extract_if(.., |key, _| key.to_lowercase() == "name");
    if names.any(|(_, given)| given.trim() != name) || name.contains("${") || name.trim() != name {
        return Err(HttpError::bad_request("the name in the config differs from the connector's"));
    }
    settings.insert("name".into(), name.into());
    Ok(settings)
}
