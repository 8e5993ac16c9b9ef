//! Snapshots and resyncs, which read tables beside the stream. A snapshot publishes every row, and
//! a resync publishes what differs between the table and its topic.
//!
//! They move on only between two of the stream's transactions. The [window](crate::window) of each
//! table keeps a snapshot's rows and the stream's changes in order.

mod announcements;
mod attempts;
mod every_row;
mod failures;
mod job;
mod markers;
mod progress;
mod publish;
mod reader;
mod repair_queue;
mod repairs;
mod resync;
mod scheduler;
mod step;

pub(crate) use scheduler::Snapshots;
