//! Handles a statement that was logged as text, which is mostly DDL.

use std::rc::Rc;

use rowcast_casting::sql::{Effect, Mode};
use rowcast_casting::{Origin, Statement, TableName};
use rowcast_records::encode::Plan;

use super::handler::EventHandler;
use crate::failure::Failure;
use crate::mysql::{SourceError, TableDescription};
use crate::request::MysqlRequest;

impl EventHandler<'_> {
    pub(super) async fn handle_statement(
        &mut self,
        statement: &Statement,
        origin: &Origin<'_>,
    ) -> Result<(), Failure> {
        self.follow_definitions(statement);
        let tables = &mut self.writer.tables;
        self.statement_writes
            .apply(statement, origin.transaction, self.folds_names, tables)
            .await?;
        for effect in &statement.effects {
            match effect {
                Effect::Granted => {
                    self.noticed.new_grants = self.writer.tables.has_limited_visibility()
                }
                Effect::Renamed { to, .. } => self.forget_if_view(to).await?,
                Effect::MayHaveCopiedRows(name) => self.judge_copy(name, statement.mode).await,
                _ => {}
            }
        }
        self.parents.follow_statement(statement, origin, &mut self.writer).await?;
        let canonical = |name| self.writer.tables.canonical_name(name, self.folds_names);
        if let Some(name) =
            statement.truncated_table().map(canonical).filter(|it| self.writer.tables.streams(it))
        {
            self.write_truncation(&name, origin).await?;
        }
        self.metadata_events.statement(statement.ddl.as_ref(), origin, &mut self.writer).await
    }

    async fn judge_copy(&mut self, name: &TableName, mode: Mode) {
        let name = self.writer.tables.canonical_name(name, self.folds_names);
        if self.writer.tables.minds_copy(&name) {
            let describe = |reply| MysqlRequest::Describe(name.clone(), reply);
            let description = self.metadata_connection.ask_or_reconnect(describe).await;
            self.writer.tables.judge_copy(&name, mode, &description);
        }
    }

    /// `RENAME TABLE` also renames views, and the statement does not say which it was.
    async fn forget_if_view(&mut self, name: &TableName) -> Result<(), Failure> {
        let name = self.writer.tables.canonical_name(name, self.folds_names);
        let is_view = |reply| MysqlRequest::IsView(name.clone(), reply);
        if self.writer.tables.captures(&name)
            && self.metadata_connection.ask_or_reconnect(is_view).await? == Some(true)
        {
            self.writer.tables.forget_view(&name);
        }
        Ok(())
    }

    pub(super) async fn write_truncation(
        &mut self,
        name: &TableName,
        origin: &Origin<'_>,
    ) -> Result<(), Failure> {
        if self.settings.rules.format.skips('t') || self.transaction.is_filtered_out {
            return Ok(());
        }
        self.source.set_statement(origin, self.io.system_time());
        let Some(plan) = self.plan_for_truncation(name).await? else { return Ok(()) };
        if self.writer.encode(&self.source, |context| plan.write_truncation(context)).await? {
            self.writer.tables.note_truncation(name, plan.is_keyed());
        }
        Ok(())
    }

    /// No table map comes with a `TRUNCATE`, so a table that has had no rows since the start is
    /// looked up in the catalogue.
    async fn plan_for_truncation(&mut self, name: &TableName) -> Result<Option<Rc<Plan>>, Failure> {
        if let Some(plan) = self.writer.latest_plan(name) {
            return Ok(Some(plan));
        }
        match self.describe_readable(name).await {
            Ok(TableDescription { table, definitions, .. }) => {
                Ok(Some(self.writer.bind(&table, Some(&definitions), false).await?.plan))
            }
            Err(error @ SourceError::Unavailable(_)) => Err(error.into()),
            Err(error) => {
                tracing::warn!("the TRUNCATE of {name} gets no record: {error}");
                Ok(None)
            }
        }
    }

    /// It fails if the account may not read a column that is published.
    async fn describe_readable(&self, name: &TableName) -> Result<TableDescription, SourceError> {
        let describe = |reply| MysqlRequest::Describe(name.clone(), reply);
        let description = self.metadata_connection.ask_or_reconnect(describe).await?;
        self.writer.tables.require_grants(&description)?;
        Ok(description)
    }
}
