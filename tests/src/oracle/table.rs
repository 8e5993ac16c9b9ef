//! A table as the server's catalogue describes it, seen through a connector's settings.

use super::column::Column;
use super::expected;
use crate::connector::Settings;
use crate::datum::{Datum, Multiset, Row};
use crate::sql::{Session, identifier, literal};

/// A table, with the columns and the key that its records must have.
pub struct Table<'a> {
    quoted_name: String,
    /// The columns that the connector publishes.
    pub columns: Vec<Column<'a>>,
    /// The key's fields in sorted order, including those that the connector leaves out of the
    /// value.
    pub key_fields: Vec<String>,
}

impl<'a> Table<'a> {
    pub fn describe(
        session: &mut Session,
        database: &str,
        name: &str,
        settings: &'a Settings,
    ) -> Self {
        let described = session.rows(&format!(
            "SELECT column_name, data_type, column_type, IFNULL(numeric_precision, 0), column_key
             FROM information_schema.columns WHERE table_schema = {} AND table_name = {}
             ORDER BY ordinal_position",
            literal(database),
            literal(name)
        ));
        let (mut columns, mut key_fields) = (Vec::new(), Vec::new());
        for row in described {
            let [column, data_type, full_type, bits, key] = row.try_into().unwrap();
            let column = Column {
                field: field_name(&column, settings),
                path: format!("{database}.{name}.{column}"),
                name: column,
                data_type,
                full_type,
                bits: bits.parse().unwrap(),
                settings,
            };
            if key == "PRI" {
                key_fields.push(column.field.clone());
            }
            if column.is_in("column.include.list") != Some(false)
                && column.is_in("column.exclude.list") != Some(true)
            {
                columns.push(column);
            }
        }
        key_fields.sort();
        let quoted_name = format!("{}.{}", identifier(database), identifier(name));
        Self { quoted_name, columns, key_fields }
    }

    pub fn select(&self, session: &mut Session) -> Multiset {
        let expressions: Vec<_> = self.columns.iter().map(expected::expression).collect();
        let converters: Vec<_> = self.columns.iter().map(expected::converter).collect();
        let mut rows = Multiset::new();
        for row in session.raw_rows(&format!(
            "SELECT {} FROM {}",
            expressions.join(", "),
            self.quoted_name
        )) {
            let cells = row.into_iter().zip(&converters);
            let cells = cells.map(|(cell, convert)| cell.map_or(Datum::Null, convert));
            *rows.entry(cells.collect()).or_default() += 1;
        }
        rows
    }

    /// An image of any age, as a reader with today's columns sees it.
    pub fn project(&self, image: &Row) -> Vec<Datum> {
        let cell = |column: &Column<'_>| match image.get(&column.field) {
            Some(datum) => expected::as_number_of(column, datum).unwrap_or_else(|| datum.clone()),
            None => Datum::Null,
        };
        self.columns.iter().map(cell).collect()
    }

    /// Whether the key's fields have the names of today's key columns.
    pub fn names_key(&self, key: &Row) -> bool {
        let mut names = key.names();
        names.sort();
        names == self.key_fields
    }

    /// Whether the key has the values of today's key columns, under whatever names. A key keeps its
    /// schema when its columns are renamed.
    pub fn holds_key(&self, image: &Row, key: &Row) -> bool {
        let mut in_image = Vec::from_iter(self.key_fields.iter().map(|field| image.get(field)));
        let mut in_key = Vec::from_iter(key.0.iter().map(|(_, value)| Some(value)));
        in_image.sort();
        in_key.sort();
        in_image == in_key
    }
}

fn field_name(column: &str, settings: &Settings) -> String {
    let unicode =
        settings.get("field.name.adjustment.mode").is_some_and(|mode| mode == "avro_unicode");
    let mut field = String::new();
    for (index, unit) in column.encode_utf16().enumerate() {
        let character = char::from_u32(unit.into()).unwrap_or('?');
        match (character, unicode) {
            ('0'..='9', false) if index == 0 => field.extend(['_', character]),
            ('0'..='9', _) if index > 0 => field.push(character),
            ('a'..='z' | 'A'..='Z', _) => field.push(character),
            (_, false) => field.push('_'),
            (_, true) => field += &format!("_u{unit:04x}"),
        }
    }
    field
}
