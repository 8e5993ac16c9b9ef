//! rowcast's own topics: a connector's offsets and signals, and the journals of a group of workers.
//!
//! This module reads and writes those topics. What a connector stores in them, and its JSON, is
//! defined in `rowcast_engine::state`.

mod journal;
mod record;
mod store;

pub use journal::{Journal, JournalState};
pub use store::{Claim, Store};
