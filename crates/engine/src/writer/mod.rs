//! Writes tables' records, for the stream and for snapshots alike: it gives each table a plan, gets
//! the topics and schemas that records need, and hands the records to the committer.

mod binding;
mod key_change;
mod plans;
mod preparations;
mod schema_memory;
mod table_writer;

pub(crate) use table_writer::Writer;
