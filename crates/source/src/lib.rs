//! MySQL over the wire: prerequisites, the catalogue, reading tables, and the binlog dump.
//!
//! Internal to rowcast. Its API may change in any release.
#![forbid(unsafe_code)]

mod catalogue;
mod client;
mod copy;
mod describe;
mod dump;
mod endpoint;
mod error;
mod hosting;
mod login;
mod prerequisites;
mod server;
mod session;
mod waiter;

pub use catalogue::*;
pub use client::{Mysql, quoted_table};
pub use copy::{
    Chunk, ColumnChoice, CopiedRow, Opening, Outcome, Progress, ReadOptions, Request, Rows, Scanned,
};
pub use describe::Described;
pub use dump::Dump;
pub use endpoint::*;
pub use error::SourceError;
pub use hosting::Retention;
pub use server::*;
