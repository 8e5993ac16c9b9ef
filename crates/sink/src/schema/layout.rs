//! Which columns a table's records carry, under what names and in what form.

use foldhash::HashMap;
use rowcast_casting::{Column, ColumnMeta, Fault, StreamError, Table, TableName};
use serde_json::Value as Json;

use super::envelope;
use super::types::{self, InvalidDates, Modes};
use crate::record::Form;
use crate::{Adjustment, SinkError, UnfitKind};

/// The settings that apply to every table's records.
#[derive(Clone, Debug)]
pub struct Format {
    pub topic_prefix: String,
    pub topic_names: Adjustment,
    pub schema_names: Adjustment,
    pub field_names: Adjustment,
    pub modes: Modes,
    pub tombstones: bool,
}

/// The settings that apply to one column.
#[derive(Clone, Copy, Debug)]
pub struct ColumnRule {
    /// An excluded column of the key stays in the key.
    pub included: bool,
    pub as_bytes: bool,
    pub as_string: bool,
    pub invalid_dates: InvalidDates,
    pub accepts_new_meaning: bool,
}

#[derive(Clone, Debug)]
pub struct Layout {
    pub table: TableName,
    pub topic: String,
    pub(crate) namespace: String,
    pub(crate) key: Vec<Field>,
    pub(crate) value: Vec<Field>,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    /// Of the column in its table.
    pub index: usize,
    pub column: Column,
    pub form: Form,
    /// The type of its values, with no union around it.
    pub avro: Json,
    pub nullable: bool,
    pub nulls_invalid_dates: bool,
    pub accepts_new_meaning: bool,
}

impl Format {
    pub fn topic(&self, table: &TableName) -> String {
        self.topic_names.topic(&self.topic_prefix, table)
    }
}

impl Layout {
    pub fn new(
        table: &Table,
        format: &Format,
        rule: impl Fn(&Column) -> ColumnRule,
    ) -> Result<Self, SinkError> {
        let ruled: Vec<_> = table
            .columns
            .iter()
            .enumerate()
            .map(|(at, column)| (at, column, rule(column)))
            .collect();
        let fields = |chosen: Vec<&(usize, &Column, ColumnRule)>, in_key| {
            let fields = chosen.into_iter().map(|&(index, column, rule)| {
                Field::new(index, column, rule, format, in_key).ok_or_else(|| {
                    let error = StreamError::from(Fault::ImpossibleValue("type"));
                    error.in_table(&table.name).in_column(&column.name)
                })
            });
            let fields = fields.collect::<Result<Vec<_>, _>>()?;
            check_distinct(&table.name, &fields).map(|()| fields)
        };
        let topic = format.topic(&table.name);
        Ok(Self {
            table: table.name.clone(),
            namespace: format.schema_names.namespace(&topic),
            topic,
            key: fields(table.key.iter().filter_map(|&index| ruled.get(index)).collect(), true)?,
            value: fields(ruled.iter().filter(|(.., rule)| rule.included).collect(), false)?,
        })
    }

    /// The index of each column that the records carry, with its spelling.
    pub fn columns(&self) -> impl Iterator<Item = (usize, String)> {
        self.key.iter().chain(&self.value).map(|field| (field.index, field.spelling()))
    }

    pub fn key_schema(&self) -> Option<Json> {
        self.is_keyed().then(|| envelope::key(&self.namespace, &self.key))
    }

    pub fn value_schema(&self) -> Json {
        envelope::envelope(&self.namespace, &self.value)
    }

    pub fn is_keyed(&self) -> bool {
        !self.key.is_empty()
    }
}

impl Field {
    fn new(
        index: usize,
        column: &Column,
        rule: ColumnRule,
        format: &Format,
        in_key: bool,
    ) -> Option<Self> {
        use ColumnMeta::*;
        let mut column = column.clone();
        match column.meta {
            Char { .. } | VarChar { .. } | Blob { .. } if column.charset.is_binary() => {
                column.interpreted = rule.as_string;
            }
            Char { .. } | VarChar { .. } | Blob { .. } | Enum { .. } | Set { .. } => {
                column.interpreted = !rule.as_bytes;
            }
            _ => {}
        }
        let (form, avro) = types::of(&column, &format.modes, rule.invalid_dates, in_key)?;
        // Two keys that both became null would be one key.
        let nulls_invalid_dates =
            rule.invalid_dates == InvalidDates::Null && types::is_date(&column) && !in_key;
        Some(Self {
            name: format.field_names.name(&column.name),
            index,
            nullable: column.nullable || nulls_invalid_dates,
            column,
            form,
            avro,
            nulls_invalid_dates,
            accepts_new_meaning: rule.accepts_new_meaning,
        })
    }

    /// What sets the field apart from its column, where no reader could undo that: another name,
    /// or one of several ways to put a value into a string. It is stored, so its words are fixed.
    fn spelling(&self) -> String {
        let text = match (self.form, self.column.meta) {
            (Form::Text, ColumnMeta::Decimal { scale, .. }) => format!("decimal({scale})"),
            (Form::Bytes, _) if !self.column.charset.is_binary() => "raw".into(),
            (Form::Zoned { digits }, _) => format!("zoned({digits})"),
            (Form::MysqlText { digits }, _) => format!("mysql({digits})"),
            (Form::Iso, _) => "iso".into(),
            (Form::Base64, _) => "base64".into(),
            (Form::Base64UrlSafe, _) => "base64-url-safe".into(),
            (Form::Hex, _) => "hex".into(),
            _ => String::new(),
        };
        if self.name == self.column.name { text } else { format!("{}:{text}", self.name) }
    }
}

fn check_distinct(table: &TableName, fields: &[Field]) -> Result<(), SinkError> {
    let mut columns = HashMap::default();
    for Field { name, column, .. } in fields {
        if let Some(other) = columns.insert(name, &column.name) {
            let cause = format!("the columns {other} and {} both become {name}", column.name);
            return Err(UnfitKind::NameCollision.at(table, Some(&column.name), cause));
        }
    }
    Ok(())
}
