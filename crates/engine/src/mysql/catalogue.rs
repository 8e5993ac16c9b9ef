//! Facts from `information_schema`. They describe the present, which the stream may not have
//! reached yet.

use rowcast_casting::{TableDefinition, TableName};

/// What the catalogue has under a table's name.
#[derive(Clone, Debug)]
pub enum Listed {
    Table(TableDefinition),
    Absent,
    /// The account may not see the definition, or the definition cannot be read.
    Unreadable,
}

/// Asks for the stored bytes of one label, from any row that has it.
#[derive(Clone, Debug)]
pub struct LabelRequest {
    pub table: TableName,
    pub column: String,
    pub is_set: bool,
    /// It counts from 0.
    pub label: usize,
}

/// A foreign key whose `CASCADE` or `SET NULL` action changes the child's rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForeignKey {
    /// The constraint's name, which no other foreign key of the child has.
    pub name: String,
    pub child: TableName,
    pub columns: Vec<String>,
    /// The collation of each of `columns` that holds text.
    pub collations: Vec<Option<String>>,
    pub parent: TableName,
    pub parent_columns: Vec<String>,
    /// `None` for an action that changes no row, such as `RESTRICT`.
    pub on_delete: Option<ForeignKeyAction>,
    pub on_update: Option<ForeignKeyAction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForeignKeyAction {
    Cascade,
    SetNull,
}

/// What the catalogue knows about a column, and a table map does not.
#[derive(Clone, Debug)]
pub struct CatalogueColumn {
    pub table: TableName,
    pub name: String,
    /// The declared type, such as `tinyint(1)`.
    pub declared: String,
    /// Whether the column is nullable and has a default other than NULL.
    pub is_nullable_with_default: bool,
    /// The column's default as the catalogue prints it, if that is a constant.
    pub default: Option<String>,
}

impl CatalogueColumn {
    pub fn has_zero_date_default(&self) -> bool {
        ["date", "timestamp"].iter().any(|it| self.declared.starts_with(it))
            && self.default.as_ref().is_some_and(|it| it.starts_with("0000-00-00"))
    }

    /// Whether the column is a `TINYINT(1)`, which is how MySQL stores a `BOOLEAN`.
    pub fn is_tinyint_1(&self) -> bool {
        self.declared.starts_with("tinyint(1)")
    }
}

/// The triggers of one database.
#[derive(Clone, Debug)]
pub struct Triggers {
    /// Each trigger's name, and its table if the account may see that.
    pub found: Vec<(String, Option<String>)>,
    /// Whether `found` is complete: no other trigger can have run in the period that was asked for.
    pub are_all: bool,
}
