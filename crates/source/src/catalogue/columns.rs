//! Reads the columns of one table, including those that the account's grants hide.

use std::str::FromStr;

use mysql_common::row::Row;
use rowcast_casting::sql::Definition;
use rowcast_casting::{Charset, Column, ColumnMeta, TableDefinition, TableName};
use rowcast_decoder::Flavor;
use rowcast_engine::mysql::{SourceError, quoted};

use crate::client::{Mysql, field};
use crate::protocol::field_list;
use crate::session::long_timeouts;

/// A column, and its row in `information_schema.columns`.
pub(super) struct Entry {
    pub column: Column,
    pub definition: Definition,
    /// `None` if the account has no grant on the column, so that the catalogue hides it.
    row: Option<Row>,
}

impl Mysql {
    /// All of the table's columns, in order. `statement` is its [`create_statement`](Self::create_statement),
    /// which counts them. `SELECT *` could not, since it leaves out the invisible ones.
    pub(super) fn column_entries(
        &mut self,
        name: &TableName,
        statement: Option<&[u8]>,
    ) -> Result<Vec<Entry>, SourceError> {
        let rows: Vec<Row> = self.query_with(
            "SELECT column_name AS name, data_type AS type, column_type AS declared, is_nullable AS nullable, \
             character_set_name AS charset, collation_name AS collation, column_key AS role, \
             extra AS extra, privileges AS granted, \
             CAST(character_octet_length AS CHAR) AS bytes, CAST(numeric_scale AS CHAR) AS scale, \
             CAST(COALESCE(numeric_precision, datetime_precision) AS CHAR) AS digits \
             FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position",
            (&name.database, &name.table),
        )?;
        let flavor = self.dialect().flavor();
        // Only the statement shows which of MariaDB's LONGTEXT columns are JSON.
        let text = statement.filter(|_| self.dialect().is_mariadb()).map(String::from_utf8_lossy);
        let definition = text.and_then(|text| TableDefinition::parse_as(&text, flavor).ok());
        let entry = |row| Entry::listed(row, flavor, definition.as_ref());
        let listed = rows.into_iter().map(entry).collect::<Result<Vec<_>, _>>()?;
        let lines = statement.map(|text| text.split(|&byte| byte == b'\n'));
        if lines.is_some_and(|it| it.filter(|it| it.starts_with(b"  `")).count() == listed.len()) {
            return Ok(listed);
        }
        // The catalogue hides some columns. This connection idles while another asks for their
        // names.
        self.execute(&format!("SET SESSION {}", long_timeouts(self.dialect())))?;
        let names = field_list::column_names(self.endpoint(), name)?;
        let mut listed = listed.into_iter().peekable();
        let entry = |name: String| {
            listed.next_if(|entry| entry.column.name == name).unwrap_or_else(|| Entry::hidden(name))
        };
        let entries = names.into_iter().map(entry).collect();
        match listed.next() {
            None => Ok(entries),
            Some(_) => {
                Err(SourceError::Unavailable(format!("{name} changed while it was described")))
            }
        }
    }
}

impl Entry {
    fn listed(
        row: Row,
        flavor: Flavor,
        table: Option<&TableDefinition>,
    ) -> Result<Self, SourceError> {
        let mut column = column(&row)?;
        column.flavor = flavor;
        table.into_iter().for_each(|table| table.mark_if_json(&mut column));
        let not_null = if column.nullable { "" } else { " not null" };
        let definition = match column.meta {
            ColumnMeta::Json { .. } => Definition::of(&column),
            _ => Definition::parse(&(field(&row, "declared") + not_null)),
        };
        Ok(Self { column, definition, row: Some(row) })
    }

    /// A placeholder for a column of which only the name is known.
    fn hidden(name: String) -> Self {
        let column = Column::new(name, ColumnMeta::Blob { length_bytes: 4 }, Charset::binary());
        Self { definition: Definition::of(&column), column, row: None }
    }

    /// A field of the catalogue's row. It is empty for a hidden column.
    pub fn field(&self, name: &str) -> String {
        self.row.as_ref().map(|row| field(row, name)).unwrap_or_default()
    }

    /// The column as `CREATE TABLE` lists it. A hidden column gets a type that no server has.
    pub fn as_sql(&self) -> String {
        let name = quoted(&self.column.name);
        match self.row.as_ref().map(|row| field(row, "declared")) {
            None => format!("{name} unknown"),
            Some(declared) => {
                let not_null = if self.column.nullable { "" } else { " NOT NULL" };
                format!("{name} {declared} CHARSET {}{not_null}", self.column.charset.name())
            }
        }
    }

    pub fn is_granted(&self) -> bool {
        self.field("granted").split(',').any(|privilege| privilege == "select")
    }
}

/// The column that a row of the catalogue describes, with the metadata that a table map would give.
fn column(row: &Row) -> Result<Column, SourceError> {
    let (name, data_type) = (field(row, "name"), field(row, "type"));
    let meta = match data_type.as_str() {
        "tinyint" => ColumnMeta::Integer { bytes: 1 },
        "smallint" => ColumnMeta::Integer { bytes: 2 },
        "mediumint" => ColumnMeta::Integer { bytes: 3 },
        "int" => ColumnMeta::Integer { bytes: 4 },
        "bigint" => ColumnMeta::Integer { bytes: 8 },
        "year" if field(row, "declared") == "year(2)" => {
            return Err(SourceError::Rejected(format!(
                "column {name} is a YEAR(2), of which SELECT gives only two digits. Fix: make it a YEAR"
            )));
        }
        "year" => ColumnMeta::Year,
        "float" => ColumnMeta::Float,
        "double" => ColumnMeta::Double,
        "decimal" => {
            ColumnMeta::Decimal { precision: number(row, "digits")?, scale: number(row, "scale")? }
        }
        "bit" => ColumnMeta::Bit { bits: number(row, "digits")? },
        "date" => ColumnMeta::Date,
        "time" => ColumnMeta::Time { digits: number(row, "digits")? },
        "datetime" => ColumnMeta::DateTime { digits: number(row, "digits")? },
        "timestamp" => ColumnMeta::Timestamp { digits: number(row, "digits")? },
        "char" | "binary" => ColumnMeta::Char { max_bytes: number(row, "bytes")? },
        "varchar" | "varbinary" => ColumnMeta::VarChar { max_bytes: number(row, "bytes")? },
        "tinytext" | "tinyblob" => ColumnMeta::Blob { length_bytes: 1 },
        "text" | "blob" => ColumnMeta::Blob { length_bytes: 2 },
        "mediumtext" | "mediumblob" => ColumnMeta::Blob { length_bytes: 3 },
        "longtext" | "longblob" => ColumnMeta::Blob { length_bytes: 4 },
        "enum" => ColumnMeta::Enum { bytes: 2 },
        "set" => ColumnMeta::Set { bytes: 8 },
        "json" => ColumnMeta::Json { length_bytes: 4 },
        "uuid" => ColumnMeta::Uuid,
        "inet4" => ColumnMeta::Inet4,
        "inet6" => ColumnMeta::Inet6,
        "vector" => ColumnMeta::Vector { length_bytes: 4 },
        "geometry" | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring"
        | "multipolygon" | "geomcollection" | "geometrycollection" => {
            ColumnMeta::Geometry { length_bytes: 4 }
        }
        _ => {
            return Err(SourceError::Rejected(format!(
                "column {name} has the unknown type {data_type}"
            )));
        }
    };
    let charset = match field(row, "charset").as_str() {
        "" => Charset::binary(),
        // No collation has the id 0, so an unknown name gives the charset that converts nothing.
        name => Charset::named(name).unwrap_or_else(|| Charset::of_collation(0)),
    };
    let mut column = Column::new(name, meta, charset);
    column.nullable = field(row, "nullable") == "YES";
    column.unsigned =
        matches!(meta, ColumnMeta::Integer { .. }) && field(row, "declared").contains("unsigned");
    column.is_point = data_type == "point";
    Ok(column)
}

/// A numeric field that the catalogue always has for the column's type.
fn number<T: FromStr>(row: &Row, name: &str) -> Result<T, SourceError> {
    field(row, name).parse().map_err(|_| SourceError::unexpected_reply())
}
