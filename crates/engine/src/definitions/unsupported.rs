//! The tables whose rows the binlog does not give rightly, whatever their definition is known to be.

use rowcast_casting::{ColumnMeta, Table, TableName};
use rowcast_decoder::Flavor;

use crate::fixes::literal_pattern;
use crate::halt::{Code, Halt};
use crate::mysql::{ServerKind, TableDescription};
use crate::settings::{Rules, names};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unsupported {
    /// An update is logged as two changes, and a delete as an update.
    SystemVersioned,
    /// A virtual JSON or spatial column, by its name.
    WrongOldValues(String),
    /// A generated column, by its name.
    Omitted(String),
}

/// 5.7.24 is the first release that is known to be sound.
fn logs_wrong_old_values(server: ServerKind) -> bool {
    server.flavor == Flavor::Mysql57 && server.version < (5, 7, 24)
}

/// This is the first release that is known to do it. If an earlier one does, its first such row halts.
fn omits_generated_columns(server: ServerKind) -> bool {
    server.flavor.may_omit_generated_columns() && server.version >= (11, 8, 9)
}

impl Unsupported {
    pub fn may_concern_columns(server: ServerKind) -> bool {
        logs_wrong_old_values(server) || omits_generated_columns(server)
    }

    /// One for each generated column that rowcast reads, and that this server would not log rightly.
    pub fn of_columns(server: ServerKind, rules: &Rules, of: &TableDescription) -> Vec<Self> {
        let TableDescription { table, virtual_columns, stored_generated_columns, .. } = of;
        let is_read = |index| rules.columns.are_read(table, index);
        let generated = virtual_columns.iter().chain(stored_generated_columns);
        let omitted = generated.filter(|index| omits_generated_columns(server) && is_read(**index));
        let omitted = omitted.filter_map(|index| table.columns.get(*index));
        let is_read_virtual = |index| virtual_columns.contains(&index) && is_read(index);
        let wrong = Self::of_virtual_columns(server, table, is_read_virtual);
        omitted.map(|column| Self::Omitted(column.name.clone())).chain(wrong).collect()
    }

    /// `is_read_virtual` says whether the column at a position is a `VIRTUAL` one that rowcast reads.
    pub(super) fn of_virtual_columns(
        server: ServerKind,
        table: &Table,
        is_read_virtual: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = Self> {
        let found = table.columns.iter().enumerate().filter(move |(index, column)| {
            logs_wrong_old_values(server)
                && matches!(column.meta, ColumnMeta::Json { .. } | ColumnMeta::Geometry { .. })
                && is_read_virtual(*index)
        });
        found.map(|(_, column)| Self::WrongOldValues(column.name.clone()))
    }

    fn column(&self) -> Option<&String> {
        match self {
            Self::SystemVersioned => None,
            Self::WrongOldValues(column) | Self::Omitted(column) => Some(column),
        }
    }

    pub fn halt(&self, table: &TableName) -> Halt {
        let cause = match self {
            Self::SystemVersioned => format!(
                "{table} is system-versioned, so its binlog holds the rows of its history among its changes"
            ),
            Self::WrongOldValues(column) => format!(
                "MySQL before 5.7.24 logs wrong old values for the virtual column {column} of {table}"
            ),
            Self::Omitted(column) => format!(
                "this release of MariaDB logs updates and deletes of {table} without the generated column {column}"
            ),
        };
        let (table, column) = (Some(table.clone()), self.column().cloned());
        Halt { table, column, ..Halt::new(Code::UnsupportedTable, cause) }
    }

    /// The cause, and the setting that leaves out what it concerns.
    pub fn problem(&self, table: &TableName, rules: &Rules) -> String {
        let add = |name: String, list| format!("add {} to {list}", literal_pattern(&name));
        let fix = match self.column() {
            Some(column) if !rules.columns.filter.include.is_empty() => {
                format!("take {column} out of {}", names::COLUMN_INCLUDE)
            }
            Some(column) => add(format!("{table}.{column}"), names::COLUMN_EXCLUDE),
            None if rules.lists_tables() => format!("take it out of {}", names::TABLE_INCLUDE),
            None => add(table.to_string(), names::TABLE_EXCLUDE),
        };
        format!("{}. Fix: {fix}", self.halt(table).cause)
    }
}
