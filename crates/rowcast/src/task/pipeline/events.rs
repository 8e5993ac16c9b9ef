//! Takes the assembler's changes, statements and commits, and stages their records.

use rowcast_casting::sql::Effect;
use rowcast_casting::{
    Change, Fault, Handler, Origin, Spool, Statement, StreamError, Table, TableName, Transaction,
};
use rowcast_decoder::{Body, Event};
use rowcast_sink::{Order, Route};
use rowcast_source::SourceError;
use tempfile::SpooledTempFile;

use super::{Pipeline, XA_MEMORY_BYTES};
use crate::failure::Failure;
use crate::task::output::SEND_BYTES;
use crate::task::plans::{Bound, Lane};
use crate::task::position::{INHERITED, UNLISTED};
use crate::task::signals::Command;
use crate::vitals::{Operation, Reached};

const MAX_COMMANDS: usize = 100;

/// The event that holds a change's SQL, and where that starts.
const ROWS_QUERY: (u8, usize) = (29, 20);

impl Pipeline<'_> {
    /// At a transaction's first change to a table.
    fn enter(
        &mut self,
        bound: &Bound,
        lane: &mut Lane,
        transaction: &Transaction,
    ) -> Result<(), Failure> {
        let name = bound.plan.table();
        self.touched.push(bound.clone());
        self.herald.begin(transaction, &mut self.output)?;
        // With no key, a change cannot be told from a copied row. Those that precede the copy's
        // view are in it, and its window holds the later ones.
        let awaits_copy = !bound.plan.is_keyed() && self.ledger.bind_whole_copy(name);
        let state = self.ledger.get(name);
        // A filtered copy of a keyless table is about to be refused, and must hold nothing back.
        lane.window
            .take_if(|_| self.ledger.is_disturbed(name) || !bound.plan.is_keyed() && !awaits_copy);
        if awaits_copy && lane.window.is_none() {
            lane.changes_to_pass = u64::MAX;
            return Ok(());
        }
        lane.changes_to_pass = self.output.position.changes_done(&transaction.gtid, name);
        lane.records_to_pass = self.output.position.records_done(&transaction.gtid, name);
        if !awaits_copy && state.is_none_or(|state| !state.published) {
            self.ledger.edit(name).published = true;
        }
        Ok(())
    }

    /// No table map comes with it, so a table that has had no rows since the start is looked up.
    fn tell_of_truncation(&mut self, name: &TableName) -> Result<(), Failure> {
        let plan = match self.plans.latest(name) {
            Some(plan) => plan,
            None => {
                let described = self.sideline.ask(|mysql| {
                    let described = mysql.describe(name)?;
                    let columns = (0..).zip(&described.table.columns);
                    let shown =
                        columns.filter(|(_, it)| self.ledger.column_rule(name, &it.name).included);
                    described.require_grants(shown.map(|(index, _)| index))?;
                    Ok(described)
                });
                match described {
                    Ok(described) => {
                        self.bind(&described.table, Some(&described.definitions), false)?.plan
                    }
                    Err(error @ SourceError::Unavailable(_)) => return Err(error.into()),
                    Err(error) => {
                        tracing::warn!("the TRUNCATE of {name} gets no record: {error}");
                        return Ok(());
                    }
                }
            }
        };
        if plan.write_truncation(&mut self.output.desk(&self.stamp))? {
            self.ledger.edit(name).published = true;
        }
        Ok(())
    }
}

impl Handler for Pipeline<'_> {
    type Plan = Bound;
    type Error = Failure;

    fn captures(&mut self, database: &str, table: &str) -> bool {
        self.ledger.captures(&TableName::new(database, table))
    }

    fn plan(&mut self, table: &Table) -> Result<Bound, Failure> {
        self.bind(table, None, true)
    }

    #[inline]
    fn change(
        &mut self,
        bound: &Bound,
        origin: &Origin<'_>,
        change: Change<'_>,
    ) -> Result<(), Failure> {
        if self.is_left_out {
            return Ok(());
        }
        let rows = [change.before.as_ref(), change.after.as_ref()];
        if let (Some(table), [None, Some(row)]) = (&bound.signals, rows) {
            self.commands.extend(Command::of_row(table, row));
            if self.commands.drain(MAX_COMMANDS.min(self.commands.len())..).count() > 0 {
                tracing::warn!("a signal is passed over: one transaction may have {MAX_COMMANDS}");
            }
        }
        if origin.row == 0 {
            self.stamp.set_streamed(origin);
        }
        if matches!(bound.plan.route, Route::Varies) {
            // Any row may name a new topic, and many of those would outlast a Kafka transaction.
            self.commit_if_due(false)?;
        }
        let mut lane = bound.lane.borrow_mut();
        if lane.changes == 0 {
            self.enter(bound, &mut lane, origin.transaction)?;
        }
        lane.changes += 1;
        if lane.changes <= lane.changes_to_pass {
            // Published before a restart, or in a view to come. A window must not trust its rows.
            lane.window = None;
            if self.herald.tells_transactions && lane.changes_to_pass < u64::MAX {
                let events = bound.plan.events(&mut self.output.stage, rows)?;
                (self.events, lane.events) = (self.events + events, lane.events + events);
            }
            return Ok(());
        }
        let (mark, size) = (self.output.stage.mark(), self.output.stage.size());
        let content = self.output.stage.content_size();
        let mut order = Order { total: self.events, table: lane.events };
        bound.plan.write_change(
            &mut self.output.desk(&self.stamp),
            (origin.row, &mut order),
            rows,
        )?;
        // What a window holds back is not among the transaction's events, and may never come.
        if bound.plan.is_keyed() || lane.window.is_none() {
            (self.events, lane.events) = (order.total, order.table);
        }
        let stage = &mut self.output.stage;
        let operation = match rows {
            [None, _] => Operation::Create,
            [_, None] => Operation::Delete,
            _ => Operation::Update,
        };
        self.output.gauge.open.count(
            operation,
            (stage.mark() > mark).into(),
            stage.content_size() - content,
        );
        if lane.records_to_pass > 0 {
            stage.drop_first(mark, std::mem::take(&mut lane.records_to_pass));
        }
        if let Some(window) = &mut lane.window
            && !window.see(&bound.plan, (origin, rows), stage, mark)?
        {
            lane.window = None;
            lane.changes_to_pass = if bound.plan.is_keyed() { 0 } else { u64::MAX };
        }
        drop(lane);
        if stage.size() / SEND_BYTES > size / SEND_BYTES {
            self.relieve(&origin.transaction.gtid)?;
        }
        Ok(())
    }

    #[inline]
    fn observe(&mut self, event: &Event<'_>) {
        let rules = &self.config.rules;
        self.has_heard_quiet = matches!(event.body, Body::Heartbeat);
        match &event.body {
            Body::Gtid(named) => {
                let is_admitted = |source: String| {
                    rules.sources.admits(source.split(':').next().unwrap_or_default())
                };
                self.is_left_out =
                    !rules.sources.admits_all() && !is_admitted(named.gtid.source().to_string());
                self.stamp.query = None;
            }
            Body::Other if rules.includes_query && event.header.event_type == ROWS_QUERY.0 => {
                self.stamp.query =
                    event.bytes.get(ROWS_QUERY.1..).map(|it| String::from_utf8_lossy(it).into());
            }
            _ => {}
        }
    }

    fn statement_at(&mut self, statement: &Statement, origin: &Origin<'_>) -> Result<(), Failure> {
        let adds_foreign_key = |effect| matches!(effect, &Effect::ForeignKeyAdded(_));
        self.has_new_foreign_keys |= statement.effects.iter().any(adds_foreign_key);
        self.apply(statement, origin.transaction)?;
        self.follow_names(statement)?;
        if let [Effect::LostRows(name, "TRUNCATE")] = statement.effects.as_slice() {
            let (name, rules) = (self.ledger.spelt(name, self.folds_names), &self.config.rules);
            if self.ledger.captures(&name) && !rules.format.skips('t') && !self.is_left_out {
                self.stamp.set_statement(origin);
                self.tell_of_truncation(&name)?;
            }
        }
        self.herald.statement(statement.ddl.as_ref(), origin, (&mut self.output, &self.ledger))
    }

    #[inline]
    fn commit(&mut self, transaction: &Transaction) -> Result<(), Failure> {
        if self.herald.tells_transactions {
            let counts = self.touched.iter().map(|it| (it.plan.table(), it.lane.borrow().events));
            self.herald.end(transaction, counts, &mut self.output)?;
        }
        for bound in self.touched.drain(..) {
            let lane = &mut *bound.lane.borrow_mut();
            (lane.changes, lane.events, self.events) = (0, 0, 0);
        }
        self.commands.drain(..).for_each(|command| command.obey(&mut self.ledger));
        self.output.position.pass(transaction);
        self.output.gauge.reached = Some(Reached::commit(
            transaction
                .original_commit_micros
                .unwrap_or(u64::from(transaction.timestamp) * 1_000_000),
        ));
        let was_oversized = self.oversized.take().is_some();
        self.settle()?;
        if was_oversized { self.output.commit() } else { Ok(()) }
    }

    fn unknown_xa(&mut self, xid: &str, committed: bool) -> Result<(), Failure> {
        let reason = "an XA transaction from before the first start has committed";
        let older = &mut self.output.position.older_xids;
        if let Some(index) = older.iter().position(|known| known == xid) {
            older.remove(index);
            if committed {
                // A copy would have waited for it, and brought its rows.
                self.ledger.flag_where(reason, |state| state.assumed && state.copy.is_none());
            }
        } else if older.iter().any(|known| known == INHERITED) {
            // Debezium published its rows when it was prepared, and a copy since then may have undone them.
            let reason =
                "an XA transaction has ended whose rows Debezium published when it was prepared";
            self.ledger
                .flag_where(reason, |state| !committed || !state.assumed || state.copy.is_some());
        } else if committed && older.iter().any(|known| known == UNLISTED) {
            self.ledger.mend_all(reason);
        } else if committed {
            return Err(StreamError::from(Fault::UnknownXaCommit).into());
        }
        Ok(())
    }

    fn spool(&mut self) -> Box<dyn Spool> {
        Box::new(SpooledTempFile::new(XA_MEMORY_BYTES))
    }
}
