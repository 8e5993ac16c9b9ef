//! The stored state of a held table.

use serde::{Deserialize, Serialize};

use super::checkpoint::Checkpoint;
use super::definitions::StoredDefinition;
use crate::halt::{Code, HaltRecord};

/// A fault that keeps a table's rows from being published, while the other tables go on.
///
/// `P` is the table's own position, which is a [`Checkpoint`] when it is stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hold<P = Checkpoint> {
    pub halt: HaltRecord,
    /// `None` if the fault is in the table's snapshot or resync, and its changes are still streamed.
    pub checkpoint: Option<P>,
    /// The table's definition at that position, if it is known.
    pub definition: Option<StoredDefinition>,
    /// A moment up to which the table's changes are published, in microseconds since 1970.
    pub reached_micros: u64,
    /// How many rows the snapshot or the resync had read when it failed.
    pub rows: u64,
    /// Whether the changes since that position are to be passed over, and the table repaired instead.
    pub is_given_up: bool,
}

impl<P> Hold<P> {
    /// Whether the stream leaves the table's changes out.
    pub fn stops_changes(&self) -> bool {
        self.checkpoint.is_some()
    }

    pub fn is_for(&self, code: Code) -> bool {
        self.halt.code == code.name()
    }

    /// The same hold, with its position in another form.
    pub fn with_checkpoint<Q>(&self, checkpoint: Option<Q>) -> Hold<Q> {
        let Self { reached_micros, rows, is_given_up, .. } = *self;
        let (halt, definition) = (self.halt.clone(), self.definition.clone());
        Hold { halt, checkpoint, definition, reached_micros, rows, is_given_up }
    }
}
