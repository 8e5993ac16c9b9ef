//! Reads a table's rows for a snapshot, in chunks or by one scan.
//!
//! The values must equal those that the binlog would give. So rows are read by prepared statements,
//! in each column's own charset, and in a read-only transaction.

mod begin;
mod chunk;
mod keyset;
mod lookup;
mod range;
mod scan;
mod select;
mod selection;
mod view;
mod watcher;
