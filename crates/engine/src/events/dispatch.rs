//! Receives from the assembler, in the order of the binlog.

use rowcast_casting::{
    AsyncHandler, Change, Described, Fault, Origin, Spool, Statement, StreamError, Table,
    TableName, Transaction, Undescribed,
};
use rowcast_decoder::{Body, DomainGtid, Event};

use super::handler::{EventHandler, StreamedTable};
use crate::binlog::XA_MEMORY_BYTES;
use crate::commit::Occasion;
use crate::failure::Failure;
use crate::position::OlderXa;

impl EventHandler<'_> {
    /// Notes what an event says of where the following rows come from.
    #[inline]
    pub(super) fn observe_source(&mut self, event: &Event<'_>) {
        let rules = &self.settings.rules;
        match &event.body {
            Body::Gtid(named) => {
                // A tagged GTID's source has its tag after the server's UUID.
                let is_admitted = |source: String| {
                    source.split(':').next().is_some_and(|it| rules.sources.admits(it))
                };
                self.transaction.is_filtered_out =
                    !rules.sources.admits_all() && !is_admitted(named.gtid.source().to_string());
                self.source.query = None;
            }
            Body::AnonymousGtid => {
                let is_admitted = |gtid: DomainGtid| {
                    rules.sources.admits(&format!("{}-{}", gtid.domain, gtid.server_id))
                };
                self.transaction.is_filtered_out =
                    !rules.sources.admits_all() && !event.domain_gtid().is_none_or(is_admitted);
                self.source.query = None;
            }
            Body::Other => {
                if let Some(gtid) = event.domain_gtid() {
                    self.writer.committer.position_mut().pass_known(gtid);
                } else if let Some(text) = event.rows_query().filter(|_| rules.includes_query) {
                    self.source.query = Some(String::from_utf8_lossy(text).into());
                }
            }
            _ => {}
        }
    }

    #[inline]
    pub(super) async fn end_transaction(
        &mut self,
        transaction: &Transaction,
    ) -> Result<(), Failure> {
        self.transaction.events = 0;
        for command in self.transaction.commands.drain(..) {
            command.apply(&mut self.writer.tables);
        }
        if let Some(xid) = self.transaction.older_xid.take() {
            self.writer.committer.position_mut().end_older_xa(&xid);
        }
        self.writer.committer.end_transaction(transaction);
        self.writer.notify(Occasion::Boundary).await
    }
}

impl AsyncHandler for EventHandler<'_> {
    type Plan = StreamedTable;
    type Error = Failure;

    fn captures(&mut self, database: &str, table: &str) -> bool {
        self.writer.tables.streams(&TableName::new(database, table))
    }

    fn watches(&mut self, database: &str, table: &str) -> bool {
        self.parents.has(&TableName::new(database, table))
    }

    fn unreadable_changes(&mut self, table: &TableName) {
        self.parents.note_unknown_changes(table, &mut self.writer);
    }

    #[inline]
    fn reads_rows_queries(&mut self) -> bool {
        self.settings.rules.includes_query
    }

    #[inline]
    fn wants_new_plans(&mut self) -> bool {
        self.parents.take_new_keys()
    }

    async fn describe(
        &mut self,
        unnamed: Undescribed<'_>,
        origin: &Origin<'_>,
    ) -> Result<Option<Described>, Failure> {
        self.describe_table(unnamed, origin).await
    }

    async fn plan(&mut self, table: &Table) -> Result<StreamedTable, Failure> {
        self.compare_definition(table);
        let captured = match self.writer.tables.streams(&table.name) {
            true => Some(self.writer.bind(table, None, true).await?),
            false => None,
        };
        let parent = self.parents.columns_of(table, captured.as_ref().map(|it| &it.plan.layout));
        Ok(StreamedTable { captured, parent })
    }

    #[inline]
    fn change(
        &mut self,
        table: &StreamedTable,
        origin: &Origin<'_>,
        change: Change<'_>,
    ) -> impl Future<Output = Result<(), Failure>> {
        self.handle_change(table, origin, change)
    }

    async fn statement(
        &mut self,
        statement: &Statement,
        origin: &Origin<'_>,
    ) -> Result<(), Failure> {
        self.handle_statement(statement, origin).await
    }

    #[inline]
    fn observe(&mut self, event: &Event<'_>) {
        self.noticed.heartbeat = matches!(event.body, Body::Heartbeat);
        match &event.body {
            Body::Rotate { file, .. } => (*file).clone_into(&mut self.file),
            Body::FormatDescription => {
                self.writer.committer.position_mut().enter_file(&self.file, event.header.timestamp)
            }
            Body::Rows(rows) => self.parents.observe(rows),
            _ => self.observe_source(event),
        }
    }

    #[inline]
    async fn commit(&mut self, transaction: &Transaction) -> Result<(), Failure> {
        if self.metadata_events.publishes_transactions() {
            Box::pin(self.metadata_events.end(transaction, &self.file, &mut self.writer)).await?;
        }
        if self.parents.has_missed_keys() {
            Box::pin(self.parents.load_missed_keys(&mut self.writer)).await?;
        }
        self.end_transaction(transaction).await
    }

    fn prepared(&mut self, transaction: &Transaction) {
        self.writer.committer.position_mut().hold(transaction);
    }

    fn unknown_xa(&mut self, xid: &str, committed: bool) -> Result<(), Failure> {
        let reason = "an XA transaction from before the first start has committed";
        self.transaction.older_xid = Some(xid.into());
        let tables = &mut self.writer.tables;
        match (self.writer.committer.position().older_xa(xid), committed) {
            // A snapshot waits for such a transaction. It brings the rows unless it has a filter,
            // or a signal may yet stop it.
            (OlderXa::Listed, true) => tables.flag_where(reason, |state| {
                state.has_unread_rows
                    && state
                        .phase
                        .snapshot()
                        .is_none_or(|it| it.filter.is_some() || it.can_be_stopped())
            }),
            // Debezium published its rows at the prepare, and a snapshot since then may have undone them.
            (OlderXa::Inherited, _) => tables.flag_where(
                "an XA transaction has ended whose rows Debezium published when it was prepared",
                |state| !committed || !state.has_unread_rows || state.phase.snapshot().is_some(),
            ),
            (OlderXa::Unlisted, true) => tables.recover_all(reason),
            (OlderXa::Unexpected, true) => {
                return Err(StreamError::from(Fault::UnknownXaCommit).into());
            }
            (_, false) => {}
        }
        Ok(())
    }

    fn spool(&mut self) -> Box<dyn Spool> {
        self.io.temp_file(XA_MEMORY_BYTES)
    }
}
