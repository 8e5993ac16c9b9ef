//! One table's present definition, in the form that its table map would have.
//!
//! Invariant: for the same table, this and `Table::from_map` give the same Avro schemas, so a
//! copied row has the key bytes of a streamed one. ENUM and SET labels are left out: the catalogue
//! damages some, and `SELECT` gives the label itself.

use mysql_async::Row;
use rowcast_casting::sql::{Definition, Shape};
use rowcast_casting::{Charset, Column, ColumnMeta, Table, TableName};

use crate::client::{field, quoted_table};
use crate::{Mysql, SourceError};

#[derive(Clone, Debug, PartialEq)]
pub struct Described {
    pub table: Table,
    /// One for each column.
    pub definitions: Vec<Definition>,
    /// A unique index along which the table can be read in ranges.
    pub(crate) paging: Option<Index>,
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

impl Mysql {
    /// The caller's transaction, if it has one, keeps the definition from changing. A view counts
    /// as no table, since it could show what the lists and masks hide.
    pub fn describe(&mut self, name: &TableName) -> Result<Described, SourceError> {
        self.refuse_view(name)?;
        // This takes the metadata lock, and fails if grants would hide a column from the catalogue.
        self.execute(&format!("SELECT * FROM {} LIMIT 0", quoted_table(name)))?;
        self.refuse_view(name)?;
        let listed: Vec<Row> = self.query_with(
            "SELECT column_name AS name, data_type AS type, column_type AS declared, is_nullable AS nullable, \
             character_set_name AS charset, collation_name AS collation, column_key AS role, \
             CAST(character_octet_length AS CHAR) AS bytes, CAST(numeric_scale AS CHAR) AS scale, \
             CAST(COALESCE(numeric_precision, datetime_precision) AS CHAR) AS digits \
             FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position",
            (&name.database, &name.table),
        )?;
        let columns = listed.iter().map(column).collect::<Result<Vec<_>, _>>()?;
        if columns.is_empty() {
            return Err(SourceError::NoSuchTable(format!("table {name} does not exist")));
        }
        let definitions = listed.iter().zip(&columns).map(|(row, column)| {
            let not_null = if column.nullable { "" } else { " not null" };
            Definition::parse(&(field(row, "declared") + not_null))
        });
        let definitions: Vec<_> = definitions.collect();

        let parts: Vec<Row> = self.query(&format!("SHOW INDEX FROM {}", quoted_table(name)))?;
        let unique: Vec<(Index, bool)> = parts
            .chunk_by(|a, b| field(a, "Key_name") == field(b, "Key_name"))
            .filter_map(|parts| unique_index(parts, &listed, &definitions))
            .collect();
        // The catalogue marks as PRI the columns of the index that the server treats as the key.
        let primary: Vec<usize> = (0..)
            .zip(&listed)
            .filter(|(_, row)| field(row, "role") == "PRI")
            .map(|(at, _)| at)
            .collect();
        let key = unique.iter().find(|(index, _)| {
            index.parts.len() == primary.len()
                && index.parts.iter().all(|part| primary.contains(&part.column))
        });
        let paging =
            key.and_then(|key| [key].into_iter().chain(&unique).find(|(_, pageable)| *pageable));
        let key = key.iter().flat_map(|(index, _)| &index.parts).map(|part| part.column).collect();
        Ok(Described {
            table: Table::new(name.clone(), columns, key),
            definitions,
            paging: paging.map(|(index, _)| index.clone()),
        })
    }

    fn refuse_view(&mut self, name: &TableName) -> Result<(), SourceError> {
        let types: Vec<String> = self.query_with(
            "SELECT table_type FROM information_schema.tables WHERE table_schema = ? AND table_name = ?",
            (&name.database, &name.table),
        )?;
        match types.iter().all(|it| it == "BASE TABLE") {
            true => Ok(()),
            false => Err(SourceError::NoSuchTable(format!("{name} is a view, and not a table"))),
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

/// The index, if it is unique over NOT NULL columns, and whether a range of it can be scanned.
fn unique_index(
    parts: &[Row],
    columns: &[Row],
    definitions: &[Definition],
) -> Option<(Index, bool)> {
    let mut index = Index { name: field(parts.first()?, "Key_name"), parts: Vec::new() };
    let mut pageable = true;
    for part in parts {
        let name = field(part, "Column_name");
        let (column, row) =
            columns.iter().enumerate().find(|(_, row)| field(row, "name") == name)?;
        if field(part, "Non_unique") != "0" || field(row, "nullable") == "YES" {
            return None;
        }
        let comparable = match field(row, "type").as_str() {
            // The server compares a SET with a number as a double, and by no range.
            "set" | "point" | "geometry" => false,
            "enum" => matches!(definitions.get(column)?.shape(), Shape::Enum(_)),
            _ => true,
        };
        pageable &= comparable
            && field(part, "Sub_part").is_empty()
            && field(part, "Index_type") == "BTREE"
            && field(part, "Visible") != "NO";
        index.parts.push(IndexPart {
            column,
            descending: field(part, "Collation") == "D",
            collation: field(row, "collation"),
            declared: field(row, "declared"),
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
