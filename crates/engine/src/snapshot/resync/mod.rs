//! A resync compares a table with its topic, and publishes only what differs.
//!
//! One [`Pass`] goes through four stages, a small step at a time, so that the stream never waits:
//!
//! 1. It notes where the topic ends, and reads the topic and the table side by side.
//! 2. It goes through the compared rows, and [decides](verdict) which differences it may repair.
//! 3. It deletes the rows that the table no longer has.
//! 4. It reads again the parts of the table that have missing or different rows, and publishes those rows.
//!
//! A [watch](crate::window::TopicWatch) keeps it from touching a row that the stream has published
//! meanwhile. The comparison is on local disk, so after a restart a pass begins again, and finds
//! only what the earlier pass had not repaired.

mod beginning;
mod comparing;
mod findings;
mod job;
mod pass;
mod publishing;
mod segments;
mod target;
mod verdict;

pub(super) use job::ResyncJob;
pub(super) use pass::Pass;
