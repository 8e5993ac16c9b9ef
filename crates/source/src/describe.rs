//! One table's present definition, in the form that its table map would have.
//!
//! Invariant: for the same table, this and `Table::from_map` give the same Avro schemas, so a
//! copied row has the key bytes of a streamed one. ENUM and SET labels are left out: the catalogue
//! damages some, and `SELECT` gives the label itself.

use mysql_async::Row;
use rowcast_casting::sql::{Definition, Shape};
use rowcast_casting::{Charset, Column, ColumnMeta, Table, TableName};

use crate::client::{field, quoted_table};
use crate::dump::field_list;
use crate::session::LONG_TIMEOUTS;
use crate::{Mysql, SourceError};

#[derive(Clone, Debug, PartialEq)]
pub struct Described {
    /// It has every column. One that the account cannot read may have only its name right, so
    /// call [`Self::require_grants`] with the columns that are used.
    pub table: Table,
    /// One for each column.
    pub definitions: Vec<Definition>,
    /// The unique indexes along which the table can be read in ranges, with the best first.
    pub(crate) paging: Vec<Index>,
    pub(crate) virtual_columns: Vec<usize>,
    ungranted: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Index {
    pub name: String,
    pub parts: Vec<IndexPart>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct IndexPart {
    pub column: usize,
    pub descending: bool,
    pub collation: String,
    /// The type as the catalogue spells it.
    pub declared: String,
}

/// A column, with its row of the catalogue unless the account's grants hide that.
struct Entry {
    column: Column,
    definition: Definition,
    row: Option<Row>,
}

impl Described {
    /// Fails if the account cannot read one of the columns at these indexes.
    pub fn require_grants(&self, used: impl IntoIterator<Item = usize>) -> Result<(), SourceError> {
        let lacking = used.into_iter().filter(|index| self.ungranted.contains(index));
        let names = lacking.filter_map(|index| Some(self.table.columns.get(index)?.name.as_str()));
        match Vec::from_iter(names).as_slice() {
            [] => Ok(()),
            names => Err(SourceError::Denied(format!(
                "the account lacks SELECT on these columns of {}, which rowcast must read: {}",
                self.table.name,
                names.join(", ")
            ))),
        }
    }
}

impl Mysql {
    /// It does not wait for `LOCK TABLES` or for an ALTER that is under way. A view counts as no
    /// table, since it could show what the lists and masks hide.
    pub fn describe(&mut self, name: &TableName) -> Result<Described, SourceError> {
        self.engine_of_base_table(name)?;
        // Unlike the catalogue, this tells a table that is gone from one that is not granted.
        let parts: Vec<Row> = self.query(&format!("SHOW INDEX FROM {}", quoted_table(name)))?;
        let entries = self.entries(name)?;
        let chosen = |is_chosen: fn(&Entry) -> bool| -> Vec<usize> {
            (0..).zip(&entries).filter(|(_, entry)| is_chosen(entry)).map(|(at, _)| at).collect()
        };
        let unique: Vec<(Index, bool)> = parts
            .chunk_by(|a, b| field(a, "Key_name") == field(b, "Key_name"))
            .filter_map(|parts| unique_index(parts, &entries))
            .collect();
        // The catalogue marks as PRI the columns of the index that the server treats as the key.
        let primary = chosen(|entry| entry.field("role") == "PRI");
        let key = unique.iter().find(|(index, _)| {
            index.parts.len() == primary.len()
                && index.parts.iter().all(|part| primary.contains(&part.column))
        });
        // The key's index comes first. A table with no key is never read in ranges.
        let others = unique.iter().filter(|other| key.is_some_and(|key| key != *other));
        let paging = key.into_iter().chain(others).filter(|(_, is_pageable)| *is_pageable);
        let columns = entries.iter().map(|entry| entry.column.clone()).collect();
        let key = key.iter().flat_map(|(index, _)| &index.parts).map(|part| part.column).collect();
        let described = Described {
            table: Table::new(name.clone(), columns, key),
            definitions: entries.iter().map(|entry| entry.definition.clone()).collect(),
            paging: paging.map(|(index, _)| index.clone()).collect(),
            virtual_columns: chosen(|entry| entry.field("extra").contains("VIRTUAL GENERATED")),
            ungranted: chosen(|entry| !entry.is_granted()),
        };
        if described.ungranted.len() == entries.len() {
            return Err(SourceError::Denied(format!("the account lacks SELECT on {name}")));
        }
        // The server lists the key first. With a column of it hidden, the marks above are wrong.
        let first = unique.iter().take(1).flat_map(|(index, _)| &index.parts);
        described.require_grants(first.map(|part| part.column)).map(|()| described)
    }

    /// It is empty if the account can see nothing of this name.
    pub(crate) fn engine_of_base_table(&mut self, name: &TableName) -> Result<String, SourceError> {
        let mut found: Vec<(String, Option<String>)> = self.query_with(
            "SELECT table_type, engine FROM information_schema.tables WHERE table_schema = ? AND table_name = ?",
            (&name.database, &name.table),
        )?;
        match found.pop() {
            Some((kind, _)) if kind != "BASE TABLE" => {
                Err(SourceError::NoSuchTable(format!("{name} is a view, and not a table")))
            }
            found => Ok(found.and_then(|(_, engine)| engine).unwrap_or_default()),
        }
    }

    fn entries(&mut self, name: &TableName) -> Result<Vec<Entry>, SourceError> {
        let rows: Vec<Row> = self.query_with(
            "SELECT column_name AS name, data_type AS type, column_type AS declared, is_nullable AS nullable, \
             character_set_name AS charset, collation_name AS collation, column_key AS role, \
             extra AS extra, privileges AS granted, \
             CAST(character_octet_length AS CHAR) AS bytes, CAST(numeric_scale AS CHAR) AS scale, \
             CAST(COALESCE(numeric_precision, datetime_precision) AS CHAR) AS digits \
             FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position",
            (&name.database, &name.table),
        )?;
        let listed = rows.into_iter().map(Entry::listed).collect::<Result<Vec<_>, _>>()?;
        if self.count_columns(name)? == Some(listed.len()) {
            return Ok(listed);
        }
        // This connection idles while another logs in.
        self.execute(&format!("SET SESSION {LONG_TIMEOUTS}"))?;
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

    /// `None` if the account has grants only on single columns. `SELECT *` would not tell: it
    /// succeeds with no grant on an invisible column.
    fn count_columns(&mut self, name: &TableName) -> Result<Option<usize>, SourceError> {
        match self
            .query_one::<(Vec<u8>, Vec<u8>)>(&format!("SHOW CREATE TABLE {}", quoted_table(name)))
        {
            Ok((_, text)) => {
                let lines = text.split(|&byte| byte == b'\n');
                Ok(Some(lines.filter(|line| line.starts_with(b"  `")).count()))
            }
            Err(SourceError::Denied(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The server's guess at the table's rows, which can be far off.
    pub fn estimate_rows(&mut self, name: &TableName) -> Result<u64, SourceError> {
        let rows: Vec<Option<u64>> = self.query_with(
            "SELECT table_rows FROM information_schema.tables WHERE table_schema = ? AND table_name = ?",
            (&name.database, &name.table),
        )?;
        Ok(rows.into_iter().flatten().sum())
    }
}

impl Entry {
    fn listed(row: Row) -> Result<Self, SourceError> {
        let column = column(&row)?;
        let not_null = if column.nullable { "" } else { " not null" };
        let definition = Definition::parse(&(field(&row, "declared") + not_null));
        Ok(Self { column, definition, row: Some(row) })
    }

    fn hidden(name: String) -> Self {
        let column = Column::new(name, ColumnMeta::Blob { length_bytes: 4 }, Charset::binary());
        Self { definition: Definition::of(&column), column, row: None }
    }

    fn field(&self, name: &str) -> String {
        self.row.as_ref().map(|row| field(row, name)).unwrap_or_default()
    }

    fn is_granted(&self) -> bool {
        self.field("granted").split(',').any(|privilege| privilege == "select")
    }
}

/// The index, if it is unique over NOT NULL columns, and whether a range of it can be scanned.
fn unique_index(parts: &[Row], entries: &[Entry]) -> Option<(Index, bool)> {
    let mut index = Index { name: field(parts.first()?, "Key_name"), parts: Vec::new() };
    let mut pageable = true;
    for part in parts {
        let name = field(part, "Column_name");
        let (column, entry) = (0..).zip(entries).find(|(_, entry)| entry.column.name == name)?;
        if field(part, "Non_unique") != "0" || field(part, "Null") == "YES" {
            return None;
        }
        let comparable = match entry.field("type").as_str() {
            // The server compares a SET with a number as a double, and by no range.
            "set" | "point" | "geometry" => false,
            "enum" => matches!(entry.definition.shape(), Shape::Enum(_)),
            _ => true,
        };
        pageable &= comparable
            && entry.is_granted()
            && field(part, "Sub_part").is_empty()
            && field(part, "Index_type") == "BTREE"
            && field(part, "Visible") != "NO";
        index.parts.push(IndexPart {
            column,
            descending: field(part, "Collation") == "D",
            collation: entry.field("collation"),
            declared: entry.field("declared"),
        });
    }
    Some((index, pageable))
}

fn column(row: &Row) -> Result<Column, SourceError> {
    use ColumnMeta::*;
    let (name, data_type) = (field(row, "name"), field(row, "type"));
    let digits = field(row, "digits").parse().unwrap_or(0);
    let max_bytes = field(row, "bytes").parse().unwrap_or(u16::MAX);
    let meta = match data_type.as_str() {
        "tinyint" => Integer { bytes: 1 },
        "smallint" => Integer { bytes: 2 },
        "mediumint" => Integer { bytes: 3 },
        "int" => Integer { bytes: 4 },
        "bigint" => Integer { bytes: 8 },
        "year" => Year,
        "float" => Float,
        "double" => Double,
        "decimal" => Decimal { precision: digits, scale: field(row, "scale").parse().unwrap_or(0) },
        "bit" => Bit { bits: digits },
        "date" => Date,
        "time" => Time { digits },
        "datetime" => DateTime { digits },
        "timestamp" => Timestamp { digits },
        "char" | "binary" => Char { max_bytes },
        "varchar" | "varbinary" => VarChar { max_bytes },
        "tinytext" | "tinyblob" => Blob { length_bytes: 1 },
        "text" | "blob" => Blob { length_bytes: 2 },
        "mediumtext" | "mediumblob" => Blob { length_bytes: 3 },
        "longtext" | "longblob" => Blob { length_bytes: 4 },
        "enum" => Enum { bytes: 2 },
        "set" => Set { bytes: 8 },
        "json" => Json { length_bytes: 4 },
        "vector" => Vector { length_bytes: 4 },
        "geometry" | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring"
        | "multipolygon" | "geomcollection" | "geometrycollection" => Geometry { length_bytes: 4 },
        _ => {
            return Err(SourceError::Rejected(format!(
                "column {name} has the unknown type {data_type}"
            )));
        }
    };
    let charset = match field(row, "charset").as_str() {
        "" => Charset::binary(),
        known => Charset::named(known).unwrap_or_else(|| Charset::of_collation(0)),
    };
    let mut column = Column::new(name, meta, charset);
    column.nullable = field(row, "nullable") == "YES";
    column.unsigned = matches!(meta, Integer { .. }) && field(row, "declared").contains("unsigned");
    column.is_point = data_type == "point";
    Ok(column)
}
