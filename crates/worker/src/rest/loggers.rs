//! The routes that show and set log levels.

use serde_json::{Value as Json, json};
use tracing::level_filters::LevelFilter;

use super::bodies::SettingsUpdate;
use super::context::{Context, HandlerResult};
use crate::http::{HttpError, Response, StatusCode};
use crate::program::Logger;

const MAX_NAME_BYTES: usize = 200;

pub fn list(context: &Context<'_>) -> HandlerResult {
    let loggers = context.worker.program.loggers().into_iter();
    Ok(Response::ok(Json::from_iter(loggers.map(|(name, logger)| (name, view(&logger))))))
}

pub fn get(context: &Context<'_>) -> HandlerResult {
    match context.worker.program.loggers().get(context.param("logger")?) {
        Some(logger) => Ok(Response::ok(view(logger))),
        None => Err(HttpError::not_found("there is no such logger")),
    }
}

pub fn set(context: &Context<'_>) -> HandlerResult {
    let (name, level) = (context.param("logger")?, parse_level(&context.request.body)?);
    if name.len() > MAX_NAME_BYTES {
        let message = format!("a logger's name takes up to {MAX_NAME_BYTES} bytes");
        return Err(HttpError::bad_request(message));
    }
    if context.request.has_query_value("scope", "cluster") {
        context.worker.configs.publish_log_level(name, level)?;
        return Ok(Response::empty(StatusCode::NO_CONTENT));
    }
    context.worker.program.set_log_level(name, level);
    Ok(Response::ok(json!([name])))
}

/// As in Connect, an unknown level is a 404.
fn parse_level(body: &str) -> Result<LevelFilter, HttpError> {
    let members = SettingsUpdate::parse(body)?;
    match members.entries().iter().find(|(key, _)| key == "level") {
        Some((_, Some(level))) if !level.is_empty() => level
            .parse()
            .map_err(|_| HttpError::not_found("a level is OFF, ERROR, WARN, INFO, DEBUG or TRACE")),
        _ => Err(HttpError::bad_request("the body needs a level")),
    }
}

fn view(logger: &Logger) -> Json {
    json!({"level": logger.level.to_string().to_uppercase(), "last_modified": logger.last_modified})
}
