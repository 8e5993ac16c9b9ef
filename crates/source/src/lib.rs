//! Talks to MySQL and MariaDB: the prerequisites, the catalogue, snapshot reads and the binlog dump.
//!
//! [`Mysql`] is a connection for queries, and [`Dump`] is a replica's connection. Both block, and
//! both answer with the types of `rowcast_engine::mysql`.
//!
//! Internal to rowcast. Its API may change in any release.
#![forbid(unsafe_code)]

mod catalogue;
mod client;
mod dialect;
mod dump;
mod endpoint;
mod error;
mod protocol;
mod read_options;
mod server;
mod session;
mod snapshot;

pub use client::Mysql;
pub use dump::Dump;
pub use endpoint::{Endpoint, Secret, SslMode};
pub use read_options::ReadOptions;
