//! The topics that the connector writes: opening them, and checking that they still hold what it wrote.

mod adoption;
mod ahead;
mod chosen;
pub mod compaction;
mod creation;
mod descriptions;
mod history;
mod key_change;
mod open;
pub mod reads;
mod resolver;
mod stale_keys;
mod states;

pub use adoption::UNKNOWN_RECORDS_FIX;
pub(crate) use creation::{CreationQueue, NewTopic};
pub use key_change::replaces_keys;
pub(crate) use resolver::TopicResolver;
pub(crate) use stale_keys::{StaleKeys, StalePlaces, digest_topic};
pub(crate) use states::{TopicStates, TransactionWrites};
