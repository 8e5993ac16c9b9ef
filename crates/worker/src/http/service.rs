//! What the HTTP server asks of the command that it serves.

use std::sync::Arc;

use super::request::Request;
use super::response::{HttpError, Response};
use crate::status::{ConnectorStatus, Report};

/// The answer to `/health`.
pub enum Health {
    Healthy,
    Starting,
    /// With the cause. `/health` needs no credentials, so the cause names no connector or server.
    Unhealthy(&'static str),
}

/// The source of the server's answers. Only `handle` may block. The other methods run on the
/// server's one thread, and must return at once whatever MySQL and Kafka are doing.
pub trait Service: Send + Sync + 'static {
    fn health(&self) -> Health;

    /// The statuses of the connectors in this process, for `/metrics`.
    fn local_statuses(&self) -> Vec<Arc<ConnectorStatus>>;

    /// A report on every connector that this process knows of, for `rowcast status`.
    fn reports(&self) -> Vec<Report> {
        self.local_statuses().iter().map(|status| status.report()).collect()
    }

    /// The ids of the cluster's workers.
    fn workers(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether every request for a change is refused.
    fn is_read_only(&self) -> bool {
        false
    }

    /// Answers an authorized request for any other route.
    fn handle(&self, request: &Request) -> Result<Response, HttpError>;
}
