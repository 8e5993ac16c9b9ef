//! rowcast's own routes, which show and steer a connector's tables and its checkpoint. Both a worker
//! and `rowcast run` serve them. `openapi.json` describes them.
//!
//! Invariant: no answer holds a row's value or key.

mod handlers;
mod host;
mod routes;
mod verifier;

pub use self::host::{Host, VerificationOrder};
pub use self::routes::SteeringApi;
pub(crate) use self::verifier::follow_order;
