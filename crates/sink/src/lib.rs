//! Row changes to Kafka: Avro schemas and records, the schema registry, topics, transactions and
//! the connector's stored state.
//!
//! Internal to rowcast. Its API may change in any release.

mod auth;
mod error;
mod kafka;
mod record;
mod schema;
mod state;

pub use auth::{ClientCredentials, Identity, Issuer, Msk, Tls, Tokens};
pub use error::{SinkError, Unfit, UnfitKind};
pub use kafka::{
    Bearer, Cluster, Destination, Isolation, KafkaSettings, Presence, Publisher, Reader, Received,
    Sasl, Security, Span, Topic, TopicFacts, TopicSpec,
};
pub use record::{Digester, Digests, Entry, Plan, Readable, Stage, Stamp};
pub use schema::{
    Adjustment, BinaryMode, Chosen, ColumnRule, DecimalMode, Format, InvalidDates, Layout, Modes,
    Registry, RegistryLogin, SchemaIds, TimeMode,
};
pub use state::{
    Checkpoint, Claim, CopyState, Cursor, HaltRecord, LastTransaction, Reset, Signal, Split,
    StateWriter, Store, Stored, TableState,
};
