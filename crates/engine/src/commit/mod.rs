//! When records are sent to Kafka and committed, and the one place that does so.

mod committer;
mod policy;

pub(crate) use committer::Committer;
pub use policy::BufferLimits;
pub(crate) use policy::{Action, Occasion};
