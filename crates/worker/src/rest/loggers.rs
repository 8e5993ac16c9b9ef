//! The routes that show and set log levels.

use serde_json::{Value as Json, json};
use tracing::level_filters::LevelFilter;

use super::{Answer, bad, bodies};
use crate::http::{Reply, Request};
use crate::logging::{self, Logger};
use crate::worker::{Worker, roster};

fn shown(Logger { level, changed }: &Logger) -> Json {
    json!({"level": level.to_string().to_uppercase(), "last_modified": changed})
}

pub fn list() -> Reply {
    let all =
        logging::loggers().iter().map(|(name, logger)| (name.clone(), shown(logger))).collect();
    Reply::json(200, Json::Object(all))
}

pub fn get(name: &str) -> Answer {
    let found = logging::loggers().get(name).map(shown);
    found.map(|it| Reply::json(200, it)).ok_or_else(|| Reply::error(404, "there is no such logger"))
}

pub fn set(worker: &Worker, name: &str, request: &Request) -> Answer {
    let given = bodies::settings(&request.body)?.into_iter().find(|(key, _)| key == "level");
    let given = given.and_then(|(_, level)| level).filter(|level| !level.is_empty());
    let level = given.ok_or_else(|| bad("the body needs a level"))?.parse::<LevelFilter>();
    let level = level
        .map_err(|_| Reply::error(404, "a level is OFF, ERROR, WARN, INFO, DEBUG or TRACE"))?;
    if name.len() > 200 {
        return Err(bad("a logger's name takes up to 200 bytes"));
    }
    if request.says("scope", "cluster") {
        roster::set_level(&worker.roster, name, level.to_string())?;
        return Ok(Reply::empty(204));
    }
    logging::set_level(name, level);
    Ok(Reply::json(200, json!([name])))
}
