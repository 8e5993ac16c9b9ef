//! Reads the settings that secure each connection.
//!
//! Invariant: a setting that asks for security either takes effect or is refused. No message shows
//! a value, since most of these values are secrets.

mod jaas;
mod jks;
pub mod kafka;
pub mod mysql;
pub mod registry;
pub mod reload;
mod scheme;
pub mod stores;
