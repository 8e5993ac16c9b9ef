//! Tables and their columns, as a table map defines them.

use rowcast_decoder::{DecodeError, TableMap};

use crate::{Charset, ColumnMeta, Fault, StreamError, TableName, parse_col_meta};

/// All that is needed to cast one column's values.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Column {
    /// The column's name.
    pub name: String,
    /// How its values are stored.
    pub meta: ColumnMeta,
    /// Whether it may hold NULL.
    pub nullable: bool,
    /// Whether it is an UNSIGNED integer.
    pub unsigned: bool,
    /// The charset of its text or labels. Binary for every other type.
    pub charset: Charset,
    /// The labels of an ENUM or SET, in `charset`.
    pub labels: Vec<Vec<u8>>,
    /// Whether it is declared as POINT.
    pub is_point: bool,
    /// Whether its strings are cast to text or left as bytes. Clear it to get the stored bytes of
    /// text, JSON or geometry; set it on a binary string to read it as UTF-8.
    pub interpreted: bool,
}

impl Column {
    /// A NOT NULL, signed column with no labels. `charset` matters to strings, ENUM and SET only.
    pub fn new(name: impl Into<String>, meta: ColumnMeta, charset: Charset) -> Self {
        let is_string = matches!(
            meta,
            ColumnMeta::Char { .. } | ColumnMeta::VarChar { .. } | ColumnMeta::Blob { .. }
        );
        Self {
            name: name.into(),
            meta,
            nullable: false,
            unsigned: false,
            charset,
            labels: Vec::new(),
            is_point: false,
            interpreted: !(is_string && charset.is_binary()),
        }
    }
}

/// A table as it was defined when some rows were written.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Table {
    /// Its name.
    pub name: TableName,
    /// Its columns in order, invisible and generated ones included.
    pub columns: Vec<Column>,
    /// The indexes in `columns` of the primary key, or of the unique NOT NULL index that stands
    /// in for one. Empty if there is neither.
    pub key: Vec<usize>,
}

impl Table {
    /// A table from its parts.
    pub fn new(name: TableName, columns: Vec<Column>, key: Vec<usize>) -> Self {
        Self { name, columns, key }
    }

    /// Reads a table map that was written under `binlog_row_metadata=FULL`.
    pub fn from_map(map: &TableMap<'_>) -> Result<Self, StreamError> {
        Self::read(map, true)
    }

    /// Reads only what `binlog_row_metadata=MINIMAL` logs. The table has no key, and its columns
    /// have no names and no labels, until a [`TableDefinition`](crate::TableDefinition) describes it.
    pub fn from_minimal_map(map: &TableMap<'_>) -> Result<Self, StreamError> {
        Ok(Self { key: Vec::new(), ..Self::read(map, false)? })
    }

    fn read(map: &TableMap<'_>, is_full: bool) -> Result<Self, StreamError> {
        let name = TableName::new(map.database, map.table);
        let columns = columns(map, is_full).map_err(|error| error.in_table(&name))?;
        let key = map
            .optional
            .key
            .iter()
            .map(|&index| usize::try_from(index).ok().filter(|&index| index < columns.len()));
        match key.collect() {
            Some(key) => Ok(Self { name, columns, key }),
            None => Err(StreamError::from(DecodeError::Invalid("key")).in_table(&name)),
        }
    }
}

/// Each optional field lists only the columns of its own kinds, so each has a counter here.
fn columns(map: &TableMap<'_>, is_full: bool) -> Result<Vec<Column>, StreamError> {
    use ColumnMeta::*;
    let optional = &map.optional;
    let metas =
        parse_col_meta(map.column_types, map.column_metadata).map_err(|(index, fault)| {
            match optional.column_names.get(index) {
                Some(name) => StreamError::from(fault).in_column(name),
                None => fault.into(),
            }
        })?;
    let names = if is_full { optional.column_names.clone() } else { vec![""; metas.len()] };
    if names.len() != metas.len() {
        return Err(Fault::MissingRowMetadata.into());
    }
    let mut signs =
        optional.signedness.iter().flat_map(|byte| (0..8).map(move |n| byte << n > 127));
    let mut string_collations = (0..).map_while(|nth| optional.collations.get(nth));
    let mut label_collations = (0..).map_while(|nth| optional.label_collations.get(nth));
    let (mut enums, mut sets) = (optional.enum_labels.iter(), optional.set_labels.iter());
    let mut shapes = optional.geometry_types.iter();

    let mut describe = |index: usize, name: &str, meta: ColumnMeta| {
        let charset = match meta {
            Char { .. } | VarChar { .. } | Blob { .. } | Vector { .. } => {
                Charset::of_collation(string_collations.next()?)
            }
            Enum { .. } | Set { .. } if is_full => Charset::of_collation(label_collations.next()?),
            _ => Charset::binary(),
        };
        let mut column = Column::new(name, meta, charset);
        column.nullable = map.nullable.get(index / 8)? >> (index % 8) & 1 == 1;
        let owned = |labels: &Vec<&[u8]>| labels.iter().map(|label| label.to_vec()).collect();
        match meta {
            Integer { .. } => column.unsigned = signs.next()?,
            // These take a bit too, but it does not change how they are read.
            Year | Float | Double | Decimal { .. } => drop(signs.next()?),
            Enum { .. } if is_full => column.labels = owned(enums.next()?),
            Set { .. } if is_full => column.labels = owned(sets.next()?),
            Geometry { .. } => column.is_point = *shapes.next()? == 1,
            _ => {}
        }
        Some(column)
    };
    let described = names.into_iter().zip(metas).enumerate();
    described
        .map(|(index, (name, meta))| {
            describe(index, name, meta)
                .ok_or_else(|| StreamError::from(Fault::MissingRowMetadata).in_column(name))
        })
        .collect()
}
