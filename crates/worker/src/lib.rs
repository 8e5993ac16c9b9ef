//! Internal to rowcast: the `rowcast worker` command, which runs many connectors in one process
//! behind Kafka Connect's REST API, and the status and metrics that `rowcast run` also serves.
//!
//! - [`run`] starts a worker. It runs connectors through the caller's [`program::Program`].
//! - `cluster` shares connectors among workers, and `rest` is the API that changes them.
//! - `steering` has rowcast's own routes, whose bodies are in [`api`]. [`Standalone`] serves them
//!   for `rowcast run`.
//! - [`http`] serves all those routes, `/health`, `/metrics` and the status page.
//! - [`status`] holds what is known about one connector, and [`stop`] asks a connector to end.
#![forbid(unsafe_code)]

pub mod api;
mod cluster;
pub mod http;
mod lifecycle;
pub mod program;
mod rest;
mod standalone;
pub mod status;
mod steering;
pub mod stop;

pub use self::lifecycle::run;
pub use self::standalone::Standalone;
