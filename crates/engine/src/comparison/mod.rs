//! Compares a table with its topic, row by row. `rowcast verify` and a resync share it.
//!
//! The table and the topic each yield [observations](Observation) of rows. The observations are
//! sorted on disk, which brings those of one row together, so the table need not fit in memory.

mod fingerprint;
mod merge;
mod observation;
mod row;
pub mod sorter;
mod topic_digester;

pub use self::fingerprint::Fingerprint;
pub use self::merge::{ComparedRows, Comparison};
pub use self::observation::{Fact, Identity, Observation, Place};
pub use self::row::{ComparedRow, Difference, LiveRecord};
pub use self::topic_digester::{TopicDigester, TopicRecord};
