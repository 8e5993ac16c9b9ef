//! What a statement that was logged as text means for each table's topic.

use rowcast_casting::sql::Effect;
use rowcast_casting::{Fault, Statement, StreamError, TableName};

use super::Ledger;

impl Ledger {
    /// With `folds_names` the server ignores the letter case of table names, and statements may too.
    pub fn apply(&mut self, statement: &Statement, folds_names: bool) -> Result<(), StreamError> {
        let spelt = |ledger: &Self, name: &TableName| ledger.spelt(name, folds_names);
        for effect in &statement.effects {
            match effect {
                Effect::Dml { target } => {
                    let target = target.as_ref().map(|name| spelt(self, name));
                    self.check_dml(target.as_ref(), statement.databases.as_deref())?;
                }
                Effect::Created { table, certain } => self.created(&spelt(self, table), *certain),
                Effect::Dropped(table) => self.removed(&spelt(self, table), "DROP TABLE"),
                Effect::DatabaseDropped(database) => {
                    let is_in = |name: &TableName| {
                        name.database == *database
                            || folds_names && is_alike(&name.database, database)
                    };
                    for name in self.names().into_iter().filter(is_in) {
                        self.removed(&name, "DROP DATABASE");
                    }
                }
                Effect::Renamed { from, to } => {
                    self.removed(&spelt(self, from), "it was renamed");
                    self.gained(&spelt(self, to), "a table was renamed to it");
                }
                Effect::LostRows(table, cause) => self.flag(&spelt(self, table), cause),
                Effect::GainedRows(table, cause) => self.gained(&spelt(self, table), cause),
                Effect::Altered(table, alteration) => {
                    self.alter(&spelt(self, table), alteration, statement.mode.strict);
                }
                Effect::ForeignKeyAdded(_) => {}
            }
        }
        Ok(())
    }

    /// A statement's table, as table maps spell it.
    pub fn spelt(&self, name: &TableName, folds_names: bool) -> TableName {
        if !folds_names {
            return name.clone();
        }
        let is_same = |known: &&TableName| {
            is_alike(&known.database, &name.database) && is_alike(&known.table, &name.table)
        };
        let lower = || TableName::new(name.database.to_lowercase(), name.table.to_lowercase());
        self.tables.keys().find(is_same).cloned().unwrap_or_else(lower)
    }

    /// Triggers and stored functions can write any table, so only the databases that the server
    /// lists for the statement bound what it changed.
    fn check_dml(
        &self,
        target: Option<&TableName>,
        databases: Option<&[String]>,
    ) -> Result<(), StreamError> {
        let has_captured_tables = |database: &String| {
            self.iter().any(|(name, state)| !state.uncaptured && is_alike(&name.database, database))
        };
        let captured_target = target.filter(|name| self.rules.captures(name));
        let is_harmless = captured_target.is_none()
            && databases.is_some_and(|databases| !databases.iter().any(has_captured_tables));
        if is_harmless || target.is_some_and(|name| self.rules.ignores_statements_on(name)) {
            return Ok(());
        }
        let error = StreamError::from(Fault::StatementFormat);
        Err(target.into_iter().fold(error, StreamError::in_table))
    }

    fn created(&mut self, name: &TableName, is_certain: bool) {
        if is_certain && self.get(name).is_some() {
            self.disturbed.insert(name.clone());
        }
        match self.get(name) {
            _ if !self.rules.captures(name) => {}
            None => drop(self.edit(name)),
            Some(state) if state.needs_resync.is_some() && state.copy.is_none() => {
                if self.snapshots.resyncs_automatically {
                    self.resync(name, false);
                }
            }
            // It was met in the catalogue, ahead of the stream, which now brings all of its rows.
            Some(state) if is_certain && !state.published && state.needs_resync.is_none() => {
                let requested = state.copy.clone().filter(|copy| copy.requested);
                self.edit(name).assumed = false;
                self.set_copy(name, requested);
            }
            Some(_) => {}
        }
    }

    /// A copy that is owed stays so: another table may take the name before it is read.
    fn removed(&mut self, name: &TableName, cause: &str) {
        match self.get(name) {
            Some(state) if !state.published && !state.assumed && state.copy.is_none() => {
                self.forget(name)
            }
            _ => self.flag(name, cause),
        }
    }

    fn gained(&mut self, name: &TableName, cause: &str) {
        if self.rules.captures(name) {
            self.flag_gain(name, cause);
        }
    }
}

/// Whether the statement can have changed what the table's rows hold. It errs towards yes.
pub fn may_change_rows(statement: &Statement, name: &TableName) -> bool {
    let is_it = |other: &TableName| {
        is_alike(&other.database, &name.database) && is_alike(&other.table, &name.table)
    };
    statement.effects.iter().any(|effect| match effect {
        Effect::Dml { target: Some(target) } => is_it(target),
        Effect::Dml { target: None } => statement.databases.as_ref().is_none_or(|databases| {
            databases.iter().any(|database| is_alike(database, &name.database))
        }),
        Effect::DatabaseDropped(database) => is_alike(database, &name.database),
        Effect::Renamed { from, to } => is_it(from) || is_it(to),
        Effect::Dropped(table)
        | Effect::LostRows(table, _)
        | Effect::GainedRows(table, _)
        | Effect::Altered(table, _) => is_it(table),
        Effect::Created { .. } | Effect::ForeignKeyAdded(_) => false,
    })
}

/// Whether a trigger or a stored function that the statement ran can have written the table.
pub fn may_reach(statement: &Statement, name: &TableName) -> bool {
    let is_used =
        |used: &Vec<String>| used.iter().any(|database| is_alike(database, &name.database));
    statement.is_dml() && statement.databases.as_ref().is_none_or(is_used)
}

pub(super) fn is_alike(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}
