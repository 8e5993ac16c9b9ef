//! Quotes identifiers for use in SQL.

use rowcast_casting::TableName;
pub use rowcast_casting::sql::quoted;

/// A table's full name, with the database and the table each in backticks.
pub fn quoted_table(name: &TableName) -> String {
    format!("{}.{}", quoted(&name.database), quoted(&name.table))
}

/// Text as a literal that means the same in every `sql_mode` and in every charset of the connection.
pub fn quoted_text(text: &str) -> String {
    format!("_utf8mb4 x'{}'", hex::encode(text))
}
