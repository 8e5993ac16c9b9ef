//! Kafka Connect's transforms and Debezium's.
//!
//! A transform reshapes a record's template, so it runs once for each kind of record and not once
//! for each row.

mod cast;
mod chain;
mod changed_state;
mod convert;
mod fields;
mod flatten;
mod header_from;
mod header_to_value;
mod insert_field;
mod insert_header;
mod mask_field;
mod merge;
mod outbox;
mod partition_routing;
mod pattern;
mod read_to_insert;
mod step;
mod stored_form;
mod timestamp_converter;
mod timestamp_router;
mod unwrap;

pub use self::cast::Cast;
pub use self::chain::{Action, Predicate, Route, Transform};
pub(crate) use self::chain::{apply, route};
pub use self::changed_state::ChangedState;
pub use self::fields::Replace;
pub use self::header_from::HeaderFields;
pub use self::insert_field::{Inserted, Insertion};
pub use self::insert_header::InsertHeader;
pub use self::mask_field::MaskField;
pub use self::merge::Merge;
pub use self::outbox::{Outbox, OutboxUpdates, Placement};
pub use self::partition_routing::PartitionRouting;
pub use self::pattern::{Pattern, Rewrite};
pub(crate) use self::step::Stop;
pub use self::timestamp_converter::TimestampConverter;
pub use self::timestamp_router::TimestampRouter;
pub use self::unwrap::{Deletes, Unwrap};
pub use crate::value::conversion::{Scalar, TimeForm};
pub use crate::value::date_pattern::DatePattern;
pub use crate::value::java_hash::HashFunction;
