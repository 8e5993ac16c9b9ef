//! Publishes the changes of one held table from a second dump, behind the stream.
//!
//! The stream has already judged all DDL up to its own place: it has flagged the table, and followed
//! what is hidden. The replay follows only what must be known as of each row: the table's definition,
//! and the renames of its key's columns.

use rowcast_casting::sql::SchemaChange;
use rowcast_casting::{
    AsyncHandler, Change, Described, Origin, Spool, Statement, Table, TableName, Transaction,
    Undescribed,
};
use rowcast_decoder::Event;

use super::handler::{EventHandler, OpenTransaction, StreamedTable};
use crate::commit::Occasion;
use crate::definitions::{DefinitionStore, Resolver};
use crate::failure::Failure;
use crate::mysql::ServerState;
use crate::state::StoredDefinition;

/// What a replay keeps from one turn to the next.
pub(crate) struct ReplayState<'a> {
    pub name: TableName,
    definitions: DefinitionStore,
    resolver: Resolver<'a>,
    transaction: OpenTransaction,
}

/// Handles the second dump's events for one turn.
pub(crate) struct Replayer<'r, 'a> {
    pub events: &'r mut EventHandler<'a>,
    state: &'r mut ReplayState<'a>,
}

impl<'a> ReplayState<'a> {
    /// `definition` is the table's at the place where the replay starts.
    pub fn new(
        name: TableName,
        definition: Option<StoredDefinition>,
        events: &EventHandler<'a>,
        server: &ServerState,
    ) -> Self {
        Self {
            definitions: events.writer.tables.definitions.for_replay(&name, definition),
            resolver: Resolver::new(events.io, events.settings, events.metadata_connection, server),
            transaction: OpenTransaction::default(),
            name,
        }
    }
}

impl<'r, 'a> Replayer<'r, 'a> {
    /// The stream must be between two transactions. Until [`end`](Self::end), the committer's
    /// position is the table's own.
    pub fn begin(
        events: &'r mut EventHandler<'a>,
        state: &'r mut ReplayState<'a>,
    ) -> Result<Self, Failure> {
        events.writer.committer.begin_replay(&state.name)?;
        std::mem::swap(&mut events.transaction, &mut state.transaction);
        Ok(Self { events, state })
    }

    pub fn end(self) {
        std::mem::swap(&mut self.events.transaction, &mut self.state.transaction);
        self.events.writer.committer.end_replay();
        self.state.resolver.rest();
    }
}

impl AsyncHandler for Replayer<'_, '_> {
    type Plan = StreamedTable;
    type Error = Failure;

    fn captures(&mut self, database: &str, table: &str) -> bool {
        database == self.state.name.database && table == self.state.name.table
    }

    async fn describe(
        &mut self,
        unnamed: Undescribed<'_>,
        origin: &Origin<'_>,
    ) -> Result<Option<Described>, Failure> {
        let (ReplayState { name, definitions, resolver, .. }, rules) =
            (&mut *self.state, &self.events.settings.rules);
        if self.events.transaction.is_filtered_out {
            return Ok(None);
        }
        let is_read = |table: &Table, index| rules.columns.are_read(table, index);
        if let Some(described) =
            resolver.describe_as_before(unnamed, origin.place(), definitions, is_read)
        {
            return Ok(Some(described));
        }
        self.events.writer.notify(Occasion::SlowWork).await?;
        let described = resolver.describe(unnamed, origin.place(), definitions, is_read).await?;
        described.map(Some).or_else(|unknown| unknown.halt_unless_sequence(name))
    }

    async fn plan(&mut self, table: &Table) -> Result<StreamedTable, Failure> {
        let captured = Some(self.events.writer.bind(table, None, true).await?);
        Ok(StreamedTable { captured, parent: None })
    }

    async fn change(
        &mut self,
        table: &StreamedTable,
        origin: &Origin<'_>,
        change: Change<'_>,
    ) -> Result<(), Failure> {
        self.events.handle_change(table, origin, change).await
    }

    async fn statement(
        &mut self,
        statement: &Statement,
        origin: &Origin<'_>,
    ) -> Result<(), Failure> {
        let (events, ReplayState { name, definitions, .. }) = (&mut *self.events, &mut *self.state);
        // Nothing shows whether such a statement has made a table whose definition is not known.
        let is_certain = |it: &SchemaChange| {
            !matches!(it, SchemaChange::CreateTable { if_not_exists: true, .. })
        };
        for change in definitions.changes_of(statement).into_iter().filter(is_certain) {
            definitions.apply(&change);
        }
        events.writer.tables.follow_key_columns(statement, events.folds_names, Some(name));
        let truncated = statement.truncated_table();
        if truncated
            .is_some_and(|it| events.writer.tables.canonical_name(it, events.folds_names) == *name)
        {
            events.write_truncation(name, origin).await?;
        }
        Ok(())
    }

    fn observe(&mut self, event: &Event<'_>) {
        self.events.observe_source(event);
    }

    async fn commit(&mut self, transaction: &Transaction) -> Result<(), Failure> {
        let (ReplayState { name, definitions, .. }, events) = (&mut *self.state, &mut *self.events);
        let has_new_definition = definitions.take_change_of(name);
        if let Some(hold) = events.writer.committer.holds.edit(name) {
            hold.reached_micros = transaction.commit_micros();
            if has_new_definition {
                hold.definition = definitions.stored(name);
            }
        }
        events.end_transaction(transaction).await
    }

    fn reads_rows_queries(&mut self) -> bool {
        self.events.reads_rows_queries()
    }

    fn prepared(&mut self, transaction: &Transaction) {
        self.events.writer.committer.position_mut().hold(transaction);
    }

    /// The stream has flagged whatever such a transaction may have changed.
    fn unknown_xa(&mut self, _: &str, _: bool) -> Result<(), Failure> {
        Ok(())
    }

    fn spool(&mut self) -> Box<dyn Spool> {
        self.events.spool()
    }
}
