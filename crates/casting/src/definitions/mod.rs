//! The names, types, labels and keys of tables, for a binlog whose table maps leave them out.

mod alter;
mod column_types;
mod conditions;
mod indexes;
mod lineage;
mod long_keys;
mod schema;
mod table_definition;
#[cfg(test)]
mod tests;
mod text;
mod undo;

pub use lineage::Lineage;
pub use schema::{Changed, Definitions};
pub use table_definition::{Described, LabelIndex, TableDefinition};
pub use text::InvalidDefinition;
