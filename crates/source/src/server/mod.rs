//! Queries about the server as a whole: its settings, its binlog and its replication.

mod binlogs;
mod filters;
pub(crate) mod gtids;
mod hosting;
mod mariadb;
mod prerequisites;
mod replication;
mod retention;
pub(crate) mod state;
mod variables;
pub(crate) mod visibility;
