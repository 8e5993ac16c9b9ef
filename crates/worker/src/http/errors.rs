//! The HTTP status of each kind of failure.

use rowcast_engine::failure::Failure;
use rowcast_sink::error::SinkError;

use super::response::HttpError;

pub fn unknown_connector(name: &str) -> HttpError {
    HttpError::not_found(format!("Connector {name} not found"))
}

/// A failure to use the cluster's own topics is never the client's fault.
impl From<SinkError> for HttpError {
    fn from(error: SinkError) -> Self {
        Self::internal(error.to_string())
    }
}

impl From<Failure> for HttpError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Transient(_) => Self::internal(failure.to_string()),
            _ => Self::bad_request(failure.to_string()),
        }
    }
}
