//! Snapshots and resyncs, which read tables beside the stream.
//!
//! They move on only between two of the stream's transactions. The [window](crate::window) of each
//! table keeps a snapshot's rows and the stream's changes in order.

mod attempts;
mod failures;
mod job;
mod markers;
mod progress;
mod publish;
mod reader;
mod scheduler;

pub(crate) use scheduler::Snapshots;
