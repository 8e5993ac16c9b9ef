//! Kafka Connect's transforms and Debezium's.
//!
//! A transform reshapes a record's template, so it runs once for each kind of record and not once
//! for each row.

mod chain;
mod fields;
mod merge;
mod outbox;
mod pattern;
mod step;
mod unwrap;

pub use self::chain::{Action, Predicate, Route, Transform};
pub(crate) use self::chain::{apply, route};
pub use self::fields::Replace;
pub use self::merge::Merge;
pub use self::outbox::{Outbox, OutboxUpdates, Placement};
pub use self::pattern::{Pattern, Rewrite};
pub(crate) use self::step::Stop;
pub use self::unwrap::{Deletes, Unwrap};
