//! Brings held tables back, and moves tables to the new topics that a person has asked for.
//!
//! Which tables a session streams, and to which topics, is fixed at its start. So each of these
//! ends by storing its result and starting a new session. That session also reads prepared XA
//! transactions again, whose rows of a held table the last one has not kept.

mod migrations;
mod replay;
mod scheduler;

pub(crate) use migrations::Migrations;
pub(crate) use scheduler::{HeldTables, Retries};
