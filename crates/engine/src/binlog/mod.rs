//! Reads the binlog through a dump, from any set of transactions on.

mod events;
mod filter;
mod skim;
mod stream;

pub use events::{RECEIVE_WAIT, StreamOptions};
pub(crate) use filter::reused_id;
pub use skim::{Skim, Skimmed};
pub use stream::{Stream, XA_MEMORY_BYTES};
