//! One table's definition, and how it completes a table map.

use super::indexes::Indexes;
use crate::sql::{Shape, is_alike};
use crate::{Charset, Column, ColumnMeta, Fault, StreamError, Table};

/// What `binlog_row_metadata=MINIMAL` leaves out of a table's maps: the names of the columns, the
/// labels of each ENUM and SET, and the key.
///
/// Parse one from the answer to `SHOW CREATE TABLE`. It prints as SQL that reads back, so it can be
/// stored with a position.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableDefinition {
    pub(super) columns: Vec<ColumnDefinition>,
    pub(super) indexes: Indexes,
    /// The default for new columns, if it is known.
    pub(super) charset: Option<Charset>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ColumnDefinition {
    pub name: String,
    /// Only to tell whether a table map fits. Values are always read by the map's own type.
    pub shape: Shape,
    pub is_nullable: bool,
    pub is_virtual: bool,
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
}

/// Internal to rowcast: one label of a table. Both indexes count from 0.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LabelIndex {
    pub column: usize,
    pub label: usize,
}

impl TableDefinition {
    /// Gives names, labels and a key to a table from [`Table::from_minimal_map`].
    ///
    /// It fails with [`Fault::DefinitionUnknown`] if the columns' types differ from the
    /// definition's, or if a label is not certain. `SHOW CREATE TABLE` prints some characters as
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
        let mut table = Table { key: self.key(), ..unnamed.clone() };
        if table.columns.len() != self.columns.len() {
            return None;
        }
        for (column, definition) in table.columns.iter_mut().zip(&self.columns) {
            definition.fits(column).then(|| column.name.clone_from(&definition.name))?;
            if let Some(Labels { charset, all }) = &definition.labels {
                column.charset = *charset;
                column.labels = all.iter().map(|it| it.clone().unwrap_or_default()).collect();
            }
        }
        let mut unproved = Vec::new();
        for (column, (mapped, definition)) in table.columns.iter().zip(&self.columns).enumerate() {
            let has_labels =
                matches!(mapped.meta, ColumnMeta::Enum { .. } | ColumnMeta::Set { .. });
            if has_labels && is_read(&table, column) {
                let labels = definition.labels.as_ref()?.all.iter().enumerate();
                let unknown = labels.filter(|(_, bytes)| bytes.is_none());
                unproved.extend(unknown.map(|(label, _)| LabelIndex { column, label }));
            }
        }
        Some(Described { table, unproved })
    }

    /// The primary key, or else the unique index that the server takes for one.
    pub(super) fn key(&self) -> Vec<usize> {
        let position = |name: &str| {
            let is_usable = |it: &ColumnDefinition| !it.is_nullable && !it.is_virtual;
            self.position(name).filter(|&index| self.columns.get(index).is_some_and(is_usable))
        };
        self.indexes.key(position)
    }

    pub(super) fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|it| is_alike(&it.name, column))
    }

    /// Internal to rowcast: whether both may be one definition, as far as each is known.
    #[doc(hidden)]
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.compare(other, |one, other| {
            let is_known = |it: &ColumnDefinition| it.shape != Shape::Unknown;
            let has_same_type =
                family(&one.shape) == family(&other.shape) && one.is_nullable == other.is_nullable;
            let has_same_labels = |(one, other): (&Labels, &Labels)| {
                one.all.len() == other.all.len() && one.begins(other)
            };
            (has_same_type || !is_known(one) || !is_known(other))
                && one.labels.as_ref().zip(other.labels.as_ref()).is_none_or(has_same_labels)
        })
    }

    /// Internal to rowcast: whether `later` reads every row of this definition as this one does.
    #[doc(hidden)]
    pub fn is_extended_by(&self, later: &Self) -> bool {
        self.compare(later, |one, later| {
            one.labels.as_ref().zip(later.labels.as_ref()).is_none_or(|(one, it)| one.begins(it))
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
            is_nullable: column.nullable,
            is_virtual: false,
            labels: (!column.labels.is_empty()).then(|| Labels {
                charset: column.charset,
                all: column.labels.iter().cloned().map(Some).collect(),
            }),
        };
        let key =
            table.key.iter().filter_map(|&index| Some(table.columns.get(index)?.name.clone()));
        let columns = table.columns.iter().map(column).collect();
        Self { columns, indexes: Indexes::of_key(key.collect()), charset: None }
    }
}

impl ColumnDefinition {
    fn fits(&self, column: &Column) -> bool {
        let count = self.labels.as_ref().map(|labels| labels.all.len());
        let has_type = match (&self.shape, column.meta) {
            (Shape::Unknown, _) => return true,
            (Shape::Enum(_), ColumnMeta::Enum { bytes }) => {
                count.is_none_or(|count| (count > 255) == (bytes == 2))
            }
            (Shape::Set(_), ColumnMeta::Set { bytes }) => {
                count.is_none_or(|count| count.div_ceil(8).min(5) == usize::from(bytes.min(5)))
            }
            (shape, _) => family(shape) == family(&Shape::of(column)),
        };
        has_type && self.is_nullable == column.nullable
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

/// What a statement surely says of a type. A string's size and kind also depend on its charset,
/// and a table map does not show the sign of a DECIMAL.
fn family(shape: &Shape) -> Shape {
    match *shape {
        Shape::Char(_) | Shape::Text(_) | Shape::Binary(_) | Shape::Bytes(_) => Shape::Text(0),
        Shape::Decimal { precision, scale, .. } => {
            Shape::Decimal { precision, scale, unsigned: false }
        }
        Shape::Enum(_) => Shape::Enum(Vec::new()),
        Shape::Set(_) => Shape::Set(Vec::new()),
        _ => shape.clone(),
    }
}
