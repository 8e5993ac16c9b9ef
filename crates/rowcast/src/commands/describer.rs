//! Gives names to the tables of minimal table maps, for a command that reads the binlog.

use rowcast_casting::{Described, Origin, Statement, Table, Undescribed};
use rowcast_engine::definitions::{DefinitionStore, Resolver, Unknown};
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::ServerState;
use rowcast_engine::settings::Rules;
use rowcast_engine::state::StoredDefinitions;

use crate::context::Context;

/// It decides as a running connector does, and stores nothing.
pub struct Describer<'a> {
    rules: &'a Rules,
    resolver: Resolver<'a>,
    store: DefinitionStore,
}

impl<'a> Describer<'a> {
    /// `stored` are the definitions at the place where the command starts to read, if there are any.
    pub fn new(
        context: &'a Context<'_>,
        server: &ServerState,
        stored: Option<&StoredDefinitions>,
    ) -> Self {
        Self {
            rules: context.rules,
            resolver: Resolver::new(context.io, context.settings, &context.connection, server),
            store: DefinitionStore::new(
                stored.unwrap_or(&StoredDefinitions::default()),
                server.folds_names,
            ),
        }
    }

    pub fn follow(&mut self, statement: &Statement) {
        self.store.follow(statement);
    }

    /// For a reader that halts, as a connector would, on rows that it cannot name. `None` is a sequence.
    pub async fn describe_or_halt(
        &mut self,
        unnamed: Undescribed<'_>,
        origin: &Origin<'_>,
    ) -> Result<Option<Described>, Failure> {
        let described = self.describe(unnamed, origin).await?;
        described.map(Some).or_else(|unknown| unknown.halt_unless_sequence(&unnamed.table.name))
    }

    pub async fn describe(
        &mut self,
        unnamed: Undescribed<'_>,
        origin: &Origin<'_>,
    ) -> Result<Result<Described, Unknown>, Failure> {
        let is_captured = self.rules.captures(&unnamed.table.name);
        let is_read =
            |table: &Table, index| is_captured && self.rules.columns.are_read(table, index);
        self.resolver.describe(unnamed, origin.place(), &mut self.store, is_read).await
    }
}
