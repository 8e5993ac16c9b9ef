//! Decides what is published and when it is committed.
//!
//! The engine does no I/O and reads no clock. It is a [state machine](machine::Machine) that gives
//! out [requests](request::Request), and a driver carries them out: the program against real
//! servers, and the simulation against models of them. Start reading at [`connector`].
//!
//! Internal to rowcast. Its API may change in any release.
#![forbid(unsafe_code)]

pub mod backoff;
pub mod binlog;
pub mod cascades;
pub mod catalogue;
mod commit;
pub mod comparison;
pub mod connector;
pub mod definitions;
mod events;
pub mod failure;
pub mod fixes;
pub mod foreign_keys;
pub mod halt;
mod holds;
pub mod io;
pub mod kafka;
pub mod machine;
pub mod mysql;
pub mod names;
pub mod offsets;
mod ownership;
mod periodic_checks;
pub mod planning;
pub mod position;
pub mod printable;
mod remedy;
pub mod request;
pub mod retry;
mod session;
pub mod settings;
mod signals;
mod snapshot;
pub mod state;
pub mod status;
mod table_runtime;
pub mod tables;
pub mod topics;
mod window;
mod writer;
