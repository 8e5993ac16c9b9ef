//! A table's present definition, as the catalogue gives it.

use rowcast_casting::Table;
use rowcast_casting::sql::Definition;

use super::error::SourceError;

/// One table's present definition, in the form that its table map would have.
#[derive(Clone, Debug, PartialEq)]
pub struct TableDescription {
    /// The table, with all of its columns. Of a column that the account cannot read, only the name
    /// may be right, so call [`Self::require_grants`] with the columns that are used.
    pub table: Table,
    /// The SQL definition of each column.
    pub definitions: Vec<Definition>,
    /// The unique indexes along which the table can be read in chunks, with the best first.
    pub chunk_indexes: Vec<Index>,
    /// The positions of the `VIRTUAL` generated columns.
    pub virtual_columns: Vec<usize>,
    /// The positions of the `STORED` generated columns.
    pub stored_generated_columns: Vec<usize>,
    /// The positions of the columns on which the account lacks `SELECT`.
    pub ungranted_columns: Vec<usize>,
}

/// A unique index whose columns are all NOT NULL.
#[derive(Clone, Debug, PartialEq)]
pub struct Index {
    pub name: String,
    pub parts: Vec<IndexPart>,
}

/// One column of an [`Index`].
#[derive(Clone, Debug, PartialEq)]
pub struct IndexPart {
    /// The column's position in the table.
    pub column: usize,
    pub descending: bool,
    /// The column's collation. It is empty unless the column holds text.
    pub collation: String,
    /// The column's type as the catalogue spells it.
    pub declared: String,
}

impl TableDescription {
    /// Describes a table that has no generated column and that the account can read in full. It lists
    /// no index: only the code that writes the `SELECT` of a chunk needs one.
    pub fn new(table: Table, definitions: Vec<Definition>) -> Self {
        Self {
            table,
            definitions,
            chunk_indexes: Vec::new(),
            virtual_columns: Vec::new(),
            stored_generated_columns: Vec::new(),
            ungranted_columns: Vec::new(),
        }
    }

    /// Fails if the account cannot read one of the columns at these positions.
    pub fn require_grants(&self, used: impl IntoIterator<Item = usize>) -> Result<(), SourceError> {
        let lacking = used.into_iter().filter(|index| self.ungranted_columns.contains(index));
        let names = lacking.filter_map(|index| Some(self.table.columns.get(index)?.name.as_str()));
        match Vec::from_iter(names).as_slice() {
            [] => Ok(()),
            names => Err(SourceError::Denied(format!(
                "the account lacks SELECT on these columns of {}, which rowcast must read: {}",
                self.table.name,
                names.join(", ")
            ))),
        }
    }
}
