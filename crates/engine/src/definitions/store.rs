//! The tables' definitions at the stream's position, and which of them are yet to be stored.

use std::collections::BTreeSet;

use rowcast_casting::sql::SchemaChange;
use rowcast_casting::{Changed, Charset, Definitions, Statement, TableDefinition, TableName};

use crate::state::json::Unwritable;
use crate::state::{StateWriter, StoredDatabase, StoredDefinition, StoredDefinitions};

/// A longer definition is kept only in memory, since it might not fit in one Kafka record.
const MAX_STORED_BYTES: usize = 512 << 10;

#[derive(Default)]
pub struct DefinitionStore {
    definitions: Definitions,
    folds_names: bool,
    /// The tables whose definitions were worked out from DDL, and have not been confirmed since.
    derived: BTreeSet<TableName>,
    unsaved_tables: BTreeSet<TableName>,
    unsaved_databases: BTreeSet<String>,
}

/// A definition, and whether it is yet to be confirmed.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub definition: &'a TableDefinition,
    pub is_derived: bool,
}

impl DefinitionStore {
    pub fn empty(folds_names: bool) -> Self {
        Self { definitions: Definitions::new(folds_names), folds_names, ..Self::default() }
    }

    /// A stored definition that cannot be read counts as unknown.
    pub fn new(stored: &StoredDefinitions, folds_names: bool) -> Self {
        let mut store = Self::empty(folds_names);
        for (name, StoredDefinition { sql, derived }) in &stored.tables {
            store.definitions.insert(name, sql.parse().ok());
            store.derived.extend(derived.then(|| name.clone()));
        }
        for (name, StoredDatabase { charset }) in &stored.databases {
            store.definitions.set_charset(name, Charset::named(charset));
        }
        store
    }

    /// A store that has only this definition of the table, and the charset of its database.
    pub fn for_replay(&self, name: &TableName, definition: Option<StoredDefinition>) -> Self {
        let (key, mut stored) = (self.key(name), StoredDefinitions::default());
        let database = self.stored_database(&key.database);
        stored.databases.extend(database.map(|it| (key.database.clone(), it)));
        stored.tables.extend(definition.map(|it| (key, it)));
        Self::new(&stored, self.folds_names)
    }

    /// The table's definition as it is stored, unless it is unknown or too long.
    pub fn stored(&self, name: &TableName) -> Option<StoredDefinition> {
        let Known { definition, is_derived } = self.get(name)?;
        Some(StoredDefinition { sql: definition.to_string(), derived: is_derived })
            .filter(|it| it.sql.len() <= MAX_STORED_BYTES)
    }

    fn stored_database(&self, name: &str) -> Option<StoredDatabase> {
        self.definitions.charset(name).map(|it| StoredDatabase { charset: it.name().into() })
    }

    /// For a store that is never saved: whether the table's definition has changed since the last call.
    pub fn take_change_of(&mut self, name: &TableName) -> bool {
        !self.unsaved_tables.is_empty()
            && std::mem::take(&mut self.unsaved_tables).contains(&self.key(name))
    }

    /// These definitions are to be stored in place of all of `stored`.
    pub fn replace(&mut self, stored: &StoredDefinitions) {
        self.unsaved_tables.extend(stored.tables.keys().cloned());
        self.unsaved_databases.extend(stored.databases.keys().cloned());
    }

    /// The name under which a table's definition is kept, and by which [changes](Self::changes_of) call it.
    pub fn key(&self, name: &TableName) -> TableName {
        self.definitions.key(name)
    }

    /// The same for a database's charset.
    pub fn database_key(&self, name: &str) -> String {
        self.definitions.folded(name)
    }

    pub fn changes_of(&self, statement: &Statement) -> Vec<SchemaChange> {
        self.definitions.changes_of(statement)
    }

    pub fn get(&self, name: &TableName) -> Option<Known<'_>> {
        let is_derived = self.derived.contains(&self.key(name));
        Some(Known { definition: self.definitions.get(name)?, is_derived })
    }

    pub fn has_charset(&self, database: &str) -> bool {
        self.definitions.charset(database).is_some()
    }

    /// Sets a definition that the server has confirmed, or with `None` forgets the table's.
    pub fn set(&mut self, name: &TableName, definition: Option<TableDefinition>) {
        let name = self.key(name);
        if self.derived.remove(&name) || self.definitions.get(&name) != definition.as_ref() {
            self.definitions.insert(&name, definition);
            self.unsaved_tables.insert(name);
        }
    }

    pub fn set_charset(&mut self, database: &str, charset: Charset) {
        self.definitions.set_charset(database, Some(charset));
        self.unsaved_databases.insert(self.database_key(database));
    }

    /// For a reader that keeps every definition that it comes across.
    pub fn follow(&mut self, statement: &Statement) {
        self.changes_of(statement).iter().for_each(|change| drop(self.apply(change)));
    }

    /// Follows one change, and returns the tables that it has given other definitions, or none.
    pub fn apply(&mut self, change: &SchemaChange) -> Vec<TableName> {
        let had_charset = |name: &String| self.has_charset(name);
        let had_database = matches!(change, SchemaChange::DropDatabase(name) if had_charset(name));
        let had_table = |name: &TableName| self.definitions.get(name).is_some();
        let was_known = match change {
            SchemaChange::CreateTable { table, .. }
            | SchemaChange::AlterTable { table, .. }
            | SchemaChange::DropTable(table) => had_table(table),
            SchemaChange::RenameTable { from, to } => had_table(from) || had_table(to),
            _ => true,
        };
        let Changed { tables, database } = self.definitions.apply_change(change);
        for name in &tables {
            let is_known = self.definitions.get(name).is_some();
            match is_known {
                true => self.derived.insert(name.clone()),
                false => self.derived.remove(name),
            };
            self.unsaved_tables.extend((was_known || is_known).then(|| name.clone()));
        }
        let is_drop = matches!(change, SchemaChange::DropDatabase(_));
        self.unsaved_databases.extend(database.filter(|_| had_database || !is_drop));
        tables
    }

    #[inline]
    pub fn save(&mut self, states: &mut StateWriter<'_>) -> Result<(), Unwritable> {
        if self.unsaved_tables.is_empty() && self.unsaved_databases.is_empty() {
            return Ok(());
        }
        for name in std::mem::take(&mut self.unsaved_tables) {
            states.definition(&name, self.stored(&name).as_ref())?;
        }
        for name in std::mem::take(&mut self.unsaved_databases) {
            states.database(&name, self.stored_database(&name).as_ref())?;
        }
        Ok(())
    }
}
