//! HTTP: the routes that `run` and `worker` have in common, and what they are served by.

mod guard;
mod server;

use std::sync::Arc;

use serde_json::{Value as Json, json};

pub use self::server::serve;
use crate::printable;
use crate::vitals::{Report, Vitals, metrics};

/// rowcast's own route, for `rowcast status`.
pub const STATUS_PATH: &str = "/rowcast/status";

pub struct Request {
    pub method: String,
    /// Decoded, and with no empty segment.
    pub path: Vec<String>,
    pub query: Vec<(String, String)>,
    pub body: String,
}

pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: String,
}

pub enum Health {
    Healthy,
    Starting,
    Unhealthy(&'static str),
}

/// All but `route` answer at once, whatever any server is doing.
pub trait Service: Send + Sync + 'static {
    fn health(&self) -> Health;

    /// Of the connectors in this process.
    fn vitals(&self) -> Vec<Arc<Vitals>>;

    /// Of all that it knows of.
    fn reports(&self) -> Vec<Report> {
        self.vitals().iter().map(|vitals| vitals.report()).collect()
    }

    fn route(&self, _: &Request) -> Result<Reply, Reply> {
        Err(Reply::not_found())
    }
}

impl Request {
    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.query.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn says(&self, name: &str, value: &str) -> bool {
        self.values(name).any(|given| given.eq_ignore_ascii_case(value))
    }
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: String::new() }
    }

    pub fn json(status: u16, body: Json) -> Self {
        Self { body: printable::line(body), ..Self::empty(status) }
            .with("content-type", "application/json")
    }

    pub fn error(status: u16, message: impl AsRef<str>) -> Self {
        Self::json(status, json!({"error_code": status, "message": message.as_ref()}))
    }

    pub fn not_found() -> Self {
        Self::error(404, "there is no such route")
    }

    pub fn with(mut self, header: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((header, value.into()));
        self
    }
}

/// It needs no credentials, so it names nothing.
fn health(service: &dyn Service) -> Reply {
    let (status, word, message) = match service.health() {
        Health::Healthy => (200, "healthy", "rowcast is running"),
        Health::Starting => (503, "starting", "rowcast is starting"),
        Health::Unhealthy(cause) => (500, "unhealthy", cause),
    };
    Reply::json(status, json!({"status": word, "message": message}))
}

/// The routes that need credentials and never wait.
fn observe(service: &dyn Service, path: &str) -> Option<Reply> {
    Some(match path {
        STATUS_PATH => Reply::json(200, json!({"connectors": service.reports()})),
        "/metrics" => match metrics::render(&service.vitals()) {
            Ok(body) => {
                Reply { body, ..Reply::empty(200) }.with("content-type", prometheus::TEXT_FORMAT)
            }
            Err(error) => Reply::error(500, error.to_string()),
        },
        _ => return None,
    })
}
