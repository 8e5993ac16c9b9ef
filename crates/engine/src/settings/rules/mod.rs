//! Which tables are captured, and what the settings say of each table.

mod hiding;

use std::collections::BTreeSet;
use std::sync::Arc;

use rowcast_casting::sql::{Definition, Subject};
use rowcast_casting::{Column, Table, TableName};
use rowcast_records::error::{RecordError, UnfitKind};
use rowcast_records::format::Format;
use rowcast_records::schema::{FieldHistory, Layout, TableRule};
use rowcast_records::transform::Route;

use super::columns::Columns;
use super::patterns::{Filter, Patterns};
use super::{names, spelling};
use crate::mysql::CatalogueColumn;
use crate::state::{Concealment, Hidden, TableState};

const BUILT_IN_DATABASES: [&str; 4] = ["mysql", "information_schema", "performance_schema", "sys"];

/// gh-ost and pt-online-schema-change name their working tables `_TABLE_SUFFIX`.
const SHADOW_SUFFIXES: [&str; 6] = ["gho", "ghc", "ghk", "del", "new", "old"];

/// The settings that decide which changes are published, and in what form.
pub struct Rules {
    pub format: Arc<Format>,
    pub columns: Columns,
    /// The servers whose transactions are published, by the UUID in a transaction's GTID.
    pub sources: Filter,
    /// Whether the connector runs although the server filters its binlog or its replication.
    pub accepts_server_filters: bool,
    /// Whether each record holds the SQL statement that made its change.
    pub includes_query: bool,
    pub databases: Filter,
    /// It matches `db.table`, as the lists of tables below do.
    pub tables: Filter,
    /// The text of `table.include.list`.
    pub table_include_text: String,
    /// The tables and columns that are published although they were hidden under a former name.
    pub released: Patterns,
    /// Whether the connector starts although a mask or an exclusion looks mistyped.
    pub allows_unmatched: bool,
    /// Whether MySQL's own databases are left out.
    pub ignores_built_in: bool,
    /// Whether the working tables of online schema change tools are left out.
    pub ignores_shadow_tables: bool,
    /// The tables whose statement-format changes are skipped.
    pub ignored_statements: Patterns,
    /// The tables whose key may change.
    pub accepted_keys: Patterns,
    /// Debezium's signal table, as `db.table`.
    pub signal_table: Option<String>,
    /// Whether schema change records are published only for captured tables.
    pub limits_ddl_to_tables: bool,
    /// Whether schema change records are published only for captured databases.
    pub limits_ddl_to_databases: bool,
}

impl Rules {
    /// Whether the lists of databases admit this one. The lists of tables may still leave all of it out.
    pub fn captures_database(&self, database: &str) -> bool {
        !(self.ignores_built_in && BUILT_IN_DATABASES.contains(&database))
            && self.databases.admits(database)
    }

    /// Whether the settings capture the table by its present name. It can still be left out because
    /// of a former name: see [`Self::withholds`].
    pub fn captures(&self, name: &TableName) -> bool {
        self.is_signal_table(name) || self.is_listed(name) && !self.is_shadow(name)
    }

    /// Whether the lists include the table, and it is left out only because it is named like the
    /// working table of an online schema change tool.
    pub fn is_taken_for_shadow(&self, name: &TableName) -> bool {
        self.is_listed(name) && self.is_shadow(name)
    }

    /// The captured tables that the settings name one by one.
    pub fn named_tables(&self) -> impl Iterator<Item = TableName> {
        self.plain_tables().filter(|name| self.captures(name))
    }

    /// The tables that the settings name one by one, but whose database is not captured.
    pub fn overruled_tables(&self) -> impl Iterator<Item = TableName> {
        self.plain_tables().filter(|name| !self.captures(name))
    }

    fn plain_tables(&self) -> impl Iterator<Item = TableName> {
        let names = self.tables.include.plain_names().chain(self.signal_table.as_deref());
        names
            .filter_map(|name| name.split_once('.'))
            .map(|(database, it)| TableName::new(database, it))
    }

    /// The databases that the settings name one by one, if all their tables are wanted.
    pub fn named_databases(&self) -> impl Iterator<Item = &str> {
        let names = self.databases.include.plain_names();
        names.filter(|name| self.tables.include.is_empty() && self.captures_database(name))
    }

    /// Whether tables are captured by a list of those to include, so that none can be excluded.
    pub fn lists_tables(&self) -> bool {
        !self.tables.include.is_empty()
    }

    fn is_listed(&self, name: &TableName) -> bool {
        self.captures_database(&name.database) && self.tables.admits(&name.to_string())
    }

    fn is_shadow(&self, name: &TableName) -> bool {
        self.ignores_shadow_tables
            && has_shadow_name(&name.table)
            && !spelling::spells_out(&self.table_include_text, &name.table)
    }

    pub fn is_signal_table(&self, name: &TableName) -> bool {
        self.signal_table.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(&name.to_string()))
    }

    /// Whether DDL on `subject` is published as a schema change record. `has_captured` says whether
    /// a database has a captured table.
    pub fn publishes_schema_change(
        &self,
        subject: &Subject,
        has_captured: impl Fn(&str) -> bool,
    ) -> bool {
        // An include list of tables, with none of databases, leaves out each database that has no
        // captured table.
        let is_captured = |database: &str| {
            let is_chosen = self.tables.include.is_empty() || !self.databases.include.is_empty();
            self.captures_database(database) && (is_chosen || has_captured(database))
        };
        let is_published = |name: &TableName| {
            self.captures(name)
                || !self.limits_ddl_to_tables
                    && (!self.limits_ddl_to_databases || is_captured(&name.database))
        };
        match subject {
            Subject::Database(database) => {
                !self.limits_ddl_to_tables && !self.limits_ddl_to_databases || is_captured(database)
            }
            Subject::Index { table, .. } => !self.limits_ddl_to_tables && is_published(table),
            Subject::Created(name) | Subject::Altered(name) | Subject::Dropped(name) => {
                is_published(name)
            }
            Subject::Renamed { from, to } => is_published(from) || is_published(to),
        }
    }

    /// Each expression of the database, table and column lists that matches none of `columns`,
    /// after the name of its setting.
    pub fn unmatched(&self, columns: &[(&TableName, &str)]) -> Vec<(&'static str, String)> {
        let names_by = |spell: fn(&(&TableName, &str)) -> String| {
            Vec::from_iter(columns.iter().map(spell).collect::<BTreeSet<_>>())
        };
        let lists = [
            (
                &self.databases,
                [names::DATABASE_INCLUDE, names::DATABASE_EXCLUDE],
                names_by(|(table, _)| table.database.clone()),
            ),
            (
                &self.tables,
                [names::TABLE_INCLUDE, names::TABLE_EXCLUDE],
                names_by(|(table, _)| table.to_string()),
            ),
            (
                &self.columns.filter,
                [names::COLUMN_INCLUDE, names::COLUMN_EXCLUDE],
                names_by(|(table, it)| format!("{table}.{it}")),
            ),
        ];
        let mut unmatched = Vec::new();
        for (filter, settings, names) in &lists {
            for (patterns, setting) in [&filter.include, &filter.exclude].into_iter().zip(settings)
            {
                unmatched.extend(patterns.unmatched(names).map(|it| (*setting, it.to_owned())));
            }
        }
        unmatched
    }

    /// Where the table's new rows go, after any moves to new topics.
    pub fn route(&self, name: &TableName, state: Option<&TableState>) -> Route {
        self.format.route(name).to_version(state.map(|it| it.topic_version).unwrap_or_default())
    }

    pub fn ignores_statements_on(&self, name: &TableName) -> bool {
        self.ignored_statements.matches(&name.to_string())
    }

    pub fn accepts_new_key(&self, name: &TableName) -> bool {
        self.accepted_keys.matches(&name.to_string())
    }

    /// The fields of the table's records on a new topic. It fails if a hidden column would show all
    /// the same.
    ///
    /// `definitions` are the columns as the catalogue defines them. `catalogue` gives their display
    /// widths and defaults, and may be empty.
    pub fn layout(
        &self,
        table: &Table,
        hidden: &Hidden,
        definitions: Option<&[Definition]>,
        catalogue: &[CatalogueColumn],
    ) -> Result<Layout, RecordError> {
        self.layout_after(&FieldHistory::default(), table, hidden, definitions, catalogue)
    }

    /// Like [`Self::layout`], for a topic whose fields have this history.
    pub fn layout_after(
        &self,
        history: &FieldHistory,
        table: &Table,
        hidden: &Hidden,
        definitions: Option<&[Definition]>,
        catalogue: &[CatalogueColumn],
    ) -> Result<Layout, RecordError> {
        let listed = |column: &Column| catalogue.iter().find(|it| it.name == column.name);
        let (name, columns) = (&table.name, &self.columns);
        let (key, named_key, mut rules) =
            (columns.key(table), columns.named_key(table), Vec::new());
        for (index, column) in table.columns.iter().enumerate() {
            let hiding = self.column_hiding(name, &column.name, hidden);
            let is_narrow = listed(column).is_some_and(CatalogueColumn::is_tinyint_1);
            let rule = columns.rule(name, &column.name, is_narrow);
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
            defaults: table.columns.iter().map(|it| listed(it)?.default.as_deref()).collect(),
            history,
            accepts_new_key: self.accepts_new_key(name),
            shows_type: &|column, type_name| columns.shows_type(name, &column.name, type_name),
        };
        Layout::new(table, &self.format, &rule)
    }
}

fn has_shadow_name(table: &str) -> bool {
    let parts = table.strip_prefix('_').and_then(|rest| rest.rsplit_once('_'));
    parts.is_some_and(|(original, suffix)| {
        !original.is_empty() && SHADOW_SUFFIXES.contains(&suffix.to_lowercase().as_str())
    })
}

#[cfg(test)]
mod tests {
    use super::has_shadow_name;

    #[test]
    fn only_the_working_tables_of_schema_change_tools_are_shadows() {
        for table in ["_t_gho", "_a_b_GHC", "__t_new", "___old", "_t_20240101000000_del"] {
            assert!(has_shadow_name(table), "{table}");
        }
        for table in ["t_new", "_new", "__new", "_t_news", "_t_new_"] {
            assert!(!has_shadow_name(table), "{table}");
        }
    }
}
