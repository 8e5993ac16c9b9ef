//! HTTP responses, and errors in the shape that Kafka Connect gives them.

use http_body_util::Full;
use hyper::StatusCode;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderName, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS};
use rowcast_engine::printable;
use serde::Serialize;
use serde_json::json;

/// A response with its whole body.
pub struct Response {
    status: StatusCode,
    headers: Vec<(HeaderName, String)>,
    body: String,
}

/// Why a request was not served. The message must hold no secret and no part of the request's body.
#[derive(Debug)]
pub struct HttpError {
    pub status: StatusCode,
    message: String,
    /// The `WWW-Authenticate` header of a 401.
    challenge: Option<String>,
}

impl Response {
    pub fn empty(status: StatusCode) -> Self {
        Self { status, headers: Vec::new(), body: String::new() }
    }

    /// A 200 with a JSON body.
    pub fn ok(body: impl Serialize) -> Self {
        Self::json(StatusCode::OK, body)
    }

    /// Characters that could control a terminal are escaped, which keeps the JSON's meaning.
    pub fn json(status: StatusCode, body: impl Serialize) -> Self {
        match serde_json::to_string(&body) {
            Ok(text) => Self::with_body(status, "application/json", printable::line(text)),
            Err(_) => Self::empty(StatusCode::INTERNAL_SERVER_ERROR),
        }
    }

    pub(super) fn with_body(status: StatusCode, content_type: &str, body: String) -> Self {
        let headers =
            vec![(CONTENT_TYPE, content_type.into()), (X_CONTENT_TYPE_OPTIONS, "nosniff".into())];
        Self { status, headers, body }
    }

    pub fn with_header(mut self, name: HeaderName, value: String) -> Self {
        self.headers.push((name, value));
        self
    }

    /// Fails if a header's value has a character that HTTP does not allow.
    pub(super) fn into_hyper(self) -> hyper::http::Result<hyper::Response<Full<Bytes>>> {
        let mut builder = hyper::Response::builder().status(self.status);
        for (name, value) in self.headers {
            builder = builder.header(name, value);
        }
        builder.body(self.body.into())
    }
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), challenge: None }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    pub fn map_message(self, change: impl FnOnce(&str) -> String) -> Self {
        Self { message: change(&self.message), ..self }
    }

    pub fn no_such_route() -> Self {
        Self::not_found("there is no such route")
    }

    /// A 401 that asks for credentials of `scheme`, such as `Basic`.
    pub(super) fn unauthorized(scheme: &str) -> Self {
        Self {
            challenge: Some(format!("{scheme} realm=\"rowcast\"")),
            ..Self::new(StatusCode::UNAUTHORIZED, "the credentials are missing or wrong")
        }
    }
}

impl From<HttpError> for Response {
    fn from(error: HttpError) -> Self {
        let body = json!({"error_code": error.status.as_u16(), "message": error.message});
        let response = Self::json(error.status, body);
        match error.challenge {
            Some(challenge) => response.with_header(WWW_AUTHENTICATE, challenge),
            None => response,
        }
    }
}
