//! The data that the engine exchanges with MySQL: the server's state, table definitions, binlog
//! events, snapshot reads and errors.
//!
//! `rowcast-source` fills these types from a real server, and the simulation from a model.

mod batch;
mod catalogue;
mod description;
mod error;
mod filters;
mod quoting;
mod read;
mod rows;
mod server;
mod transaction_set;

pub use self::batch::EventBatch;
pub use self::catalogue::{
    CatalogueColumn, ForeignKey, ForeignKeyAction, LabelRequest, Listed, Triggers,
};
pub use self::description::{Index, IndexPart, TableDescription};
pub use self::error::SourceError;
pub use self::filters::{ChannelFilters, ServerFilters};
pub use self::quoting::{quoted, quoted_table, quoted_text};
pub use self::read::{
    Chunk, ChunkOutcome, ColumnChoice, Lookup, ReadProgress, ReadRequest, ScanPart, ViewOpening,
};
pub use self::rows::{Cell, Rows, SnapshotRow};
pub use self::server::{FIRST_OFFSET, Retention, ServerDomains, ServerKind, ServerState};
pub use self::transaction_set::{Cut, TransactionSet};
pub use rowcast_decoder::LogPosition;
pub use rowcast_records::decode::KeyValue;
