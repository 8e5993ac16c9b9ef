//! What follows for the tables from writes that were logged as SQL text, with no rows.

use rowcast_casting::{Fault, StreamError, TableName};

use super::table_states::TableStates;
use crate::names::is_alike;
use crate::state::Evidence;

impl TableStates {
    /// Triggers and stored functions can write any table, so only the databases that the server
    /// lists for the statement bound what it changed.
    pub fn check_dml(
        &self,
        target: Option<&TableName>,
        databases: Option<&[String]>,
    ) -> Result<(), StreamError> {
        let is_harmless = target.is_none_or(|name| !self.captures(name))
            && databases.is_some_and(|all| !all.iter().any(|it| self.has_captured_in(it)));
        if is_harmless || target.is_some_and(|name| self.rules.ignores_statements_on(name)) {
            return Ok(());
        }
        let error = StreamError::from(Fault::StatementFormat);
        Err(target.into_iter().fold(error, StreamError::in_table))
    }

    /// Remembers a trigger's table, since the server may tell the account only the trigger's name.
    pub(super) fn note_trigger(&mut self, trigger: &str, table: &TableName) {
        let trigger = trigger.to_lowercase();
        if let Some(earlier) = self.table_of_trigger(&table.database, &trigger).cloned() {
            self.edit(&earlier).triggers.remove(&trigger);
        }
        let is_relevant = self.has_captured_in(&table.database);
        if is_relevant && (self.get(table).is_some() || !self.rules.captures(table)) {
            self.edit_any(table).triggers.insert(trigger);
        }
    }

    pub fn table_of_trigger(&self, database: &str, trigger: &str) -> Option<&TableName> {
        let trigger = trigger.to_lowercase();
        let mut tables = self.iter().filter(|(_, state)| state.triggers.contains(&trigger));
        tables.find(|(name, _)| name.database == database).map(|(name, _)| name)
    }

    /// A write was ignored because the catalogue shows no trigger on its table. That is not yet
    /// certain, since the catalogue is ahead of the stream.
    pub fn note_ignored_write(&mut self, name: &TableName, databases: &[String]) {
        self.edit_any(name).unconfirmed_writes.extend(databases.iter().cloned());
    }

    /// The stream has reached the catalogue's time, and no trigger was dropped on the way.
    pub fn confirm_ignored_writes(&mut self) {
        self.take_unconfirmed_writes(|_| true);
    }

    /// These tables may have lost a trigger that ran for a statement which was ignored.
    pub(super) fn doubt_ignored_writes(&mut self, is_doubted: impl Fn(&TableName) -> bool) {
        let databases = self.take_unconfirmed_writes(is_doubted);
        if databases.is_empty() {
            return;
        }
        for name in self.captured() {
            if databases.iter().any(|it| is_alike(it, &name.database)) {
                self.flag_new_rows(
                    &name,
                    "a trigger may have written it in a statement-format session",
                    Evidence::Doubt,
                );
            }
        }
    }

    fn take_unconfirmed_writes(&mut self, is_chosen: impl Fn(&TableName) -> bool) -> Vec<String> {
        let chosen =
            self.iter().filter(|(name, it)| !it.unconfirmed_writes.is_empty() && is_chosen(name));
        let mut databases = Vec::new();
        for name in chosen.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            let state = self.edit(&name);
            databases.extend(std::mem::take(&mut state.unconfirmed_writes));
            if state.phase.is_uncaptured() && !state.published && state.triggers.is_empty() {
                self.forget(&name);
            }
        }
        databases
    }
}
