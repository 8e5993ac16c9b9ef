//! A connector's own topics: its position and its tables' states, and the signals to it.

mod records;
mod store;
mod stored;

pub use records::{
    Checkpoint, CopyState, Cursor, HaltRecord, LastTransaction, Reset, Signal, Split, TableState,
};
pub use store::{Claim, StateWriter, Store};
pub use stored::Stored;
