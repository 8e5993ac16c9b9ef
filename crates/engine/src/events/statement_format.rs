//! Tells whether a write that was logged as SQL text can have changed a captured table.
//!
//! It cannot if its one target is a temporary table, or an uncaptured base table with no trigger,
//! and it calls no stored function, also not through a view. Whatever cannot be shown counts as a
//! change, and halts.

use std::collections::BTreeSet;

use foldhash::HashSet;
use rowcast_casting::sql::{Effect, Mentions};
use rowcast_casting::{Statement, TableName, Transaction};

use crate::failure::Failure;
use crate::io::Connection;
use crate::mysql::{LogPosition, SourceError};
use crate::names::is_alike;
use crate::position::Position;
use crate::request::MysqlRequest;
use crate::tables::TableStates;

/// The most entries that each of the sets below keeps.
const MAX_REMEMBERED: usize = 1000;

/// A client's session, by the ids of its server and its connection.
type SessionId = (u32, u32);

pub(super) struct StatementWrites<'a> {
    mysql: &'a Connection,
    /// Uncaptured tables that the stream has seen created, and has seen get no trigger.
    plain_tables: HashSet<TableName>,
    /// A temporary table hides a base table of its name from its session.
    temporary_tables: HashSet<(SessionId, TableName)>,
    /// The writes that have been found harmless since the last DDL.
    harmless: HashSet<(TableName, Mentions)>,
    /// Where the binlog ended when the catalogue was last asked for triggers.
    asked_at: Option<LogPosition>,
}

impl<'a> StatementWrites<'a> {
    /// An earlier session may have left writes unconfirmed. It asked the catalogue no later than now.
    pub async fn resume(mysql: &'a Connection, tables: &TableStates) -> Result<Self, Failure> {
        let mut asked_at = None;
        if tables.iter().any(|(_, state)| !state.unconfirmed_writes.is_empty()) {
            asked_at = Some(mysql.ask_or_reconnect(MysqlRequest::LogEnd).await?);
        }
        let (plain_tables, temporary_tables, harmless) = Default::default();
        Ok(Self { mysql, plain_tables, temporary_tables, harmless, asked_at })
    }

    /// Applies the statement to the tables' states, less a write that cannot have changed a captured table.
    pub async fn apply(
        &mut self,
        statement: &Statement,
        transaction: &Transaction,
        folds_names: bool,
        tables: &mut TableStates,
    ) -> Result<(), Failure> {
        let session = (transaction.server_id, transaction.thread_id);
        statement.effects.iter().for_each(|effect| self.follow(effect, session));
        if !matches!(statement.effects[..], [Effect::Dml { .. }]) {
            // Even a statement with no effects, such as `CREATE VIEW`, can change what a name means.
            self.harmless.clear();
        }
        if !self.ignores_write(statement, transaction, folds_names, tables).await? {
            return Ok(tables.apply(statement, folds_names)?);
        }
        let mut rest = statement.clone();
        rest.effects.retain(|effect| !effect.is_dml());
        Ok(tables.apply(&rest, folds_names)?)
    }

    /// Once the stream has reached the catalogue's time, what the catalogue showed is known to have
    /// held. Says whether that has just happened.
    #[inline]
    pub fn confirm(&mut self, position: &Position, tables: &mut TableStates) -> bool {
        let is_reached = self.asked_at.take_if(|at| *at <= position.log_position()).is_some();
        if is_reached {
            tables.confirm_ignored_writes();
        }
        is_reached
    }

    fn follow(&mut self, effect: &Effect, session: SessionId) {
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

    /// Whether the statement has a write that the tables' states would halt on, and that is harmless.
    async fn ignores_write(
        &mut self,
        statement: &Statement,
        transaction: &Transaction,
        folds_names: bool,
        tables: &mut TableStates,
    ) -> Result<bool, SourceError> {
        let write = statement.effects.iter().find(|effect| effect.is_dml());
        let (Some(Effect::Dml { target: Some(target) }), Some(mentions)) =
            (write, &statement.mentions)
        else {
            return Ok(false);
        };
        // MariaDB never lists the databases that a statement has used, so it may have used any.
        let all_captured = || {
            Vec::from_iter(BTreeSet::from_iter(tables.captured().into_iter().map(|it| it.database)))
        };
        let databases = &statement.databases.clone().unwrap_or_else(all_captured);
        let session = (transaction.server_id, transaction.thread_id);
        let is_temporary = self.temporary_tables.contains(&(session, target.clone()));
        let target = tables.canonical_name(target, folds_names);
        if tables.check_dml(Some(&target), statement.databases.as_deref()).is_ok() {
            return Ok(false);
        } else if is_temporary {
            return self.calls_no_function(mentions).await;
        }
        let write = (target.clone(), mentions.clone());
        if self.harmless.contains(&write) {
            return Ok(true);
        }
        if tables.captures(&target) || !self.calls_no_function(mentions).await? {
            return Ok(false);
        }
        if !self.plain_tables.contains(&target) {
            if !self.is_plain(&target, transaction.timestamp, tables).await? {
                return Ok(false);
            }
            self.asked_at = Some(self.mysql.ask_or_reconnect(MysqlRequest::LogEnd).await?);
            tables.note_ignored_write(&target, databases);
        }
        if self.harmless.len() >= MAX_REMEMBERED {
            self.harmless.clear();
        }
        self.harmless.insert(write);
        Ok(true)
    }

    /// Whether a statement with these names runs no stored function.
    async fn calls_no_function(&self, mentions: &Mentions) -> Result<bool, SourceError> {
        for word in &mentions.calls {
            let is_function = |reply| MysqlRequest::IsStoredFunction(word.clone(), reply);
            if self.mysql.ask_or_reconnect(is_function).await? {
                return Ok(false);
            }
        }
        Ok(self.mysql.ask_or_reconnect(MysqlRequest::ViewNames).await?.is_disjoint(&mentions.names))
    }

    /// Whether it is a base table on which no trigger can have run since a time, in seconds since 1970.
    async fn is_plain(
        &self,
        table: &TableName,
        since: u32,
        tables: &TableStates,
    ) -> Result<bool, SourceError> {
        let request =
            |reply| MysqlRequest::Triggers { database: table.database.clone(), since, reply };
        let triggers = self.mysql.ask_or_reconnect(request).await?;
        let is_on_another_table = |(name, on): &(String, Option<String>)| {
            let seen = tables.table_of_trigger(&table.database, name).map(|it| &it.table);
            on.as_ref().or(seen).is_some_and(|on| !is_alike(on, &table.table))
        };
        let is_view = |reply| MysqlRequest::IsView(table.clone(), reply);
        Ok(triggers.are_all
            && triggers.found.iter().all(is_on_another_table)
            && self.mysql.ask_or_reconnect(is_view).await? == Some(false))
    }
}
