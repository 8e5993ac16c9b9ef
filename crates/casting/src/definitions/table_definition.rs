//! One table's definition, and how it completes a table map.

use rowcast_decoder::Flavor;

use super::indexes::Indexes;
use crate::meta::Encoding;
use crate::sql::{Generation, Shape, is_alike};
use crate::{Charset, Column, ColumnMeta, Fault, StreamError, Table};

/// What `binlog_row_metadata=MINIMAL` leaves out of a table's maps: the names of the columns, the
/// labels of each ENUM and SET, and the key. It also has what MySQL 5.7 and MariaDB leave out of the
/// columns' types.
///
/// Parse one from the answer to `SHOW CREATE TABLE`. It prints as SQL that reads back, so it can be
/// stored with a position.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableDefinition {
    pub(super) columns: Vec<ColumnDefinition>,
    pub(super) indexes: Indexes,
    /// The default for new columns, if it is known.
    pub(super) charset: Option<Charset>,
    pub(super) is_system_versioned: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ColumnDefinition {
    pub name: String,
    /// Values are read by the map's own type, as far as the map gives it.
    pub shape: Shape,
    /// That of a string, if it is known.
    pub charset: Option<Charset>,
    pub is_point: bool,
    /// Whether it is a TINYTEXT or a TINYBLOB, which has the shape of a VARCHAR or a VARBINARY.
    pub is_tiny_blob: bool,
    /// Whether it has the check that makes a LONGTEXT MariaDB's JSON.
    pub is_json_text: bool,
    pub is_nullable: bool,
    pub generation: Option<Generation>,
    /// `None` if the column has no labels, or if they are not known.
    pub labels: Option<Labels>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Labels {
    pub charset: Charset,
    /// The stored bytes of each label, or `None` for one that is not proved.
    pub all: Vec<Option<Vec<u8>>>,
}

/// Internal to rowcast: a table map that a definition has completed.
#[doc(hidden)]
pub struct Described {
    pub table: Table,
    /// The labels in whose place `table` has empty ones. No row that uses one may be cast.
    pub unproved: Vec<LabelIndex>,
    /// The positions of the columns that are known to be generated.
    pub generated: Vec<usize>,
}

impl From<Table> for Described {
    fn from(table: Table) -> Self {
        Self { table, unproved: Vec::new(), generated: Vec::new() }
    }
}

/// Internal to rowcast: one label of a table. Both indexes count from 0.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LabelIndex {
    pub column: usize,
    pub label: usize,
}

impl TableDefinition {
    /// Completes a table from [`Table::from_minimal_map`], or one that a handler is asked to describe.
    ///
    /// It fails with [`Fault::DefinitionUnknown`] if the columns' types differ from the
    /// definition's, if the table is system-versioned, or if a label or a charset is not certain. `SHOW CREATE TABLE` prints some characters as
    /// `?`, so no label of its that holds one is certain.
    ///
    /// A table that fits proves nothing, since many an `ALTER TABLE` leaves the types as they were.
    /// The definition must be the one that the table had when the map was logged.
    pub fn describe(&self, unnamed: &Table) -> Result<Table, StreamError> {
        let described = self.describe_columns(unnamed, |_, _| true);
        let unknown = || StreamError::from(Fault::DefinitionUnknown).in_table(&unnamed.name);
        described.filter(|it| it.unproved.is_empty()).map(|it| it.table).ok_or_else(unknown)
    }

    /// Internal to rowcast: like [`describe`](Self::describe), but it needs the labels only of the
    /// columns that are read, and lists those that are not proved.
    #[doc(hidden)]
    pub fn describe_columns(
        &self,
        unnamed: &Table,
        is_read: impl Fn(&Table, usize) -> bool,
    ) -> Option<Described> {
        let (has_names, count) = (unnamed.has_names(), self.columns.len());
        let (columns, hidden) = unnamed.columns.split_at_checked(count)?;
        if self.is_system_versioned || !self.indexes.may_have_hash_columns(hidden) {
            return None;
        }
        let key =
            if has_names && !unnamed.may_lack_its_key() { unnamed.key.clone() } else { self.key() };
        key.iter().all(|&index| index < count).then_some(())?;
        let mut table = Table::new(unnamed.name.clone(), columns.to_vec(), key);
        for (column, definition) in table.columns.iter_mut().zip(&self.columns) {
            definition.complete(column, unnamed.metadata);
            definition.fits(column).then_some(())?;
            if has_names {
                (column.name == definition.name).then_some(())?;
                continue;
            }
            column.name.clone_from(&definition.name);
            if let Some(Labels { charset, all }) = &definition.labels {
                column.charset = *charset;
                column.labels = all.iter().map(|it| it.clone().unwrap_or_default()).collect();
            }
        }
        let mut unproved = Vec::new();
        for (column, (mapped, definition)) in table.columns.iter().zip(&self.columns).enumerate() {
            let has_labels =
                matches!(mapped.meta, ColumnMeta::Enum { .. } | ColumnMeta::Set { .. });
            if mapped.encoding == Encoding::Unknown
                && (is_read(&table, column) || unnamed.columns.get(column)?.has_unknown_width())
            {
                return None;
            } else if has_labels && !has_names && is_read(&table, column) {
                let labels = definition.labels.as_ref()?.all.iter().enumerate();
                let unknown = labels.filter(|(_, bytes)| bytes.is_none());
                unproved.extend(unknown.map(|(label, _)| LabelIndex { column, label }));
            }
        }
        let generated = self.columns.iter().enumerate().filter(|(_, it)| it.generation.is_some());
        Some(Described { table, unproved, generated: generated.map(|(index, _)| index).collect() })
    }

    /// Internal to rowcast: whether MariaDB keeps the table's earlier rows in it.
    #[doc(hidden)]
    pub fn is_system_versioned(&self) -> bool {
        self.is_system_versioned
    }

    /// Internal to rowcast: whether the column at `index` is a `VIRTUAL` generated one.
    #[doc(hidden)]
    pub fn is_virtual(&self, index: usize) -> bool {
        self.columns.get(index).is_some_and(|it| it.generation == Some(Generation::Virtual))
    }

    /// Internal to rowcast: makes a LONGTEXT of MariaDB's catalogue JSON, if this definition says so.
    #[doc(hidden)]
    pub fn mark_if_json(&self, column: &mut Column) {
        let definition = self.position(&column.name).and_then(|index| self.columns.get(index));
        definition.into_iter().for_each(|it| it.mark_if_json(column));
    }

    /// The primary key, or else the unique index that the server takes for one.
    pub(super) fn key(&self) -> Vec<usize> {
        let position = |name: &str| {
            let is_usable = |it: &ColumnDefinition| {
                !it.is_nullable && it.generation != Some(Generation::Virtual)
            };
            self.position(name).filter(|&index| self.columns.get(index).is_some_and(is_usable))
        };
        self.indexes.key(position)
    }

    pub(super) fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|it| is_alike(&it.name, column))
    }

    /// Internal to rowcast: whether both may be one definition, as far as each is known.
    #[doc(hidden)]
    pub fn agrees_with(&self, other: &Self, flavor: Flavor) -> bool {
        self.compare(other, |one, other| {
            let has_same_labels = |(one, other): (&Labels, &Labels)| {
                one.all.len() == other.all.len() && one.begins(other)
            };
            one.may_have_type_of(other, flavor)
                && one.labels.as_ref().zip(other.labels.as_ref()).is_none_or(has_same_labels)
        })
    }

    /// Internal to rowcast: whether `later` reads every row of this definition as this one does.
    #[doc(hidden)]
    pub fn is_extended_by(&self, later: &Self, flavor: Flavor) -> bool {
        self.compare(later, |one, later| {
            (flavor.logs_whole_types() || one.may_have_type_of(later, flavor))
                && one
                    .labels
                    .as_ref()
                    .zip(later.labels.as_ref())
                    .is_none_or(|(one, it)| one.begins(it))
        })
    }

    /// Whether the names and the key are the same, and each pair of columns passes the test.
    fn compare(
        &self,
        other: &Self,
        test: impl Fn(&ColumnDefinition, &ColumnDefinition) -> bool,
    ) -> bool {
        let mut pairs = self.columns.iter().zip(&other.columns);
        self.columns.len() == other.columns.len()
            && self.is_system_versioned == other.is_system_versioned
            && self.key() == other.key()
            && pairs.all(|(one, other)| one.name == other.name && test(one, other))
    }

    /// Internal to rowcast: takes the labels that only `other` has proved. The two must agree.
    #[doc(hidden)]
    pub fn learn_labels(&mut self, other: &Self) {
        for (column, other) in self.columns.iter_mut().zip(&other.columns) {
            let Some(other) = &other.labels else { continue };
            let labels = column.labels.get_or_insert_with(|| other.clone());
            for (label, proved) in labels.all.iter_mut().zip(&other.all) {
                *label = label.take().or_else(|| proved.clone());
            }
        }
    }

    /// Internal to rowcast: stores the bytes that a row has shown for a label.
    #[doc(hidden)]
    pub fn prove_label(&mut self, LabelIndex { column, label }: LabelIndex, bytes: Vec<u8>) {
        let labels = self.columns.get_mut(column).and_then(|it| it.labels.as_mut());
        if let Some(label) = labels.and_then(|it| it.all.get_mut(label)) {
            *label = Some(bytes);
        }
    }

    /// Internal to rowcast: the definition of a table of which only the columns and the key are
    /// known. Each column's labels count as known only if it has any.
    #[doc(hidden)]
    pub fn of(table: &Table) -> Self {
        let column = |column: &Column| ColumnDefinition {
            name: column.name.clone(),
            shape: match column.meta {
                ColumnMeta::Enum { .. } => Shape::Enum(Vec::new()),
                ColumnMeta::Set { .. } => Shape::Set(Vec::new()),
                _ => Shape::of(column),
            },
            charset: Shape::of(column).is_string().then_some(column.charset),
            is_point: column.is_point,
            is_tiny_blob: column.meta == ColumnMeta::Blob { length_bytes: 1 },
            is_json_text: false,
            is_nullable: column.nullable,
            generation: None,
            labels: (!column.labels.is_empty()).then(|| Labels {
                charset: column.charset,
                all: column.labels.iter().cloned().map(Some).collect(),
            }),
        };
        let key =
            table.key.iter().filter_map(|&index| Some(table.columns.get(index)?.name.clone()));
        let columns = table.columns.iter().map(column).collect();
        Self { columns, indexes: Indexes::of_key(key.collect()), ..Self::default() }
    }
}

impl Labels {
    /// Whether these may be the first of the other's labels.
    fn begins(&self, other: &Self) -> bool {
        let may_be_same = |pair: (&Option<Vec<u8>>, &Option<Vec<u8>>)| match pair {
            (Some(one), Some(other)) => one == other,
            _ => true,
        };
        self.charset == other.charset
            && self.all.len() <= other.all.len()
            && self.all.iter().zip(&other.all).all(may_be_same)
    }
}
