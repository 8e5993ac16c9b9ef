//! Row changes to Kafka: schemas, transforms and records, the schema registry, topics, transactions
//! and the connector's stored state.
//!
//! Internal to rowcast. Its API may change in any release.

mod auth;
mod error;
mod format;
mod kafka;
mod read;
mod record;
mod schema;
mod state;
pub mod transform;

pub use auth::{ClientCredentials, Identity, Issuer, Msk, Tls, Tokens};
pub use error::{SinkError, Unfit, UnfitKind};
pub use format::{AvroOptions, Converter, Format, Release, Side, Subjects};
pub use kafka::*;
pub use read::*;
pub use record::{
    Desk, Item, Mask, Notice, Notices, Order, Outlets, Plan, Schema, Stage, Staged, Stamp,
};
pub use schema::{
    Adjustment, BinaryMode, ColumnRule, DecimalMode, InvalidDates, KeyHint, Layout, Meaning, Modes,
    NoticeKind, Registry, RegistryLogin, TableRule, TimeMode,
};
pub use state::*;
pub use transform::Route;
