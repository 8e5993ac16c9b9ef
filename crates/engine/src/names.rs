//! Compares the names of databases, tables and columns.

use rowcast_casting::Table;
pub use rowcast_casting::sql::is_alike;

/// The index of the column that MySQL knows by this name.
pub fn column_index(table: &Table, name: &str) -> Option<usize> {
    table.columns.iter().position(|column| is_alike(&column.name, name))
}
