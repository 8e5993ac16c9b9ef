//! The event that binds a table id to a table's definition.

use crate::reader::{Reader, identifier};
use crate::{DecodeError, Flavor};

/// Four times MySQL's limit of 4,096 columns.
const MAX_COLUMNS: usize = 16_384;

/// Binds a table id to a definition. MySQL repeats it for each statement, so it is parsed on
/// demand: a reader can compare `definition` with the one that it has already.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TableMapEvent<'a> {
    /// The id that the row events which follow will use.
    pub table_id: u64,
    /// The table's names and columns, unparsed.
    pub definition: &'a [u8],
    flavor: Flavor,
}

/// A table's definition, cut into its parts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableMap<'a> {
    /// The database's name.
    pub database: &'a str,
    /// The table's name.
    pub table: &'a str,
    /// Each column's wire type.
    pub column_types: &'a [u8],
    /// The columns' metadata, back to back. The wire type gives the width of each.
    pub column_metadata: &'a [u8],
    /// A bit for each column, from the lowest: whether it may be NULL.
    pub nullable: &'a [u8],
    /// What `binlog_row_metadata` adds.
    pub optional: OptionalMetadata<'a>,
    /// The kind of server that wrote it.
    pub flavor: Flavor,
}

/// A table map's optional fields. One that is absent is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct OptionalMetadata<'a> {
    /// A bit for each numeric or YEAR column, from the highest: whether it is unsigned.
    pub signedness: &'a [u8],
    /// The collations of the string, blob and VECTOR columns, and on MariaDB of the spatial ones too.
    pub collations: Collations,
    /// The collations of the ENUM and SET columns.
    pub label_collations: Collations,
    /// Each column's name.
    pub column_names: Vec<&'a str>,
    /// Each ENUM column's labels, in its charset.
    pub enum_labels: Vec<Vec<&'a [u8]>>,
    /// Each SET column's labels, in its charset.
    pub set_labels: Vec<Vec<&'a [u8]>>,
    /// Each spatial column's shape: 0 for GEOMETRY, 1 for POINT, and so on.
    pub geometry_types: Vec<u64>,
    /// The indexes of the key's columns, in key order.
    pub key: Vec<u64>,
}

/// The collation ids of the columns of one kind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Collations {
    default: Option<u64>,
    by_column: std::collections::BTreeMap<u64, u64>,
}

impl Collations {
    /// The collation of the `nth` column of this kind, counted from 0.
    pub fn get(&self, nth: usize) -> Option<u64> {
        self.by_column.get(&(nth as u64)).copied().or(self.default)
    }

    fn default_and_exceptions(mut field: Reader<'_>) -> Result<Self, DecodeError> {
        let default = Some(field.packed()?);
        let exceptions = list(field, |field| Ok((field.packed()?, field.packed()?)))?;
        Ok(Self { default, by_column: exceptions.into_iter().collect() })
    }

    fn one_each(field: Reader<'_>) -> Result<Self, DecodeError> {
        Ok(Self { default: None, by_column: (0..).zip(list(field, Reader::packed)?).collect() })
    }
}

impl<'a> TableMapEvent<'a> {
    #[inline]
    pub(crate) fn parse(mut reader: Reader<'a>, flavor: Flavor) -> Result<Self, DecodeError> {
        let table_id = reader.uint_le(6)?;
        let _flags = reader.u16()?;
        Ok(Self { table_id, definition: reader.rest(), flavor })
    }

    /// The database's and the table's name. It reads nothing of the columns.
    pub fn names(&self) -> Result<(&'a str, &'a str), DecodeError> {
        let mut reader = Reader::new(self.definition);
        Ok((name(&mut reader)?, name(&mut reader)?))
    }

    /// The whole definition.
    pub fn table_map(&self) -> Result<TableMap<'a>, DecodeError> {
        let mut reader = Reader::new(self.definition);
        let (database, table) = (name(&mut reader)?, name(&mut reader)?);
        let column_types = reader.packed_bytes()?;
        if !(1..=MAX_COLUMNS).contains(&column_types.len()) {
            return Err(DecodeError::Invalid("column count"));
        }
        Ok(TableMap {
            database,
            table,
            column_types,
            column_metadata: reader.packed_bytes()?,
            nullable: reader.take(column_types.len().div_ceil(8))?,
            optional: OptionalMetadata::parse(reader)?,
            flavor: self.flavor,
        })
    }
}

impl<'a> OptionalMetadata<'a> {
    fn parse(mut reader: Reader<'a>) -> Result<Self, DecodeError> {
        let mut all = Self::default();
        while !reader.is_empty() {
            let (code, field) = (reader.u8()?, Reader::new(reader.packed_bytes()?));
            // The codes are `Optional_metadata_field_type` in MySQL's rows_event.h.
            match code {
                1 => all.signedness = field.rest(),
                2 => all.collations = Collations::default_and_exceptions(field)?,
                3 => all.collations = Collations::one_each(field)?,
                4 => all.column_names = list(field, |field| identifier(field.packed_bytes()?))?,
                5 => all.set_labels = list(field, labels)?,
                6 => all.enum_labels = list(field, labels)?,
                7 => all.geometry_types = list(field, Reader::packed)?,
                8 => all.key = list(field, Reader::packed)?,
                // Pairs of column and prefix length. A row holds the whole value regardless.
                9 => all.key = list(field, |field| Ok((field.packed()?, field.packed()?).0))?,
                10 => all.label_collations = Collations::default_and_exceptions(field)?,
                11 => all.label_collations = Collations::one_each(field)?,
                _ => {}
            }
        }
        Ok(all)
    }
}

fn name<'a>(reader: &mut Reader<'a>) -> Result<&'a str, DecodeError> {
    let name = identifier(reader.packed_bytes()?)?;
    let _nul = reader.u8()?;
    Ok(name)
}

fn labels<'a>(field: &mut Reader<'a>) -> Result<Vec<&'a [u8]>, DecodeError> {
    let count = u16::try_from(field.packed()?).map_err(|_| DecodeError::Invalid("label count"))?;
    (0..count).map(|_| field.packed_bytes()).collect()
}

/// Reads items, at most one for each column, until the field ends.
fn list<'a, T>(
    mut field: Reader<'a>,
    item: impl Fn(&mut Reader<'a>) -> Result<T, DecodeError>,
) -> Result<Vec<T>, DecodeError> {
    let mut items = Vec::new();
    while !field.is_empty() {
        if items.len() == MAX_COLUMNS {
            return Err(DecodeError::Invalid("column count"));
        }
        items.push(item(&mut field)?);
    }
    Ok(items)
}
