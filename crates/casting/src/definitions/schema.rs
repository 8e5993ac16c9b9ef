//! The definitions of many tables, kept current from the statements in a binlog.

use std::collections::BTreeMap;

use super::table_definition::TableDefinition;
use crate::sql::{SchemaChange, TableSource};
use crate::{Charset, Fault, Statement, StreamError, Table, TableName};

/// The definitions of tables at one point of a binlog whose table maps leave something out: one
/// from MySQL 5.7 or MariaDB, or one that was written under `binlog_row_metadata=MINIMAL`.
///
/// [Insert](Self::insert) the definitions that hold where you start to read. Then [`apply`](Self::apply)
/// each statement from [`Handler::statement`](crate::Handler::statement), and answer
/// [`Handler::describe`](crate::Handler::describe) with [`describe`](Self::describe). A table whose
/// definition a statement leaves uncertain is forgotten, so its rows are an error and never wrong.
///
/// A statement that was run with `sql_log_bin=0` cannot be followed. To notice one, compare with
/// `SHOW CREATE TABLE` again whenever `describe` is called.
#[derive(Clone, Debug, Default)]
pub struct Definitions {
    tables: BTreeMap<TableName, TableDefinition>,
    charsets: BTreeMap<String, Charset>,
    folds_names: bool,
}

/// Internal to rowcast: what a change may have given a new definition, or left with none.
#[doc(hidden)]
#[derive(Default)]
pub struct Changed {
    pub tables: Vec<TableName>,
    pub database: Option<String>,
}

impl Definitions {
    /// No definitions. `folds_names` says whether the server's `lower_case_table_names` is set.
    pub fn new(folds_names: bool) -> Self {
        Self { folds_names, ..Self::default() }
    }

    /// The table's definition, if it is known.
    pub fn get(&self, name: &TableName) -> Option<&TableDefinition> {
        self.tables.get(&self.key(name))
    }

    /// Sets a table's definition, or with `None` forgets it.
    pub fn insert(&mut self, name: &TableName, definition: Option<TableDefinition>) {
        let name = self.key(name);
        put(&mut self.tables, name, definition);
    }

    /// The default charset of a database, if it is known.
    pub fn charset(&self, database: &str) -> Option<Charset> {
        self.charsets.get(&self.folded(database)).copied()
    }

    /// Sets the default charset of a database. The labels of a table that is created there later
    /// are known only with it.
    pub fn set_charset(&mut self, database: &str, charset: Option<Charset>) {
        let database = self.folded(database);
        put(&mut self.charsets, database, charset);
    }

    /// Follows one statement. `CREATE TABLE IF NOT EXISTS` counts as creating a table that has no
    /// definition here.
    pub fn apply(&mut self, statement: &Statement) {
        for change in self.changes_of(statement) {
            self.apply_change(&change);
        }
    }

    /// Completes a table as [`TableDefinition::describe`] does.
    pub fn describe(&self, unnamed: &Table) -> Result<Table, StreamError> {
        let unknown = || StreamError::from(Fault::DefinitionUnknown).in_table(&unnamed.name);
        match self.get(&unnamed.name) {
            Some(definition) => definition.describe(unnamed),
            None => unnamed.without_definition().ok_or_else(unknown),
        }
    }

    /// Internal to rowcast: the name under which the table's definition is kept.
    #[doc(hidden)]
    pub fn key(&self, name: &TableName) -> TableName {
        TableName::new(self.folded(&name.database), self.folded(&name.table))
    }

    /// Internal to rowcast: the statement's changes, with such names.
    #[doc(hidden)]
    pub fn changes_of(&self, statement: &Statement) -> Vec<SchemaChange> {
        match self.folds_names {
            true => statement.changes.iter().map(SchemaChange::in_lower_case).collect(),
            false => statement.changes.clone(),
        }
    }

    /// Internal to rowcast: follows one of [`changes_of`](Self::changes_of).
    #[doc(hidden)]
    pub fn apply_change(&mut self, change: &SchemaChange) -> Changed {
        use SchemaChange::*;
        let of_table = |name: &TableName| Changed { tables: vec![name.clone()], database: None };
        let (name, definition) = match change {
            CreateTable { table, if_not_exists: true, .. } if self.tables.contains_key(table) => {
                return Changed::default();
            }
            CreateTable { table, source, .. } => (table, self.created(table, source)),
            AlterTable { table, clauses } => {
                let known = self.tables.get(table).zip(clauses.as_ref());
                (table, known.and_then(|(definition, clauses)| definition.altered(clauses)))
            }
            DropTable(table) => (table, None),
            RenameTable { from, to } => {
                let definition = self.tables.remove(from);
                self.insert(to, definition);
                return Changed { tables: vec![from.clone(), to.clone()], database: None };
            }
            CreateDatabase { name, if_not_exists: true, .. }
                if self.charsets.contains_key(name) =>
            {
                return Changed::default();
            }
            CreateDatabase { name, charset, .. } | AlterDatabase { name, charset } => {
                self.set_charset(name, *charset);
                return Changed { tables: Vec::new(), database: Some(name.clone()) };
            }
            DropDatabase(name) => {
                self.charsets.remove(name);
                let dropped = self.tables.extract_if(.., |table, _| table.database == *name);
                return Changed {
                    tables: dropped.map(|it| it.0).collect(),
                    database: Some(name.clone()),
                };
            }
        };
        self.insert(name, definition);
        of_table(name)
    }

    fn created(&self, table: &TableName, source: &TableSource) -> Option<TableDefinition> {
        match source {
            TableSource::Clauses(clauses) => {
                let charset = self.charset(&table.database);
                TableDefinition { charset, ..TableDefinition::default() }.altered(clauses)
            }
            TableSource::Like(other) => self.tables.get(other).cloned(),
            TableSource::Unknown => None,
        }
    }

    /// Internal to rowcast: a database's or a table's name as it is kept here.
    #[doc(hidden)]
    pub fn folded(&self, name: &str) -> String {
        if self.folds_names { name.to_lowercase() } else { name.into() }
    }
}

fn put<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    };
}
