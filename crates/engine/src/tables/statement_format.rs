//! Writes that were logged as SQL text, with no rows.

use rowcast_casting::{Fault, StreamError, TableName};

use super::{Ledger, is_alike};

impl Ledger {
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

    /// The account may be told a trigger's name, and not its table.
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

    /// The catalogue shows no trigger on the table, but it is ahead of the stream.
    pub fn pass_over(&mut self, name: &TableName, databases: &[String]) {
        self.edit_any(name).passed_over.extend(databases.iter().cloned());
    }

    /// The stream has reached the catalogue's time, and no trigger was dropped on the way.
    pub fn trust_passed_over(&mut self) {
        self.take_passed_over(|_| true);
    }

    /// These tables may have lost a trigger that ran for a statement which was passed over.
    pub(super) fn doubt_passed_over(&mut self, is_doubted: impl Fn(&TableName) -> bool) {
        let databases = self.take_passed_over(is_doubted);
        if databases.is_empty() {
            return;
        }
        for name in self.captured() {
            if databases.iter().any(|it| is_alike(it, &name.database)) {
                self.flag_gain(
                    &name,
                    "a trigger may have written it in a statement-format session",
                );
            }
        }
    }

    fn take_passed_over(&mut self, is_chosen: impl Fn(&TableName) -> bool) -> Vec<String> {
        let chosen = self.iter().filter(|(name, it)| !it.passed_over.is_empty() && is_chosen(name));
        let mut databases = Vec::new();
        for name in chosen.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            let state = self.edit(&name);
            databases.extend(std::mem::take(&mut state.passed_over));
            if state.uncaptured && !state.published && state.triggers.is_empty() {
                self.forget(&name);
            }
        }
        databases
    }
}
