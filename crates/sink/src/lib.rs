//! rowcast's connections to Kafka and to the schema registry.
//!
//! This crate moves bytes and decides nothing about them: `rowcast_records` encodes the records, and
//! `rowcast_engine` says when they are committed. Every call blocks, so none may be made within an
//! async task.
//!
//! Internal to rowcast. Its API may change in any release.

pub mod auth;
pub mod error;
pub mod kafka;
pub mod registry;
pub mod state;
pub mod waits;
