//! A definition as the text of a `CREATE TABLE`. Programs store that text, so it must always read back.

use std::fmt;
use std::str::FromStr;

use super::indexes::Index;
use super::table_definition::{ColumnDefinition, TableDefinition};
use crate::Statement;
use crate::sql::{IndexPart, Literals, Mode, SchemaChange, Shape, TableSource, quoted};

/// The text is no `CREATE TABLE` that lists its columns, or it has a clause that is not understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a table's definition as SHOW CREATE TABLE prints it")]
#[non_exhaustive]
pub struct InvalidDefinition;

impl FromStr for TableDefinition {
    type Err = InvalidDefinition;

    fn from_str(text: &str) -> Result<Self, InvalidDefinition> {
        let literals = Literals { are_printed: true, ..Literals::default() };
        let statement = Statement::parse(text, "", Mode { literals, ..Mode::default() }, false);
        match statement.changes.as_slice() {
            [SchemaChange::CreateTable { source: TableSource::Clauses(clauses), .. }] => {
                Self::printed(clauses).ok_or(InvalidDefinition)
            }
            _ => Err(InvalidDefinition),
        }
    }
}

impl fmt::Display for TableDefinition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let elements = self.columns.iter().map(column).chain(self.indexes.0.iter().map(index));
        write!(out, "CREATE TABLE t ({})", Vec::from_iter(elements).join(", "))?;
        self.charset.iter().try_for_each(|charset| write!(out, " CHARSET {}", charset.name()))
    }
}

fn column(column: &ColumnDefinition) -> String {
    let kind = match (&column.shape, &column.labels) {
        (Shape::Enum(_), None) => "enum".into(),
        (Shape::Set(_), None) => "set".into(),
        (shape, None) => shape.to_string(),
        (shape, Some(labels)) => {
            let label = |it: &Option<Vec<u8>>| match it {
                Some(bytes) => format!("x'{}'", hex::encode(bytes)),
                None => "NULL".into(),
            };
            let kind = if matches!(shape, Shape::Set(_)) { "set" } else { "enum" };
            let all = Vec::from_iter(labels.all.iter().map(label)).join(",");
            format!("{kind}({all}) CHARSET {}", labels.charset.name())
        }
    };
    let generated = if column.is_virtual { " AS (0)" } else { "" };
    let not_null = if column.is_nullable { "" } else { " NOT NULL" };
    format!("{} {kind}{generated}{not_null}", quoted(&column.name))
}

fn index(index: &Index) -> String {
    let part = |part: &IndexPart| match (&part.column, part.prefix) {
        (Some(column), Some(prefix)) => format!("{}({prefix})", quoted(column)),
        (Some(column), None) => quoted(column),
        (None, _) => "(0)".into(),
    };
    let unique = if index.is_unique { "UNIQUE " } else { "" };
    let parts = Vec::from_iter(index.parts.iter().map(part)).join(",");
    format!("{unique}KEY {} ({parts})", quoted(&index.name))
}
