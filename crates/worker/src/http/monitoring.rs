//! The routes that both `rowcast run` and `rowcast worker` serve. None of them waits for a server.

use hyper::StatusCode;
use serde_json::json;

use super::response::{HttpError, Response};
use super::service::{Health, Service};
use crate::status::{metrics, now_micros};

pub(super) const HEALTH_PATH: &str = "/health";
pub(super) const METRICS_PATH: &str = "/metrics";
/// The route that `rowcast status` calls. Kafka Connect has no such route.
pub const STATUS_PATH: &str = "/rowcast/status";

pub(super) fn health(service: &dyn Service) -> Response {
    let (status, word, message) = match service.health() {
        // A worker that failed this probe would lose the requests that fix its connectors.
        Health::Healthy
            if service
                .local_statuses()
                .iter()
                .any(|it| it.report().tables.held.held_tables > 0) =>
        {
            (StatusCode::OK, "healthy", "rowcast is running, and a connector has a held table")
        }
        Health::Healthy => (StatusCode::OK, "healthy", "rowcast is running"),
        Health::Starting => (StatusCode::SERVICE_UNAVAILABLE, "starting", "rowcast is starting"),
        Health::Unhealthy(cause) => (StatusCode::INTERNAL_SERVER_ERROR, "unhealthy", cause),
    };
    Response::json(status, json!({"status": word, "message": message}))
}

pub(super) fn status(service: &dyn Service) -> Response {
    Response::ok(json!({
        "connectors": service.reports(),
        "workers": service.workers(),
        "read_only": service.is_read_only(),
        "now_millis": now_micros() / 1000,
    }))
}

pub(super) fn metrics(service: &dyn Service) -> Result<Response, HttpError> {
    let text = metrics::render(&service.local_statuses())
        .map_err(|error| HttpError::internal(error.to_string()))?;
    Ok(Response::with_body(StatusCode::OK, prometheus::TEXT_FORMAT, text))
}
