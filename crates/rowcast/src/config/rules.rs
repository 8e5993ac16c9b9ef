//! Which tables are captured, and what the settings say of each.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use rowcast_casting::sql::{Definition, Subject};
use rowcast_casting::{Table, TableName};
use rowcast_sink::{ColumnRule, Format, Layout, SinkError, TableRule};

use super::columns::Columns;
use super::patterns::{Filter, Patterns};
use super::settings::*;
use super::values::Values;

const BUILT_IN: [&str; 4] = ["mysql", "information_schema", "performance_schema", "sys"];

static SHADOW_TABLES: LazyLock<Patterns> =
    LazyLock::new(|| Patterns::parse("_.+_(gho|ghc|ghk|del), _.+_(new|old)").unwrap_or_default());

pub struct Rules {
    pub format: Arc<Format>,
    pub columns: Columns,
    /// Of the servers where transactions began, by UUID.
    pub sources: Filter,
    pub accepts_server_filters: bool,
    pub includes_query: bool,
    databases: Filter,
    tables: Filter,
    ignores_built_in: bool,
    ignores_shadow_tables: bool,
    ignored_statements: Patterns,
    accepted_keys: Patterns,
    signal_table: String,
    limits_ddl_to_tables: bool,
    limits_ddl_to_databases: bool,
}

impl Rules {
    pub(super) fn new(values: &mut Values, format: Format) -> Option<Self> {
        let sources = values.filter(SOURCE_INCLUDE, SOURCE_EXCLUDE);
        Some(Self {
            format: Arc::new(format),
            accepts_server_filters: values.is_on(ACCEPT_SERVER_FILTERS),
            columns: Columns::new(values)?,
            sources: if values.is_on(FILTERS_SOURCES) { sources } else { Filter::default() },
            includes_query: values.is_on(INCLUDES_QUERY),
            databases: values.filter(DATABASE_INCLUDE, DATABASE_EXCLUDE),
            tables: values.filter(TABLE_INCLUDE, TABLE_EXCLUDE),
            ignores_built_in: values.is_on(IGNORE_BUILT_IN),
            ignores_shadow_tables: values.is_on(IGNORE_SHADOW_TABLES),
            ignored_statements: values.list(IGNORE_STATEMENTS),
            accepted_keys: values.list(ACCEPT_KEYS),
            signal_table: values.text(SIGNAL_TABLE).into(),
            limits_ddl_to_tables: values.is_on(DDL_OF_TABLES),
            limits_ddl_to_databases: values.is_on(DDL_OF_DATABASES),
        })
    }

    fn captures_database(&self, database: &str) -> bool {
        !(self.ignores_built_in && BUILT_IN.contains(&database)) && self.databases.admits(database)
    }

    pub fn captures(&self, name: &TableName) -> bool {
        self.is_signal_table(name) || self.is_listed(name) && !self.is_shadow(name)
    }

    /// Whether Debezium would capture it with this file, and we do not.
    pub fn is_debeziums_alone(&self, name: &TableName) -> bool {
        self.format.modes.is_debezium && self.is_listed(name) && self.is_shadow(name)
    }

    fn is_listed(&self, name: &TableName) -> bool {
        self.captures_database(&name.database) && self.tables.admits(&name.to_string())
    }

    fn is_shadow(&self, name: &TableName) -> bool {
        self.ignores_shadow_tables && SHADOW_TABLES.matches(&name.table)
    }

    pub fn is_signal_table(&self, name: &TableName) -> bool {
        !self.signal_table.is_empty() && self.signal_table.eq_ignore_ascii_case(&name.to_string())
    }

    /// Whether a change to its definition gets a notice.
    pub fn tells_of(&self, subject: &Subject) -> bool {
        let is_told = |name: &TableName| match self.limits_ddl_to_tables {
            true => self.captures(name),
            false => !self.limits_ddl_to_databases || self.captures_database(&name.database),
        };
        match subject {
            Subject::Database(database) => {
                !self.limits_ddl_to_tables && !self.limits_ddl_to_databases
                    || self.captures_database(database)
            }
            Subject::Index(_) => !self.limits_ddl_to_tables,
            Subject::Created(name) | Subject::Altered(name) | Subject::Dropped(name) => {
                is_told(name)
            }
            Subject::Renamed { from, to } => is_told(from) || is_told(to),
        }
    }

    /// Each expression of the database, table and column lists that matches none of `columns`, with its setting.
    pub fn unmatched(&self, columns: &[(&TableName, &str)]) -> Vec<(&'static str, String)> {
        let names = |spell: fn(&(&TableName, &str)) -> String| {
            Vec::from_iter(columns.iter().map(spell).collect::<BTreeSet<_>>())
        };
        let lists = [
            (
                &self.databases,
                [DATABASE_INCLUDE, DATABASE_EXCLUDE],
                names(|(table, _)| table.database.clone()),
            ),
            (&self.tables, [TABLE_INCLUDE, TABLE_EXCLUDE], names(|(table, _)| table.to_string())),
            (
                &self.columns.filter,
                [COLUMN_INCLUDE, COLUMN_EXCLUDE],
                names(|(table, it)| format!("{table}.{it}")),
            ),
        ];
        let mut unmatched = Vec::new();
        for (filter, settings, names) in &lists {
            for (patterns, setting) in [&filter.include, &filter.exclude].into_iter().zip(settings)
            {
                unmatched.extend(patterns.unmatched(names).map(|it| (setting.name, it.to_owned())));
            }
        }
        unmatched
    }

    pub fn ignores_statements_on(&self, name: &TableName) -> bool {
        self.ignored_statements.matches(&name.to_string())
    }

    pub fn accepts_new_key(&self, name: &TableName) -> bool {
        self.accepted_keys.matches(&name.to_string())
    }

    pub fn column(&self, table: &TableName, column: &str) -> ColumnRule {
        self.columns.rule(table, column, false)
    }

    /// `definitions` are the catalogue's, and `narrow` the columns that it shows as `tinyint(1)`.
    pub fn layout(
        &self,
        table: &Table,
        definitions: Option<&[Definition]>,
        narrow: &[String],
    ) -> Result<Layout, SinkError> {
        let (name, columns) = (&table.name, &self.columns);
        let rules =
            table.columns.iter().map(|it| columns.rule(name, &it.name, narrow.contains(&it.name)));
        let rule = TableRule {
            columns: rules.collect(),
            key: columns.key(table),
            definitions,
            shows_type: &|column, type_name| columns.shows_type(name, &column.name, type_name),
        };
        Layout::new(table, &self.format, &rule)
    }
}
