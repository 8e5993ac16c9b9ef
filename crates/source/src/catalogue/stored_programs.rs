//! The stored code that a statement can run: triggers, and functions that it calls itself or
//! through a view.

use std::collections::BTreeSet;

use rowcast_engine::mysql::{SourceError, Triggers};

use crate::client::Mysql;

impl Mysql {
    /// The triggers of a database that can have run from `since` on, in seconds since 1970.
    ///
    /// The catalogue shows triggers only to an account with the TRIGGER privilege. The performance
    /// schema lists the triggers that the server has loaded since it started, and needs only
    /// SELECT.
    pub fn triggers(&mut self, database: &str, since: u32) -> Result<Triggers, SourceError> {
        let mut found: Vec<(String, Option<String>)> = self.query_with(
            "SELECT trigger_name, event_object_table FROM information_schema.triggers WHERE trigger_schema = ?",
            (database,),
        )?;
        let account = self.account()?;
        let grants: Vec<u8> = self.query_with(
            "SELECT 1 FROM information_schema.user_privileges WHERE privilege_type = 'TRIGGER' \
             AND grantee = ? UNION SELECT 1 FROM information_schema.schema_privileges \
             WHERE privilege_type = 'TRIGGER' AND grantee = ? AND REPLACE(table_schema, '\\_', '_') = ?",
            (&account, &account, database),
        )?;
        if !grants.is_empty() {
            return Ok(Triggers { found, are_all: true });
        }
        let loaded = match self.loaded_triggers(database, since) {
            Err(SourceError::Denied(_)) => None,
            loaded => loaded?,
        };
        let are_all = loaded.is_some();
        for name in loaded.into_iter().flatten() {
            if !found.iter().any(|(known, _)| known.eq_ignore_ascii_case(&name)) {
                found.push((name, None));
            }
        }
        Ok(Triggers { found, are_all })
    }

    /// The names of the triggers that the performance schema lists. `None` if that list may be
    /// incomplete, because it overflowed or because the server restarted after `since`.
    fn loaded_triggers(
        &mut self,
        database: &str,
        since: u32,
    ) -> Result<Option<Vec<String>>, SourceError> {
        let names = self.query_with(
            "SELECT object_name FROM performance_schema.events_statements_summary_by_program \
             WHERE object_type = 'TRIGGER' AND LOWER(object_schema) = LOWER(?)",
            (database,),
        )?;
        let conditions_met: Vec<u8> = self.query_with(
            "SELECT 1 FROM performance_schema.global_status WHERE @@performance_schema AND \
             (variable_name = 'Performance_schema_program_lost' AND variable_value = '0' OR \
             variable_name = 'Uptime' AND UNIX_TIMESTAMP() - variable_value <= ?)",
            (since,),
        )?;
        Ok((conditions_met.len() == 2).then_some(names))
    }

    /// The names of all views that the account can see, in lower case.
    pub fn view_names(&mut self) -> Result<BTreeSet<String>, SourceError> {
        let names: Vec<String> = self.query(
            "SELECT table_name FROM information_schema.tables WHERE table_type = 'VIEW' AND table_schema <> 'sys'",
        )?;
        Ok(names.iter().map(|name| name.to_lowercase()).collect())
    }

    /// Whether `word(...)` calls a stored function, as opposed to a keyword or a built-in
    /// function. This session has no default database, and only the call of a stored function fails
    /// for lack of one.
    pub fn is_stored_function(&mut self, word: &str) -> Result<bool, SourceError> {
        const NO_DATABASE: u16 = 1046;
        const SYNTAX: u16 = 1064;
        const PARAMETER_COUNT: u16 = 1582;
        if !word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return Ok(true);
        }
        match self.connection.check_statement(&format!("SELECT {word}()")) {
            Ok(()) => Ok(false),
            Err(error) => match error.code {
                Some(NO_DATABASE) => Ok(true),
                Some(SYNTAX | PARAMETER_COUNT) => Ok(false),
                _ => Err(error.into()),
            },
        }
    }
}
