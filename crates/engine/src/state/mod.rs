//! What a connector stores in its offsets and signals topics: its position, the state of each
//! table and topic, and requests for snapshots.
//!
//! State is stored as JSON. Later releases must read all of it, so a stored name never changes, and
//! a field is only ever added, with a default. `docs/reference/storage.md` describes the format.

mod cascades;
mod checkpoint;
mod definitions;
mod flag;
mod hidden;
mod hold;
pub mod json;
mod phase;
mod record_form;
mod repair;
mod snapshot;
mod stored_state;
mod table;
mod topic;
mod writer;

pub use cascades::{Cascade, OwedFlag, StoredCascades};
pub use checkpoint::{
    BinlogIdentity, Checkpoint, LastTransaction, Reset, SettingsRecord, Split, StoredDomains,
};
pub use definitions::{StoredDatabase, StoredDefinition, StoredDefinitions};
pub(crate) use flag::RECAPTURED_FLAG;
pub use flag::{Evidence, Flag};
pub use hidden::{Concealment, Hidden, Hiding};
pub use hold::Hold;
pub use phase::Phase;
pub use record_form::RecordForm;
pub use repair::{RepairState, RepairedRows, ResyncCause, ResyncResult};
pub use snapshot::{Cursor, Migration, Signal, SignalMessage, SnapshotState};
pub use stored_state::{Owner, StoredState};
pub use table::TableState;
pub use topic::{RecordCounts, TopicState, TopicsBaseline};
pub use writer::StateWriter;
