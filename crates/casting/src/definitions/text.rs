//! A definition as the text of a `CREATE TABLE`. Programs store that text, so it must always read back.

use std::fmt;
use std::str::FromStr;

use rowcast_decoder::Flavor;

use super::indexes::Index;
use super::table_definition::{ColumnDefinition, TableDefinition};
use crate::Statement;
use crate::sql::{Generation, IndexPart, Literals, Mode, SchemaChange, Shape, TableSource, quoted};

/// The text is no `CREATE TABLE` that lists its columns, or it has a clause that is not understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a table's definition as SHOW CREATE TABLE prints it")]
#[non_exhaustive]
pub struct InvalidDefinition;

impl FromStr for TableDefinition {
    type Err = InvalidDefinition;

    fn from_str(text: &str) -> Result<Self, InvalidDefinition> {
        Self::parse_as(text, Flavor::Mysql)
    }
}

impl TableDefinition {
    /// Reads the answer to `SHOW CREATE TABLE` from any kind of server. [`parse`](str::parse) reads
    /// MySQL's answer, and what a definition from any server prints.
    pub fn parse_as(text: &str, flavor: Flavor) -> Result<Self, InvalidDefinition> {
        let literals = Literals { are_printed: true, ..Literals::default() };
        let statement =
            Statement::parse(text, "", Mode { literals, flavor, ..Mode::default() }, false);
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
        if self.is_system_versioned {
            out.write_str(" WITH SYSTEM VERSIONING")?;
        }
        self.charset.iter().try_for_each(|charset| write!(out, " CHARSET {}", charset.name()))
    }
}

fn column(column: &ColumnDefinition) -> String {
    let kind = match (&column.shape, &column.labels) {
        (Shape::Enum(_), None) => "enum".into(),
        (Shape::Set(_), None) => "set".into(),
        (Shape::Geometry, None) if column.is_point => "point".into(),
        (Shape::Bytes(_), None) if column.is_tiny_blob => "tinyblob".into(),
        (shape @ (Shape::Char(_) | Shape::Text(_)), None) => {
            let shape = if column.is_tiny_blob { "tinytext".into() } else { shape.to_string() };
            format!("{shape} CHARSET {}", column.charset.map_or("unknown", |it| it.name()))
        }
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
    let generated = match column.generation {
        Some(Generation::Virtual) => " AS (0)",
        Some(Generation::Stored) => " AS (0) STORED",
        None => "",
    };
    let not_null = if column.is_nullable { "" } else { " NOT NULL" };
    let name = quoted(&column.name);
    let check =
        if column.is_json_text { format!(" CHECK (json_valid({name}))") } else { String::new() };
    format!("{name} {kind}{generated}{not_null}{check}")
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
