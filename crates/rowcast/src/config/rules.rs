//! Which tables and columns are captured, and what the settings say of each.

use std::sync::LazyLock;

use rowcast_casting::{Table, TableName};
use rowcast_sink::{ColumnRule, Format, InvalidDates, Layout, SinkError};

use super::patterns::{Filter, Patterns};

const BUILT_IN: [&str; 4] = ["mysql", "information_schema", "performance_schema", "sys"];

static SHADOW_TABLES: LazyLock<Patterns> =
    LazyLock::new(|| Patterns::parse("_.+_(gho|ghc|ghk|del), _.+_(new|old)").unwrap_or_default());

#[derive(Debug)]
pub struct Rules {
    pub format: Format,
    pub(super) databases: Filter,
    pub(super) tables: Filter,
    pub(super) columns: Filter,
    pub(super) ignores_shadow_tables: bool,
    pub(super) ignored_statements: Patterns,
    pub(super) invalid_dates: InvalidDates,
    pub(super) invalid_date_columns: Patterns,
    pub(super) as_bytes: Patterns,
    pub(super) as_string: Patterns,
    pub(super) accepted_columns: Patterns,
    pub(super) accepted_keys: Patterns,
}

impl Rules {
    fn captures_database(&self, database: &str) -> bool {
        !BUILT_IN.contains(&database) && self.databases.admits(database)
    }

    pub fn captures(&self, name: &TableName) -> bool {
        self.captures_database(&name.database)
            && self.tables.admits(&name.to_string())
            && !(self.ignores_shadow_tables && SHADOW_TABLES.matches(&name.table))
    }

    pub fn ignores_statements_on(&self, name: &TableName) -> bool {
        self.ignored_statements.matches(&name.to_string())
    }

    pub fn accepts_new_key(&self, name: &TableName) -> bool {
        self.accepted_keys.matches(&name.to_string())
    }

    pub fn column(&self, table: &TableName, column: &str) -> ColumnRule {
        let name = format!("{table}.{column}");
        let narrowed = &self.invalid_date_columns;
        ColumnRule {
            included: self.columns.admits(&name),
            as_bytes: self.as_bytes.matches(&name),
            as_string: self.as_string.matches(&name),
            invalid_dates: match narrowed.is_empty() || narrowed.matches(&name) {
                true => self.invalid_dates,
                false => InvalidDates::Fail,
            },
            accepts_new_meaning: self.accepted_columns.matches(&name),
        }
    }

    /// Whether the column at `index` is in the records' values.
    pub fn includes(&self, table: &Table, index: usize) -> bool {
        let column = table.columns.get(index);
        column.is_some_and(|column| self.columns.admits(&format!("{}.{}", table.name, column.name)))
    }

    pub fn layout(&self, table: &Table) -> Result<Layout, SinkError> {
        Layout::new(table, &self.format, |column| self.column(&table.name, &column.name))
    }
}
