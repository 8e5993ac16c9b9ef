//! Describes one table's present definition, in the form that its table map would have.
//!
//! Invariant: for the same table, this and `Table::from_map` give the same Avro schemas, so a row
//! has the same key bytes in a snapshot as in the stream. ENUM and SET labels are left out: the
//! catalogue damages some labels, and `SELECT` gives each value's label anyway.

use mysql_common::row::Row;
use rowcast_casting::sql::Shape;
use rowcast_casting::{Table, TableName};
use rowcast_engine::mysql::{Index, IndexPart, SourceError, TableDescription, quoted_table};

use super::columns::Entry;
use crate::client::{Mysql, field};

/// An index that is unique over NOT NULL columns.
#[derive(PartialEq)]
struct UniqueIndex {
    index: Index,
    /// Whether the server can scan a range of the index, as a chunk needs.
    allows_ranges: bool,
    /// Whether it is on the columns' whole values, and not on a prefix or a hash of them.
    is_whole: bool,
}

impl Mysql {
    /// The table's present definition. This does not wait for `LOCK TABLES` or for a running ALTER.
    /// A view counts as no table, since it could show what the column lists and masks hide.
    pub fn describe(&mut self, name: &TableName) -> Result<TableDescription, SourceError> {
        self.engine_of_base_table(name)?;
        let statement = self.create_statement(name)?;
        self.describe_base_table(name, statement.as_deref())
    }

    /// `statement` is the table's [`create_statement`](Self::create_statement).
    pub(super) fn describe_base_table(
        &mut self,
        name: &TableName,
        statement: Option<&[u8]>,
    ) -> Result<TableDescription, SourceError> {
        // Unlike `information_schema`, this tells a table that is gone from one that is not
        // granted.
        let parts: Vec<Row> = self.query(&format!("SHOW INDEX FROM {}", quoted_table(name)))?;
        let entries = self.column_entries(name, statement)?;
        let positions = |is_chosen: fn(&Entry) -> bool| -> Vec<usize> {
            (0..).zip(&entries).filter(|(_, entry)| is_chosen(entry)).map(|(at, _)| at).collect()
        };
        let unique: Vec<UniqueIndex> = parts
            .chunk_by(|a, b| field(a, "Key_name") == field(b, "Key_name"))
            .filter_map(|parts| unique_index(parts, &entries))
            .collect();
        // The catalogue marks as PRI the columns of the index that the server treats as the key.
        let primary = positions(|entry| entry.field("role") == "PRI");
        let key = unique.iter().find(|UniqueIndex { index, .. }| {
            index.parts.len() == primary.len()
                && index.parts.iter().all(|part| primary.contains(&part.column))
        });
        // MariaDB marks none if an index that allows nulls stands before it.
        let key = key.or(unique.iter().find(|it| it.is_whole && self.dialect().is_mariadb()));
        // The key's index comes first. A table with no key is never read in ranges.
        let others = unique.iter().filter(|other| key.is_some_and(|key| key != *other));
        let chunk_indexes = key.into_iter().chain(others).filter(|unique| unique.allows_ranges);
        let columns = entries.iter().map(|entry| entry.column.clone()).collect();
        let key =
            key.iter().flat_map(|unique| &unique.index.parts).map(|part| part.column).collect();
        let description = TableDescription {
            table: Table::new(name.clone(), columns, key),
            definitions: entries.iter().map(|entry| entry.definition.clone()).collect(),
            chunk_indexes: chunk_indexes.map(|unique| unique.index.clone()).collect(),
            virtual_columns: positions(|entry| entry.field("extra").contains("VIRTUAL GENERATED")),
            stored_generated_columns: positions(|it| {
                it.field("extra").contains("STORED GENERATED")
            }),
            ungranted_columns: positions(|entry| !entry.is_granted()),
        };
        if description.ungranted_columns.len() == entries.len() {
            return Err(SourceError::Denied(format!("the account lacks SELECT on {name}")));
        }
        // The server lists the key first. If a column of the key is hidden, the PRI marks are
        // incomplete, and the key that was found above is wrong.
        let first = unique.iter().take(1).flat_map(|unique| &unique.index.parts);
        description.require_grants(first.map(|part| part.column)).map(|()| description)
    }
}

/// The index that these rows of `SHOW INDEX` describe, if it is unique over NOT NULL columns.
fn unique_index(parts: &[Row], entries: &[Entry]) -> Option<UniqueIndex> {
    let mut index = Index { name: field(parts.first()?, "Key_name"), parts: Vec::new() };
    let (mut allows_ranges, mut is_whole) = (true, true);
    for part in parts {
        let name = field(part, "Column_name");
        let (column, entry) = (0..).zip(entries).find(|(_, entry)| entry.column.name == name)?;
        if field(part, "Non_unique") != "0" || field(part, "Null") == "YES" {
            return None;
        }
        let comparable = match entry.field("type").as_str() {
            // The server compares a SET with a number as a double, and cannot use a range for it.
            "set" | "point" | "geometry" => false,
            "enum" => matches!(entry.definition.shape(), Shape::Enum(_)),
            _ => true,
        };
        is_whole &= field(part, "Sub_part").is_empty() && field(part, "Index_type") == "BTREE";
        allows_ranges &= comparable
            && is_whole
            && entry.is_granted()
            && field(part, "Visible") != "NO"
            && field(part, "Ignored") != "YES";
        index.parts.push(IndexPart {
            column,
            descending: field(part, "Collation") == "D",
            collation: entry.field("collation"),
            declared: entry.field("declared"),
        });
    }
    Some(UniqueIndex { index, allows_ranges, is_whole })
}
