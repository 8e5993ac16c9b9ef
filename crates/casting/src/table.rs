//! Tables and their columns, as a table map defines them.

use rowcast_decoder::{DecodeError, Flavor, OptionalMetadata, TableMap};

use crate::meta::{Encoding, Extent, parse_encoded};
use crate::{Charset, ColumnMeta, Fault, StreamError, TableName};

/// The start of the name that MariaDB gives the hidden column of a unique index of type `HASH`.
const HASH_COLUMN: &str = "DB_ROW_HASH_";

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
    /// The kind of server that stores it, which matters to JSON and TIMESTAMP.
    pub flavor: Flavor,
    pub(crate) encoding: Encoding,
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
            flavor: Flavor::Mysql,
            encoding: Encoding::Usual,
        }
    }

    #[inline]
    pub(crate) fn extent(&self) -> Extent {
        self.meta.extent(self.encoding)
    }

    /// The same column with another type, which a definition has told.
    pub(crate) fn retype(&mut self, meta: ColumnMeta, charset: Charset) {
        self.interpreted = Self::new("", meta, charset).interpreted;
        (self.meta, self.charset) = (meta, charset);
    }

    /// Whether values of different types are logged as this column is, under a map with this `metadata`.
    pub(crate) fn is_ambiguous(&self, metadata: Metadata) -> bool {
        use ColumnMeta::*;
        match self.meta {
            Integer { .. } | Char { .. } | VarChar { .. } | Blob { .. } | Geometry { .. }
                if metadata == Metadata::None =>
            {
                true
            }
            _ if self.flavor != Flavor::MariaDb => false,
            // A UUID, an address or a VECTOR.
            Char { max_bytes: 4 | 16 } => self.charset.is_binary(),
            VarChar { max_bytes } => self.charset.is_binary() && max_bytes.is_multiple_of(4),
            _ => self.has_unknown_width(),
        }
    }

    /// Whether not even the end of a value can be found with no definition.
    pub(crate) fn has_unknown_width(&self) -> bool {
        self.flavor == Flavor::MariaDb && self.encoding == Encoding::OldTemporal
    }

    /// MariaDB's JSON is a LONGTEXT with a check.
    pub(crate) fn may_be_json_text(&self) -> bool {
        self.flavor == Flavor::MariaDb
            && self.meta == ColumnMeta::Blob { length_bytes: 4 }
            && self.charset.name() == "utf8mb4"
    }
}

/// How much of a table is known: the setting of `binlog_row_metadata` that would log as much.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Metadata {
    /// Wire types and widths alone, as from MySQL 5.7 and MariaDB's `NO_LOG`.
    None,
    /// Also signs, charsets and the kinds of geometry.
    Minimal,
    /// Also names, labels and the key.
    Full,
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
    pub(crate) metadata: Metadata,
}

impl Table {
    /// A table from its parts.
    pub fn new(name: TableName, columns: Vec<Column>, key: Vec<usize>) -> Self {
        Self { name, columns, key, metadata: Metadata::Full }
    }

    /// Reads a table map that was written under `binlog_row_metadata=FULL`. MariaDB logs some types as
    /// others even then, and a table that may have one of those is an error.
    pub fn from_map(map: &TableMap<'_>) -> Result<Self, StreamError> {
        let table = Self::read(map, Metadata::Full)?;
        let unknown = || StreamError::from(Fault::DefinitionUnknown).in_table(&table.name);
        table.without_definition().ok_or_else(unknown)
    }

    /// Reads only what `binlog_row_metadata=MINIMAL` logs. The table has no key, and its columns
    /// have no names and no labels, until a [`TableDefinition`](crate::TableDefinition) describes it.
    /// From MySQL 5.7, and from MariaDB as it is installed, they also have no signs and no charsets.
    pub fn from_minimal_map(map: &TableMap<'_>) -> Result<Self, StreamError> {
        let is_bare = !map.flavor.logs_whole_types() && map.optional == OptionalMetadata::default();
        let metadata = if is_bare { Metadata::None } else { Metadata::Minimal };
        Ok(Self { key: Vec::new(), ..Self::read(map, metadata)? })
    }

    /// Reads all that the map has.
    pub(crate) fn as_logged(map: &TableMap<'_>) -> Result<Self, StreamError> {
        match map.optional.column_names.is_empty() {
            true => Self::from_minimal_map(map),
            false => Self::read(map, Metadata::Full),
        }
    }

    pub(crate) fn has_names(&self) -> bool {
        self.metadata == Metadata::Full
    }

    /// MariaDB takes only a table's first unique index in place of a primary key, and does not always
    /// sort a suitable one to the front. Any later `ALTER TABLE` may, so the key must not depend on that.
    pub(crate) fn may_lack_its_key(&self) -> bool {
        self.key.is_empty()
            && self.columns.iter().any(|it| it.flavor == Flavor::MariaDb && !it.nullable)
    }

    /// For a table as its map gives it: whether a definition can add anything.
    pub(crate) fn needs_definition(&self) -> bool {
        !self.is_self_describing()
            || self.may_lack_its_key()
            || self.is_shaped_like_sequence()
            || self.columns.iter().any(Column::may_be_json_text)
    }

    /// Internal to rowcast: the table as its map gives it, if its values are certain with no definition.
    #[doc(hidden)]
    pub fn without_definition(&self) -> Option<Self> {
        self.is_self_describing().then(|| self.clone())
    }

    fn is_self_describing(&self) -> bool {
        let is_mariadb = |column: &&Column| column.flavor == Flavor::MariaDb;
        let is_uncertain =
            |it: &Column| it.is_ambiguous(self.metadata) || it.name.starts_with(HASH_COLUMN);
        // A system-versioned table has two such columns, and the second is a part of its key.
        let is_period =
            |it: &Column| it.meta == ColumnMeta::Timestamp { digits: 6 } && !it.nullable;
        let mut key = self.key.iter().filter_map(|&index| self.columns.get(index));
        let may_be_versioned =
            self.columns.iter().filter(is_mariadb).filter(|it| is_period(it)).count() >= 2
                && (self.key.is_empty() || key.any(is_period));
        self.has_names()
            && !may_be_versioned
            && !self.columns.iter().filter(is_mariadb).any(is_uncertain)
    }

    /// Internal to rowcast: whether the columns are those with which MariaDB logs a sequence.
    #[doc(hidden)]
    pub fn is_shaped_like_sequence(&self) -> bool {
        let width = |column: &Column| match column.meta {
            ColumnMeta::Integer { bytes } if column.flavor == Flavor::MariaDb => bytes,
            _ => 0,
        };
        let widths = Vec::from_iter(self.columns.iter().filter(|it| !it.nullable).map(width));
        self.columns.len() == 8 && matches!(widths[..], [1..=8, 1..=8, 1..=8, 1..=8, 8, 8, 1, 8])
    }

    fn read(map: &TableMap<'_>, metadata: Metadata) -> Result<Self, StreamError> {
        let name = TableName::new(map.database, map.table);
        let columns = columns(map, metadata).map_err(|error| error.in_table(&name))?;
        let key = map
            .optional
            .key
            .iter()
            .map(|&index| usize::try_from(index).ok().filter(|&index| index < columns.len()));
        match key.collect() {
            Some(key) => Ok(Self { name, columns, key, metadata }),
            None => Err(StreamError::from(DecodeError::Invalid("key")).in_table(&name)),
        }
    }
}

/// Each optional field lists only the columns of its own kinds, so each has a counter here.
fn columns(map: &TableMap<'_>, metadata: Metadata) -> Result<Vec<Column>, StreamError> {
    use ColumnMeta::*;
    let (optional, is_full) = (&map.optional, metadata == Metadata::Full);
    // MySQL 8.0 cannot open a table with times of an old form.
    let takes_any_encoding = !map.flavor.logs_whole_types();
    let metas = parse_encoded(map.column_types, map.column_metadata, takes_any_encoding).map_err(
        |(index, fault)| match optional.column_names.get(index) {
            Some(name) => StreamError::from(fault).in_column(name),
            None => fault.into(),
        },
    )?;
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

    let mut describe = |index: usize, name: &str, (meta, encoding): (ColumnMeta, Encoding)| {
        let charset = match meta {
            Char { .. } | VarChar { .. } | Blob { .. } if metadata == Metadata::None => {
                Charset::unknown()
            }
            Geometry { .. } if map.flavor.collates_geometry() => {
                string_collations.next();
                Charset::binary()
            }
            Char { .. } | VarChar { .. } | Blob { .. } | Vector { .. } => {
                Charset::of_collation(string_collations.next()?)
            }
            Enum { .. } | Set { .. } if is_full => Charset::of_collation(label_collations.next()?),
            _ => Charset::binary(),
        };
        let mut column =
            Column { flavor: map.flavor, encoding, ..Column::new(name, meta, charset) };
        column.nullable = map.nullable.get(index / 8)? >> (index % 8) & 1 == 1;
        let owned = |labels: &Vec<&[u8]>| labels.iter().map(|label| label.to_vec()).collect();
        match meta {
            _ if metadata == Metadata::None => {}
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
