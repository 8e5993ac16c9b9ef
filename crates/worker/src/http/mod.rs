//! The HTTP server of `rowcast run` and `rowcast worker`, and the routes that both of them serve.

mod auth;
mod body;
mod errors;
mod monitoring;
mod page;
mod request;
mod response;
mod router;
mod server;
mod service;

pub use hyper::{Method, StatusCode};

pub use self::errors::unknown_connector;
pub use self::monitoring::STATUS_PATH;
pub use self::request::Request;
pub use self::response::{HttpError, Response};
pub use self::router::{PathParams, Route, Router};
pub use self::server::serve;
pub use self::service::{Health, Service};
