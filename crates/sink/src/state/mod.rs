//! rowcast's own topics: a connector's position, tables and signals, and the journals of workers.

mod journal;
mod records;
mod store;
mod stored;

pub use journal::{Fold, Journal};
pub use records::{
    Checkpoint, CopyState, Cursor, HaltRecord, LastTransaction, Reset, Signal, Split, TableState,
};
pub use store::{Claim, StateWriter, Store};
pub use stored::Stored;
