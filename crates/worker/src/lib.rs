//! Internal to rowcast: the `rowcast worker` command, which runs many connectors in one process
//! behind Kafka Connect's REST API, and the status and metrics that `rowcast run` also serves.
//!
//! - [`run`] starts a worker. It runs connectors through the caller's [`program::Program`].
//! - `cluster` shares connectors among workers, and `rest` is the API that changes them.
//! - [`http`] serves that API, `/health` and `/metrics`.
//! - [`status`] holds what is known about one connector, and [`stop`] asks a connector to end.
#![forbid(unsafe_code)]

mod cluster;
pub mod http;
mod lifecycle;
pub mod program;
mod rest;
pub mod status;
pub mod stop;

pub use self::lifecycle::run;
