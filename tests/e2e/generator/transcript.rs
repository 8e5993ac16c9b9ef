//! Runs generated statements, and keeps each table's for the report of a failure.

use std::collections::BTreeMap;

use rowcast_tests::sql::Session;

/// What has been done to each table, as a script that can be pasted.
pub struct Transcript {
    /// What every table's script starts with.
    preamble: String,
    by_table: BTreeMap<String, String>,
}

impl Transcript {
    pub fn new(preamble: String) -> Self {
        Self { preamble, by_table: BTreeMap::new() }
    }

    #[track_caller]
    pub fn run(&mut self, session: &mut Session, table: &str, statement: &str) {
        assert!(self.try_run(session, table, statement), "{}", self.of(table));
    }

    /// Says whether MySQL took the statement.
    pub fn try_run(&mut self, session: &mut Session, table: &str, statement: &str) -> bool {
        let outcome = session.try_run(statement);
        let script = self.by_table.entry(table.into()).or_default();
        *script += &format!("{statement};\n");
        if let Err(error) = &outcome {
            *script += &format!("-- MySQL refused that: {error}\n");
        }
        outcome.is_ok()
    }

    /// Adds a comment to every table's script.
    pub fn note(&mut self, comment: &str) {
        self.by_table.values_mut().for_each(|script| *script += &format!("-- {comment}\n"));
    }

    pub fn of(&self, table: &str) -> String {
        self.preamble.clone() + self.by_table.get(table).map_or("", String::as_str)
    }
}
