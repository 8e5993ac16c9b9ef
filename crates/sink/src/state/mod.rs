//! rowcast's own topics: a connector's position, tables, topics and signals, and the journals of workers.
//!
//! State is stored as JSON. Later releases must read all of it, so a field is only ever added, with
//! a default. `docs/storage.md` describes the format.

mod checkpoint;
mod copy;
mod journal;
mod store;
mod stored;
mod table;
mod topic;
mod writer;

pub use checkpoint::*;
pub use copy::*;
pub use journal::{Fold, Journal};
pub use store::{Claim, Store};
pub use stored::Stored;
pub use table::*;
pub use topic::{RecordCounts, TopicState, TopicsBaseline};
pub use writer::StateWriter;
