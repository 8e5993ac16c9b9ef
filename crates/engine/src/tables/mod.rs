//! What is known of each table: whether its topic can be trusted, and what snapshot it needs.
//!
//! A change to a table's state is stored with the transaction that caused it. So a replay finds the
//! states as they were, and decides the same again.

mod alterations;
mod cancellations;
mod columns;
mod earlier_release;
mod fields;
mod flags;
mod hiding;
mod moves;
mod record_form;
mod requests;
mod resyncs;
mod start;
mod statement_format;
mod statements;
mod table_states;
#[cfg(test)]
mod tests;

pub use columns::PublishedColumn;
pub use earlier_release::fill_in_repairs;
pub use start::MIXED_KEYS;
pub use statements::{may_change_rows, may_reach};
pub use table_states::{Invalidated, TableStates};
