//! Kafka Connect's REST API. Start reading at the table in `routes`.
//!
//! Invariant: settings reach a response only through `WorkerConfig::shown` or `secrets::masked`, and no
//! error quotes a request's body. See `no_reply_holds_a_secret_and_a_masked_one_is_kept`.

mod bodies;
mod configs;
mod connectors;
mod context;
mod loggers;
mod offsets;
mod plugins;
mod routes;
mod validation;
mod views;

pub use self::routes::RestApi;
