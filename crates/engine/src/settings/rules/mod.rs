//! Which tables are captured, and what the settings say of each.

mod hiding;
mod unmatched;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use rowcast_casting::sql::{Definition, Subject};
use rowcast_casting::{Table, TableName};
use rowcast_sink::{Concealment, Format, Hidden, Layout, SinkError, TableRule, UnfitKind};

pub use self::unmatched::Unmatched;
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
    /// The text of `table.include.list`.
    listed_tables: String,
    released: Patterns,
    allows_unmatched: bool,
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
            listed_tables: values.text(TABLE_INCLUDE).into(),
            released: values.list(RELEASED),
            allows_unmatched: values.is_on(ALLOWS_UNMATCHED),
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

    /// By the settings alone. A table can also be left out for what it was called before.
    pub fn captures(&self, name: &TableName) -> bool {
        self.is_signal_table(name) || self.is_listed(name) && !self.is_shadow(name)
    }

    /// Whether the lists take it, and only its name leaves it out.
    pub fn is_taken_for_shadow(&self, name: &TableName) -> bool {
        self.is_listed(name) && self.is_shadow(name)
    }

    /// The captured tables that the settings name one by one.
    pub fn named_tables(&self) -> impl Iterator<Item = TableName> {
        self.plain_tables().filter(|name| self.captures(name))
    }

    /// The tables that the settings name, and that the rules for databases leave out.
    pub fn overruled_tables(&self) -> impl Iterator<Item = TableName> {
        self.plain_tables().filter(|name| !self.captures(name))
    }

    fn plain_tables(&self) -> impl Iterator<Item = TableName> {
        let names = self.tables.include.plain_names().chain([self.signal_table.as_str()]);
        names
            .filter_map(|name| name.split_once('.'))
            .map(|(database, it)| TableName::new(database, it))
    }

    /// The databases that the settings name one by one, if all their tables are wanted.
    pub fn named_databases(&self) -> impl Iterator<Item = &str> {
        let names = self.databases.include.plain_names();
        names.filter(|name| self.tables.include.is_empty() && self.captures_database(name))
    }

    fn is_listed(&self, name: &TableName) -> bool {
        self.captures_database(&name.database) && self.tables.admits(&name.to_string())
    }

    fn is_shadow(&self, name: &TableName) -> bool {
        self.ignores_shadow_tables
            && SHADOW_TABLES.matches(&name.table)
            && !unmatched::holds(&self.listed_tables, &name.table)
    }

    pub fn is_signal_table(&self, name: &TableName) -> bool {
        !self.signal_table.is_empty() && self.signal_table.eq_ignore_ascii_case(&name.to_string())
    }

    /// Whether a change to its definition gets a notice. `has_captured` says whether a database
    /// has a captured table.
    pub fn tells_of(&self, subject: &Subject, has_captured: impl Fn(&str) -> bool) -> bool {
        // A list of tables alone leaves out the other databases without naming any.
        let is_captured = |database: &str| {
            let is_chosen = self.tables.include.is_empty() || !self.databases.include.is_empty();
            self.captures_database(database) && (is_chosen || has_captured(database))
        };
        let is_told = |name: &TableName| {
            self.captures(name)
                || !self.limits_ddl_to_tables
                    && (!self.limits_ddl_to_databases || is_captured(&name.database))
        };
        match subject {
            Subject::Database(database) => {
                !self.limits_ddl_to_tables && !self.limits_ddl_to_databases || is_captured(database)
            }
            Subject::Index { table, .. } => !self.limits_ddl_to_tables && is_told(table),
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

    /// `definitions` are the catalogue's, and `narrow` the columns that it shows as `tinyint(1)`.
    pub fn layout(
        &self,
        (table, hidden): (&Table, &Hidden),
        definitions: Option<&[Definition]>,
        narrow: &[String],
    ) -> Result<Layout, SinkError> {
        let (name, columns) = (&table.name, &self.columns);
        let (key, named_key, mut rules) =
            (columns.key(table), columns.named_key(table), Vec::new());
        for (index, column) in table.columns.iter().enumerate() {
            let hiding = self.column_hiding(name, &column.name, hidden);
            let rule = columns.rule(name, &column.name, narrow.contains(&column.name));
            let rule = columns.conceal(rule, hiding.as_ref());
            let is_excluded =
                !rule.included && hiding.as_ref().is_some_and(|it| it.how != Concealment::Omitted);
            let leak = if self.includes_query && hiding.is_some() {
                "it is hidden, and include.query would show it"
            } else if is_excluded && key.contains(&index) && !named_key.contains(&index) {
                "it is excluded, and the key would show it"
            } else {
                rules.push(rule);
                continue;
            };
            return Err(UnfitKind::MaskIneffective.at(name, Some(&column.name), leak.into()));
        }
        let rule = TableRule {
            columns: rules,
            key,
            definitions,
            shows_type: &|column, type_name| columns.shows_type(name, &column.name, type_name),
        };
        Layout::new(table, &self.format, &rule)
    }
}
