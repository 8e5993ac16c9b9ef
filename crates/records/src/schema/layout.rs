//! Decides which columns a table's records carry, under what names and in what form.

use std::sync::Arc;

use foldhash::HashMap;
use rowcast_casting::sql::{Definition, Shape};
use rowcast_casting::{Column, ColumnMeta, Fault, Row, StreamError, Table, TableName, Value};

use super::column_rule::{ColumnRule, TableRule};
use super::declared::DeclaredType;
use super::history::{FieldHistory, KeyField, is_same};
use super::{default_value, kept_type, types};
use crate::error::{Detail, RecordError, UnfitKind};
use crate::format::modes::InvalidDates;
use crate::format::{Converter, Format, Subjects};
use crate::template::avro::with_only;
use crate::template::field::Field;
use crate::topic::TopicVersion;
use crate::value::form::Form;
use crate::value::mask::Redaction;

/// The fields of a table's keys and values, before any transform.
#[derive(Clone, Debug)]
pub struct Layout {
    pub table: TableName,
    /// The table's topic before any transform.
    pub(crate) topic: String,
    pub(crate) topic_version: TopicVersion,
    /// The namespace of the key's and the value's schemas.
    pub(crate) namespace: String,
    pub(crate) key: Vec<Arc<Field>>,
    pub(crate) value: Vec<Arc<Field>>,
    /// The table's own key, which may differ from the records' key.
    pub(crate) primary: Vec<Arc<Field>>,
    /// Whether any column is excluded, masked or truncated.
    pub(crate) hides_values: bool,
    /// The history that the fields follow on from.
    pub(crate) earlier: FieldHistory,
}

impl Layout {
    /// Fails if two columns would get the same name, or if a mask would not hide its column.
    pub fn new(table: &Table, format: &Format, rule: &TableRule<'_>) -> Result<Self, RecordError> {
        let name = Arc::new(table.name.clone());
        let fields = |indexes: &[usize], in_key| {
            let fields = indexes.iter().map(|&index| {
                let (Some(column), Some(column_rule)) =
                    (table.columns.get(index), rule.columns.get(index))
                else {
                    return Err(RecordError::Internal("a table's rule does not match its columns"));
                };
                let known_as = known_as(table, index, column, rule, column_rule, in_key);
                let column = FieldColumn { table: &name, index, column, known_as, in_key };
                Field::new(column, rule, column_rule, format).map(Arc::new)
            });
            let fields = fields.collect::<Result<Vec<_>, _>>()?;
            check_distinct(&fields).map(|()| fields)
        };
        let included = (0..).zip(&rule.columns).filter(|(_, column_rule)| column_rule.included);
        let key = fields(&rule.key, true)?;
        let masked =
            key.iter().find(|it| rule.columns.get(it.index).is_some_and(|it| it.mask.is_some()));
        if let Some(field) = masked {
            return Err(UnfitKind::MaskIneffective
                .in_field(field, "it is masked, and the key would show it"));
        }
        Ok(Self {
            value: fields(&Vec::from_iter(included.map(|(index, _)| index)), false)?,
            primary: if rule.key == table.key { key.clone() } else { fields(&table.key, true)? },
            key,
            hides_values: rule
                .columns
                .iter()
                .any(|it| !it.included || it.mask.is_some() || it.truncation.is_some()),
            earlier: rule.history.clone(),
            ..Self::without_columns(&table.name, format)
        })
    }

    pub(crate) fn without_columns(table: &TableName, format: &Format) -> Self {
        let (topic, (key, value, primary, earlier)) =
            (format.first_topic(table), Default::default());
        let namespace = format.schema_names.namespace(&topic, format.modes.is_debezium);
        Self {
            table: table.clone(),
            topic,
            topic_version: TopicVersion::default(),
            namespace,
            key,
            value,
            primary,
            hides_values: false,
            earlier,
        }
    }

    /// These fields on a later topic of the table. The schemas keep their names, so that consumers can
    /// keep their classes, unless a subject is named after its schema alone.
    #[must_use]
    pub fn on_topic(mut self, version: TopicVersion, format: &Format) -> Self {
        let names_subject =
            |it: &&Converter| matches!(it, Converter::Avro(it) if it.subjects == Subjects::Record);
        if [&format.key, &format.value].iter().any(names_subject) {
            self.namespace = version.append_to(self.namespace);
        }
        Self { topic_version: version, ..self }
    }

    /// The key's columns with their types, for people.
    pub fn describe_key(&self) -> String {
        let part = |it: &Arc<Field>| {
            format!("{} {}", it.known_as.name, Definition::of(&it.known_as).shape())
        };
        match self.key.as_slice() {
            [] => "no key".into(),
            key => format!("({})", Vec::from_iter(key.iter().map(part)).join(", ")),
        }
    }

    /// The indexes of the columns of the table's own key, or else of the records' key.
    pub fn key_columns(&self) -> Vec<usize> {
        let key = if self.primary.is_empty() { &self.key } else { &self.primary };
        key.iter().map(|field| field.index).collect()
    }

    /// Whether one row can outgrow Kafka's default limit on a record.
    pub fn can_be_large(&self) -> bool {
        /// An update holds its row twice, and a converter can double each byte again.
        const LARGE_ROW_BYTES: u64 = 250_000;
        let most_bytes = |field: &Arc<Field>| match field.column.meta {
            _ if field.redaction.is_some() => 0,
            ColumnMeta::Blob { length_bytes } => 1u64 << (8 * u32::from(length_bytes.min(4))),
            ColumnMeta::Json { .. } | ColumnMeta::Geometry { .. } => LARGE_ROW_BYTES,
            _ => 0,
        };
        self.value.iter().map(most_bytes).sum::<u64>() >= LARGE_ROW_BYTES
    }

    /// The column that has the most bytes in any of the rows, and that number.
    pub fn largest_column<R: Row>(&self, rows: [Option<&R>; 2]) -> Option<(&str, usize)> {
        let mut scratch = Vec::new();
        let shown = self.value.iter().filter(|field| field.redaction.is_none());
        let cells = shown.flat_map(|field| rows.into_iter().flatten().map(move |row| (field, row)));
        let sizes = cells.filter_map(|(field, row)| {
            let size = match row.value(field.index, &field.column, &mut scratch).ok()? {
                Value::Text(text) => text.len(),
                Value::Bytes(bytes) | Value::Geometry { wkb: bytes, .. } => bytes.len(),
                _ => return None,
            };
            Some((field.column.name.as_str(), size))
        });
        sizes.max_by_key(|(_, size)| *size)
    }

    /// Whether the records carry the whole value of the column at `index`.
    pub fn shows_column(&self, index: usize) -> bool {
        self.key
            .iter()
            .chain(&self.value)
            .any(|field| field.index == index && field.redaction.is_none())
    }

    /// Whether the records carry the whole value of each column of the table's own key.
    pub fn shows_primary_key(&self) -> bool {
        self.primary.iter().all(|field| self.shows_column(field.index))
    }

    /// The index of each column that the records carry, with a description of its field for the
    /// table's stored state. A column that is in both the key and the value is described as the
    /// value has it.
    pub fn columns(&self) -> impl Iterator<Item = (usize, String)> {
        let is_in_value = |field: &Field| self.value.iter().any(|it| it.index == field.index);
        let key = self.key.iter().filter(move |field| !is_in_value(field));
        key.chain(&self.value).map(|field| (field.index, field.stored_form()))
    }

    /// The history once these fields have been published, with no checksums.
    pub(crate) fn history(&self) -> FieldHistory {
        let mut types = self.earlier.types.clone();
        for Field { known_as, .. } in self.key.iter().chain(&self.value).map(Arc::as_ref) {
            match kept_type::stored(&Definition::of(known_as)) {
                Some(sql) => types.insert(known_as.name.clone(), sql),
                None => types.remove(&known_as.name),
            };
        }
        let key = self.key.iter().map(|field| KeyField {
            column: field.column.name.clone(),
            name: field.known_as.name.clone(),
        });
        FieldHistory { types, key: key.collect(), ..FieldHistory::default() }
    }
}

/// The column at `index` as its readers know it: with the type that its field keeps, and in a key
/// with the name that it had before any rename.
fn known_as(
    table: &Table,
    index: usize,
    column: &Column,
    table_rule: &TableRule<'_>,
    rule: &ColumnRule,
    in_key: bool,
) -> Column {
    let TableRule { key, history, .. } = table_rule;
    // If the key and the value had two columns under one name, a reader would mix them up.
    let is_taken = |name: &str| {
        (0..).zip(table.columns.iter().zip(&table_rule.columns)).any(|(at, (other, rule))| {
            at != index && is_same(&other.name, name) && (rule.included || key.contains(&at))
        })
    };
    let is_key_column = key.contains(&index);
    let key_name = history.key_name(&column.name).filter(|name| is_key_column && !is_taken(name));
    let mut known_as = column.clone();
    known_as.labels = Vec::new();
    if let Some(name) = key_name.filter(|_| in_key) {
        known_as.name = name.into();
    }
    // The new field of a renamed column has the type that the key keeps, so that the two agree.
    let earlier = history.definition(&known_as.name).or_else(|| history.definition(key_name?));
    let allows_decimal =
        if is_key_column { table_rule.accepts_new_key } else { rule.accepts_new_meaning };
    if let Some(earlier) = earlier {
        kept_type::keep(&mut known_as, earlier.shape(), allows_decimal);
    }
    known_as
}

/// The column that a field is made from.
struct FieldColumn<'a> {
    table: &'a Arc<TableName>,
    index: usize,
    column: &'a Column,
    known_as: Column,
    in_key: bool,
}

impl Field {
    fn new(
        FieldColumn { table, index, column, mut known_as, in_key }: FieldColumn<'_>,
        table_rule: &TableRule<'_>,
        rule: &ColumnRule,
        format: &Format,
    ) -> Result<Self, RecordError> {
        use ColumnMeta::*;
        let mut column = column.clone();
        let is_string = match column.meta {
            Char { .. } | VarChar { .. } | Blob { .. } if column.charset.is_binary() => {
                column.interpreted = rule.as_string;
                true
            }
            Char { .. } | VarChar { .. } | Blob { .. } | Enum { .. } | Set { .. } => {
                column.interpreted = !rule.as_bytes;
                true
            }
            // These are published as text, so they can be cut like any other.
            Uuid | Inet4 | Inet6 => true,
            _ => false,
        };
        known_as.interpreted = column.interpreted;
        let listed = table_rule.definitions.and_then(|all| all.get(index)).cloned();
        let labels = match listed.unwrap_or_else(|| Definition::of(&column)).shape() {
            Shape::Enum(labels) | Shape::Set(labels) => labels.clone(),
            _ => Vec::new(),
        };
        let unknown = || {
            StreamError::from(Fault::ImpossibleValue("type"))
                .in_table(table)
                .in_column(&column.name)
        };
        let (form, mut avro) =
            types::of(&known_as, &labels, format, rule, in_key).ok_or_else(unknown)?;
        // A key's parameters can be a part of its bytes, so they describe the column as it was.
        let described = if in_key { &known_as } else { &column };
        let declared = DeclaredType::of(described, labels.len());
        let truncation =
            rule.truncation.filter(|&limit| declared.length.is_none_or(|it| it > limit));
        let (redaction, parameter) = match (&rule.mask, truncation) {
            _ if in_key => (None, None),
            (Some(mask), _) => {
                (Some(Redaction::masked(mask, declared.length)), Some(("masked", "true".into())))
            }
            (None, Some(limit)) => {
                let is_truncated = is_string || matches!(column.meta, Json { .. });
                (
                    is_truncated.then_some(Redaction::Truncated(limit)),
                    Some(("truncateLength", limit.to_string())),
                )
            }
            (None, None) => (None, None),
        };
        match parameter {
            Some((name, value)) => types::add_parameters(&mut avro, [(name.to_owned(), value)]),
            None if (table_rule.shows_type)(&column, &declared.name) => {
                types::add_parameters(&mut avro, declared.parameters(&described.name));
            }
            None => {}
        }
        // In a key, two different invalid dates would both become null, and so become the same key.
        let nulls_invalid_dates =
            rule.invalid_dates == InvalidDates::Null && types::is_date(&column) && !in_key;
        // A default is the value of the rows that were there before the column, so hiding covers it.
        let default = table_rule.defaults.get(index).copied().flatten();
        let default = default.filter(|_| format.modes.is_debezium && redaction.is_none());
        let field = Self {
            name: format.field_names.name(&known_as.name),
            table: table.clone(),
            index,
            nullable: column.nullable
                || nulls_invalid_dates
                || matches!(form, Form::Geometry | Form::ExtendedGeometry)
                    && format.modes.is_debezium,
            default: default.and_then(|text| default_value::of(text, &column, form, &avro)),
            column,
            is_in_key: in_key,
            known_as,
            form,
            redaction,
            conversions: Vec::new(),
            avro: Arc::new(with_only(&avro, |_| true)),
            nulls_invalid_dates,
            accepts_new_meaning: rule.accepts_new_meaning,
        };
        if rule.mask.is_some() && !in_key && !(is_string && form == Form::Text) {
            let cause = format!("it is masked, but only text can be, and it is {}", declared.name);
            return Err(UnfitKind::MaskIneffective.in_field(&field, cause).with(Detail::NotText));
        }
        Ok(field)
    }
}

fn check_distinct(fields: &[Arc<Field>]) -> Result<(), RecordError> {
    let mut columns = HashMap::default();
    for field in fields {
        let (name, column) = (&field.name, &field.column.name);
        if let Some(other) = columns.insert(name, column) {
            let cause = format!("the columns {other} and {column} both become {name}");
            return Err(UnfitKind::NameCollision.in_field(field, cause));
        }
    }
    Ok(())
}
