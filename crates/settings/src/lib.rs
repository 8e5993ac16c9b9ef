//! Turns connector and worker files into typed settings.
//!
//! Internal to rowcast. Its API may change in any release.
//!
//! A file goes through these steps:
//!
//! 1. [`mod@file`] parses it into keys and values.
//! 2. `aliases` gives each key its declared name, and `layers` merges a connector's settings over
//!    its worker's.
//! 3. `values` resolves placeholders, and checks each value against `declarations`.
//! 4. `engine`, `security` and [`listeners`] build the parts of a [`Config`] or a [`WorkerConfig`].
//! 5. `unknown_settings` refuses or reports the keys that no part has claimed.
//!
//! No step stops at the first mistake, so a refusal lists every mistake in the file.

mod aliases;
mod connector;
mod debezium;
mod declarations;
pub mod definitions;
mod engine;
pub mod file;
mod foreign_providers;
mod layers;
pub mod listeners;
mod origin;
mod placeholders;
mod salt;
mod secret_destinations;
pub mod secrets;
mod security;
#[cfg(test)]
mod tests;
mod topic_names;
mod unknown_settings;
mod values;
mod worker;

pub use self::connector::{Config, ProducerSettings};
pub use self::worker::WorkerConfig;
