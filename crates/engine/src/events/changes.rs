//! Buffers the records of one changed row. This is the path that every streamed row takes, so it
//! allocates nothing. The rare requests on it are boxed, which keeps each row's future small.

use rowcast_casting::{Change, Origin, RowImage, Table, Transaction};
use rowcast_records::encode::{EncodeContext, EventOrder};
use rowcast_records::error::RecordError;
use rowcast_records::need::Need;
use rowcast_records::transform::Route;

use super::handler::{EventHandler, StreamedTable};
use crate::commit::Occasion;
use crate::failure::Failure;
use crate::signals::Command;
use crate::status::Operation;
use crate::table_runtime::BoundTable;
use crate::window::Author;

const MAX_SIGNALS_PER_TRANSACTION: usize = 100;
/// The value of `changes_to_skip` that skips the rest of the transaction's changes to a table.
const ALL: u64 = u64::MAX;

impl EventHandler<'_> {
    #[inline]
    pub(super) async fn handle_change(
        &mut self,
        table: &StreamedTable,
        origin: &Origin<'_>,
        change: Change<'_>,
    ) -> Result<(), Failure> {
        if self.transaction.is_filtered_out {
            return Ok(());
        }
        // An XA transaction counts its rows across its tables, and the first may be only a parent's.
        if origin.row == 0 {
            self.source.set_streamed(origin, self.io.system_time());
        }
        if change.may_hide_cascades
            && let Some(columns) = &table.parent
        {
            self.parents.note_change(columns, origin, &change, &mut self.writer);
        }
        let Some(table) = &table.captured else { return Ok(()) };
        if let (Some(definition), None, Some(row)) =
            (&table.signal_table, &change.before, &change.after)
        {
            self.read_signal(definition, row);
        }
        if matches!(table.plan.route, Route::Varies) {
            // Any row may name a new topic, and opening many of those would outlast a Kafka transaction.
            self.writer.notify(Occasion::Busy).await?;
        }
        if table.runtime.borrow().changes == 0 {
            // The stream has written the transaction's metadata, without the table that is replayed.
            if self.metadata_events.publishes_transactions()
                && !self.writer.committer.is_replaying()
            {
                Box::pin(self.metadata_events.begin(
                    origin.transaction,
                    origin.file,
                    &mut self.writer,
                ))
                .await?;
            }
            self.begin_table(table, origin.transaction);
        }
        let buffer = self.writer.committer.buffer();
        let (size, mark) = (buffer.size(), buffer.mark());
        while let Some(need) = self.write_change(table, origin, &change)? {
            Box::pin(self.writer.answer(*need)).await?;
        }
        if !self.writer.watches.is_empty() {
            self.writer.note_written(&table.plan, Author::Stream(origin), mark).await?;
        }
        if self.writer.committer.has_grown_since(size) {
            self.io.check_stop()?;
            self.writer.notify(Occasion::BufferGrew).await?;
        }
        Ok(())
    }

    #[cold]
    fn read_signal(&mut self, table: &Table, row: &RowImage<'_>) {
        match Command::of_row(table, row) {
            Some(_) if self.transaction.commands.len() == MAX_SIGNALS_PER_TRANSACTION => {
                tracing::warn!(
                    "a signal is passed over: one transaction may have {MAX_SIGNALS_PER_TRANSACTION}"
                )
            }
            command => self.transaction.commands.extend(command),
        }
    }

    /// Decides, at a transaction's first change to a table, which of its changes are published.
    #[inline]
    fn begin_table(&mut self, table: &BoundTable, transaction: &Transaction) {
        let (name, is_keyed) = (table.plan.table(), table.plan.is_keyed());
        let (tables, runtime) = (&mut self.writer.tables, &mut *table.runtime.borrow_mut());
        self.writer.committer.add_changed_table(transaction, table);
        runtime.has_unindexed_records = true;
        // With no key, a change cannot be told from a snapshot's row. The changes that precede the
        // snapshot's view are in the snapshot, and its window holds the later ones.
        let awaits_snapshot = !is_keyed && tables.require_full_snapshot(name);
        // A filtered snapshot of a keyless table is about to be refused, and must hold nothing back.
        runtime.window.take_if(|_| tables.is_invalidated(name) || !is_keyed && !awaits_snapshot);
        if awaits_snapshot && runtime.window.is_none() {
            runtime.changes_to_skip = ALL;
            return;
        }
        let position = self.writer.committer.position();
        runtime.changes_to_skip = position.changes_done(transaction, name);
        runtime.records_to_skip = position.records_done(transaction, name);
        if !awaits_snapshot && !tables.is_published(name) {
            tables.edit(name).published = true;
        }
    }

    /// If it returns a need, it has changed nothing. Answer the need and call it again.
    #[inline]
    fn write_change(
        &mut self,
        table: &BoundTable,
        origin: &Origin<'_>,
        change: &Change<'_>,
    ) -> Result<Option<Box<Need>>, Failure> {
        let (plan, runtime) = (&*table.plan, &mut *table.runtime.borrow_mut());
        let rows = [change.before.as_ref(), change.after.as_ref()];
        if change.after.is_some() {
            runtime.written_in = self.writer.committer.position().serial();
        }
        let buffer = self.writer.committer.buffer();
        if runtime.changes < runtime.changes_to_skip {
            // The change was published before a restart, or a later snapshot will contain it.
            // Either way no window has seen it, so the rows of a read under way cannot be trusted.
            runtime.changes += 1;
            runtime.window = None;
            if self.metadata_events.publishes_transactions() && runtime.changes_to_skip != ALL {
                let events = plan.events(buffer, rows)?;
                self.transaction.events += events;
                runtime.events += events;
            }
            return Ok(None);
        }

        let (mark, content_size) = (buffer.mark(), buffer.content_size());
        let mut order = EventOrder { total: self.transaction.events, table: runtime.events };
        let mut context = EncodeContext { buffer, source: &self.source };
        match plan.write_change(&mut context, origin.row, &mut order, rows) {
            Err(RecordError::Needs(need)) => return Ok(Some(need)),
            written => written?,
        }
        runtime.changes += 1;
        // What a window holds back is not among the transaction's events, and may never be published.
        if plan.is_keyed() || runtime.window.is_none() {
            (self.transaction.events, runtime.events) = (order.total, order.table);
        }
        let (has_records, bytes) = (buffer.mark() > mark, buffer.content_size() - content_size);
        if runtime.records_to_skip > 0 {
            buffer.drop_first(mark, std::mem::take(&mut runtime.records_to_skip))?;
        }
        if let Some(window) = &mut runtime.window
            && !window.observe(plan, origin, rows, buffer, mark)?
        {
            runtime.window = None;
            runtime.changes_to_skip = if plan.is_keyed() { 0 } else { ALL };
        }
        let operation = match rows {
            [None, _] => Operation::Create,
            [_, None] => Operation::Delete,
            _ => Operation::Update,
        };
        self.writer.committer.count(&runtime.counts, operation, has_records.into(), bytes);
        Ok(None)
    }
}
