//! A model of a MySQL server: its tables, its transactions, and real binlog bytes for them.

pub mod binlog;
pub mod cascades;
pub mod ddl;
pub mod dump;
pub mod events;
pub mod foreign_keys;
pub mod server;
pub mod table;
