//! A record before it has any values: its Connect schema, and where each value will come from.
//!
//! Transforms reshape a template once for each kind of record, so no row is ever built as a tree.

pub(crate) mod avro;
pub(crate) mod builtin;
mod connect;
pub(crate) mod field;
pub(crate) mod node;
pub(crate) mod record;
pub(crate) mod source;
