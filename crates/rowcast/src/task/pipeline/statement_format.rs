//! Tells whether a write that was logged as SQL text can have changed a captured table.
//!
//! It cannot if its one target is an uncaptured base table with no trigger, and it calls no stored
//! function, also not through a view. Whatever cannot be shown counts as a change, and halts.

use foldhash::{HashMap, HashSet};
use rowcast_casting::sql::{Effect, Mentions};
use rowcast_casting::{Statement, TableName};
use rowcast_source::{LogPosition, Mysql, SourceError};

use super::Pipeline;
use crate::failure::Failure;
use crate::ledger::is_alike;

const MAX_REMEMBERED: usize = 1000;

#[derive(Default)]
pub struct StatementWrites {
    /// Uncaptured tables that the stream has seen created, and has seen get no trigger.
    plain_tables: HashSet<TableName>,
    /// The table of each trigger that the stream has seen created, by the trigger's name in lower case.
    trigger_tables: HashMap<TableName, String>,
    /// The writes that have been found harmless since the last DDL.
    harmless: HashSet<(TableName, Mentions)>,
    /// Where the binlog ended when the catalogue was last asked for triggers.
    asked_at: Option<LogPosition>,
}

impl StatementWrites {
    fn follow(&mut self, effect: &Effect) {
        match effect {
            Effect::Created { table, certain: true }
                if self.plain_tables.len() < MAX_REMEMBERED =>
            {
                self.plain_tables.insert(table.clone());
            }
            Effect::TriggerCreated { name, table } => {
                self.plain_tables.retain(|plain| !is_alike(&plain.table, &table.table));
                let name = TableName::new(&table.database, name.to_lowercase());
                self.trigger_tables.insert(name, table.table.clone());
            }
            Effect::Dropped(table) | Effect::Renamed { from: table, .. } => {
                self.plain_tables.retain(|plain| !is_alike(&plain.table, &table.table));
                self.trigger_tables.retain(|_, on| !is_alike(on, &table.table));
            }
            Effect::DatabaseDropped(database) => {
                self.plain_tables.retain(|plain| !is_alike(&plain.database, database));
                self.trigger_tables.retain(|name, _| !is_alike(&name.database, database));
            }
            _ => {}
        }
    }

    /// `time` is the statement's, in seconds since 1970.
    fn is_harmless(
        &self,
        mysql: &mut Mysql,
        (target, mentions): (&TableName, &Mentions),
        time: u32,
    ) -> Result<bool, SourceError> {
        for word in &mentions.calls {
            if mysql.is_stored_function(word)? {
                return Ok(false);
            }
        }
        if !mysql.view_names()?.is_disjoint(&mentions.names) {
            return Ok(false);
        }
        if self.plain_tables.contains(target) {
            return Ok(true);
        }
        let triggers = mysql.triggers(&target.database, time)?;
        let is_on_another_table = |(name, table): &(String, Option<String>)| {
            let seen =
                self.trigger_tables.get(&TableName::new(&target.database, name.to_lowercase()));
            table.as_ref().or(seen).is_some_and(|table| !is_alike(table, &target.table))
        };
        Ok(triggers.are_all
            && triggers.found.iter().all(is_on_another_table)
            && mysql.is_view(target)? == Some(false))
    }
}

impl Pipeline<'_> {
    /// Has the ledger apply the statement, less a write that cannot have changed a captured table.
    pub(super) fn apply(&mut self, statement: &Statement, time: u32) -> Result<(), Failure> {
        statement.effects.iter().for_each(|effect| self.statement_writes.follow(effect));
        if !matches!(statement.effects[..], [Effect::Dml { .. }]) {
            // Even a statement with no effects, such as `CREATE VIEW`, can change what a name means.
            self.statement_writes.harmless.clear();
        }
        if !self.passes_over(statement, time)? {
            return Ok(self.ledger.apply(statement, self.folds_names)?);
        }
        let mut rest = statement.clone();
        rest.effects.retain(|effect| !effect.is_dml());
        Ok(self.ledger.apply(&rest, self.folds_names)?)
    }

    fn passes_over(&mut self, statement: &Statement, time: u32) -> Result<bool, Failure> {
        let (writes, write) =
            (&mut self.statement_writes, statement.effects.iter().find(|it| it.is_dml()));
        let (Some(Effect::Dml { target: Some(target) }), Some(mentions), Some(databases)) =
            (write, &statement.mentions, &statement.databases)
        else {
            return Ok(false);
        };
        let target = self.ledger.spelt(target, self.folds_names);
        if self.ledger.captures(&target)
            || self.ledger.check_dml(Some(&target), Some(databases)).is_ok()
        {
            return Ok(false);
        }
        let write = (target, mentions.clone());
        if writes.harmless.contains(&write) {
            return Ok(true);
        }
        if !self.sideline.ask(|mysql| writes.is_harmless(mysql, (&write.0, mentions), time))? {
            return Ok(false);
        }
        if !writes.plain_tables.contains(&write.0) {
            writes.asked_at = Some(self.sideline.ask(Mysql::log_end)?);
            self.ledger.pass_over(&write.0, databases);
        }
        if writes.harmless.len() >= MAX_REMEMBERED {
            writes.harmless.clear();
        }
        writes.harmless.insert(write);
        Ok(true)
    }

    /// At a start. An earlier run asked the catalogue no later than now.
    pub(super) fn resume_statement_writes(&mut self) -> Result<(), Failure> {
        if self.ledger.iter().any(|(_, state)| !state.passed_over.is_empty()) {
            self.statement_writes.asked_at = Some(self.sideline.ask(Mysql::log_end)?);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn confirm_statement_writes(&mut self) -> Result<(), Failure> {
        let position = &self.output.position;
        let is_reached =
            |at: &mut LogPosition| *at <= LogPosition::new(&position.file, position.offset);
        if self.statement_writes.asked_at.take_if(is_reached).is_none() {
            return Ok(());
        }
        self.ledger.trust_passed_over();
        self.settle()
    }
}
