//! Decides what is published and when it is committed.
//!
//! The engine does no I/O and reads no clock. It is a [state machine](machine::Machine) that gives
//! out [requests](request::Request), and a driver carries them out: the program against real
//! servers, and the simulation against models of them. Start reading at [`connector`].
//!
//! Internal to rowcast. Its API may change in any release.
#![forbid(unsafe_code)]

pub mod backoff;
pub mod failure;
pub mod halt;
pub mod io;
pub mod kafka;
pub mod machine;
pub mod mysql;
pub mod printable;
pub mod request;
pub mod settings;
pub mod state;
pub mod status;
