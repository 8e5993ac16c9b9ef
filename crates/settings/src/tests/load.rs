//! Loads settings that are written as `key=value` between spaces. A value holds tabs for its spaces.

use crate::origin::Origin;
use crate::{Config, WorkerConfig};

pub const REQUIRED: &str = "name=n topic.prefix=p bootstrap.servers=b schema.registry.url=http://r database.hostname=h database.user=u";

pub fn pairs(text: &str) -> Vec<(String, String)> {
    let pairs = text.split(' ').filter_map(|pair| pair.split_once('='));
    pairs.map(|(key, value)| (key.into(), value.into())).collect()
}

/// A connector's file, which gets the required settings, over a worker's file.
pub fn load(connector: &str, worker: &str) -> Result<Config, String> {
    Config::from_pairs(pairs(&format!("{REQUIRED} {connector}")), pairs(worker), Origin::File)
        .map_err(|it| it.to_string())
}

/// A worker's file, which gets the required settings.
pub fn worker(settings: &str) -> Result<WorkerConfig, String> {
    WorkerConfig::from_pairs(pairs(&format!("group.id=g bootstrap.servers=b {settings}")))
        .map_err(|it| it.to_string())
}

/// A connector that is submitted over REST to a worker with these settings.
pub fn submit(connector: &str, worker_settings: &str) -> Result<Config, String> {
    let settings = pairs(&format!("{REQUIRED} {connector}"));
    let settings = settings.iter().map(|(key, value)| (key, value));
    worker(worker_settings)?.connector(settings).map_err(|it| it.to_string())
}
