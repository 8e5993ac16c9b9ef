//! Tells whether a write that was logged as SQL text can have changed a captured table.
//!
//! It cannot if its one target is a temporary table, or an uncaptured base table with no trigger,
//! and it calls no stored function, also not through a view. Whatever cannot be shown counts as a
//! change, and halts.

use foldhash::HashSet;
use rowcast_casting::sql::{Effect, Mentions};
use rowcast_casting::{Statement, TableName, Transaction};
use rowcast_source::{LogPosition, Mysql, SourceError};

use super::Pipeline;
use crate::failure::Failure;
use crate::ledger::{Ledger, is_alike};

const MAX_REMEMBERED: usize = 1000;

#[derive(Default)]
pub struct StatementWrites {
    /// Uncaptured tables that the stream has seen created, and has seen get no trigger.
    plain_tables: HashSet<TableName>,
    /// Each after its server's id and its session's. It hides a base table of its name from that session.
    temporary_tables: HashSet<((u32, u32), TableName)>,
    /// The writes that have been found harmless since the last DDL.
    harmless: HashSet<(TableName, Mentions)>,
    /// Where the binlog ended when the catalogue was last asked for triggers.
    asked_at: Option<LogPosition>,
}

impl StatementWrites {
    fn follow(&mut self, effect: &Effect, session: (u32, u32)) {
        match effect {
            Effect::Created { table, certain: true }
                if self.plain_tables.len() < MAX_REMEMBERED =>
            {
                self.plain_tables.insert(table.clone());
            }
            Effect::Temporary { table, exists: true }
                if self.temporary_tables.len() < MAX_REMEMBERED =>
            {
                self.temporary_tables.insert((session, table.clone()));
            }
            Effect::TriggerCreated { table, .. }
            | Effect::Dropped(table)
            | Effect::Renamed { from: table, .. }
            | Effect::Temporary { table, .. } => {
                self.plain_tables.retain(|plain| !is_alike(&plain.table, &table.table));
                self.temporary_tables
                    .retain(|(of, it)| *of != session || !is_alike(&it.table, &table.table));
            }
            Effect::DatabaseDropped(database) => {
                self.plain_tables.retain(|plain| !is_alike(&plain.database, database));
            }
            _ => {}
        }
    }
}

/// Whether a statement with these names runs no stored function.
fn calls_nothing(mysql: &mut Mysql, mentions: &Mentions) -> Result<bool, SourceError> {
    for word in &mentions.calls {
        if mysql.is_stored_function(word)? {
            return Ok(false);
        }
    }
    Ok(mysql.view_names()?.is_disjoint(&mentions.names))
}

/// Whether it is a base table on which no trigger can have run at `time`, in seconds since 1970.
fn is_plain(
    mysql: &mut Mysql,
    ledger: &Ledger,
    table: &TableName,
    time: u32,
) -> Result<bool, SourceError> {
    let triggers = mysql.triggers(&table.database, time)?;
    let is_on_another_table = |(name, on): &(String, Option<String>)| {
        let seen = ledger.table_of_trigger(&table.database, name).map(|it| &it.table);
        on.as_ref().or(seen).is_some_and(|on| !is_alike(on, &table.table))
    };
    Ok(triggers.are_all
        && triggers.found.iter().all(is_on_another_table)
        && mysql.is_view(table)? == Some(false))
}

impl Pipeline<'_> {
    /// Has the ledger apply the statement, less a write that cannot have changed a captured table.
    pub(super) fn apply(
        &mut self,
        statement: &Statement,
        transaction: &Transaction,
    ) -> Result<(), Failure> {
        let session = (transaction.server_id, transaction.thread_id);
        statement.effects.iter().for_each(|effect| self.statement_writes.follow(effect, session));
        if !matches!(statement.effects[..], [Effect::Dml { .. }]) {
            // Even a statement with no effects, such as `CREATE VIEW`, can change what a name means.
            self.statement_writes.harmless.clear();
        }
        if !self.passes_over(statement, session, transaction.timestamp)? {
            return Ok(self.ledger.apply(statement, self.folds_names)?);
        }
        let mut rest = statement.clone();
        rest.effects.retain(|effect| !effect.is_dml());
        Ok(self.ledger.apply(&rest, self.folds_names)?)
    }

    fn passes_over(
        &mut self,
        statement: &Statement,
        session: (u32, u32),
        time: u32,
    ) -> Result<bool, Failure> {
        let (writes, write) =
            (&mut self.statement_writes, statement.effects.iter().find(|it| it.is_dml()));
        let (Some(Effect::Dml { target: Some(target) }), Some(mentions), Some(databases)) =
            (write, &statement.mentions, &statement.databases)
        else {
            return Ok(false);
        };
        let is_temporary = writes.temporary_tables.contains(&(session, target.clone()));
        let target = self.ledger.spelt(target, self.folds_names);
        if self.ledger.check_dml(Some(&target), Some(databases)).is_ok() {
            return Ok(false);
        } else if is_temporary {
            return Ok(self.sideline.ask(|mysql| calls_nothing(mysql, mentions))?);
        }
        let write = (target, mentions.clone());
        if writes.harmless.contains(&write) {
            return Ok(true);
        }
        if self.ledger.captures(&write.0)
            || !self.sideline.ask(|mysql| calls_nothing(mysql, mentions))?
        {
            return Ok(false);
        }
        if !writes.plain_tables.contains(&write.0) {
            if !self.sideline.ask(|mysql| is_plain(mysql, &self.ledger, &write.0, time))? {
                return Ok(false);
            }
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
