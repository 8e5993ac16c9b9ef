//! Turns the binlog's events into buffered records, and into changes of the tables' states.

mod changes;
mod definitions;
mod dispatch;
mod handler;
mod metadata_events;
mod replay;
mod statement_format;
mod statements;

pub(crate) use handler::{EventHandler, StreamedTable};
pub(crate) use replay::{ReplayState, Replayer};
