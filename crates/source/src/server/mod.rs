//! Queries about the server as a whole: its settings, its binlog and its replication.

mod binlogs;
mod filters;
pub(crate) mod gtids;
mod hosting;
mod prerequisites;
mod retention;
mod state;
mod variables;
