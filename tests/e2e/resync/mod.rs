//! Resyncs: a topic comes to equal its table again, with nobody watching and with no harm done.
//!
//! Most tests put many small tables through one connector, and state every record that each topic
//! gets. [`consumer`] has the notation.

mod archives;
mod concurrency;
pub mod consumer;
mod declined_rows;
mod differences;
mod dropped_tables;
mod expired_rows;
pub mod fixture;
mod obstacles;
mod outbox;
mod requests;
mod shared_topics;
mod skipped_deletes;
mod transformed;
mod unasked;
