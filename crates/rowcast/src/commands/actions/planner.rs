//! What the planning of one table's action works with.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::TableDescription;
use rowcast_engine::state::{StoredState, TableState};
use rowcast_source::Mysql;
use rowcast_worker::api::PlannedAction;

use crate::context::Context;
use crate::tables;

pub struct Planner<'a> {
    pub context: &'a Context<'a>,
    pub mysql: &'a mut Mysql,
    pub stored: &'a StoredState,
    pub published: &'a BTreeSet<TableName>,
    pub name: &'a TableName,
    pub state: TableState,
    /// It starts with only the table's name.
    pub planned: PlannedAction,
    pub is_gone: bool,
}

impl Planner<'_> {
    /// `None` for a table that no longer exists.
    pub fn describe(&mut self) -> Result<Option<TableDescription>, Failure> {
        (!self.is_gone).then(|| tables::describe(self.mysql, self.name)).transpose()
    }

    /// The table's topic, for a sentence.
    pub fn topic(&self) -> String {
        let route = self.context.rules.route(self.name, Some(&self.state));
        route.topic().unwrap_or("its topics").into()
    }

    pub fn say(&mut self, sentence: impl Into<String>) {
        self.planned.consequences.push(sentence.into());
    }

    pub fn warn(&mut self, sentence: String) {
        self.planned.warnings.push(sentence);
    }
}
