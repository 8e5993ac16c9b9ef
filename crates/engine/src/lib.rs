//! Engine.

pub mod backoff;
pub mod kafka;
pub mod mysql;
pub mod printable;
