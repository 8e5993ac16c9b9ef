//! Takes the assembler's changes, statements and commits, and stages their records.

use std::rc::Rc;
use std::time::Instant;

use rowcast_casting::sql::Effect;
use rowcast_casting::{
    Change, Fault, Handler, Origin, Spool, Statement, StreamError, Table, TableName, Transaction,
};
use rowcast_decoder::Gtid;
use rowcast_sink::{Cluster, Plan, Stamp};
use rowcast_source::Described;
use tempfile::SpooledTempFile;

use super::output::{Output, SEND_BYTES};
use super::plans::{Bound, Lane, Plans};
use super::position::UNLISTED;
use crate::config::Config;
use crate::failure::Failure;
use crate::ledger::Ledger;
use crate::stop;

/// A transaction past this is published as it is read, in a Kafka transaction of its own.
const STAGING_BYTES: usize = 4 << 20;
/// A prepared XA transaction past this waits in a temporary file.
pub const XA_MEMORY_BYTES: usize = 256 << 10;

pub struct Pipeline<'a> {
    pub config: &'a Config,
    pub cluster: &'a Cluster,
    pub output: Output,
    pub ledger: Ledger,
    pub plans: Plans<'a>,
    /// The time at the loop's last turn, which spares each transaction a look at the clock.
    pub now: Instant,
    pub has_new_foreign_keys: bool,
    folds_names: bool,
    stamp: Stamp,
    /// The tables that the open MySQL transaction has changed.
    touched: Vec<Bound>,
    /// The open MySQL transaction, if it has outgrown the stage.
    oversized: Option<Gtid>,
}

impl<'a> Pipeline<'a> {
    pub fn new(
        config: &'a Config,
        cluster: &'a Cluster,
        output: Output,
        ledger: Ledger,
        folds_names: bool,
    ) -> Self {
        Self {
            plans: Plans::new(config, cluster, &ledger),
            config,
            cluster,
            output,
            ledger,
            now: Instant::now(),
            has_new_foreign_keys: true,
            folds_names,
            stamp: Stamp::default(),
            touched: Vec::new(),
            oversized: None,
        }
    }

    pub fn settle(&mut self) -> Result<(), Failure> {
        self.output.settle(&mut self.ledger)
    }

    pub fn bind_copied(&mut self, described: &Described) -> Result<Rc<Plan>, Failure> {
        let (table, definitions) = (&described.table, Some(&described.definitions[..]));
        Ok(self.plans.bind(table, definitions, &mut self.ledger, &mut self.output.publisher)?.plan)
    }

    /// Commits if it is time, and returns when it next will be.
    pub fn commit_if_due(&mut self, is_idle: bool) -> Result<Option<Instant>, Failure> {
        match self.oversized {
            Some(gtid) => self.split_if_late(&gtid).map(|()| None),
            None => self.output.commit_if_due(is_idle),
        }
    }

    /// Commits every whole transaction, and nothing of the open one. The pipeline is then spent.
    pub fn close(&mut self) -> Result<(), Failure> {
        self.output.stage.drop_unsettled();
        let committed = if self.oversized.is_none() { self.output.commit() } else { Ok(()) };
        self.output.publisher.abort();
        committed
    }

    /// At a transaction's first change to a table.
    fn enter(&mut self, bound: &Bound, lane: &mut Lane, gtid: &Gtid) -> Result<(), Failure> {
        let name = bound.plan.table();
        self.touched.push(bound.clone());
        let state = self.ledger.get(name);
        // With no key, a change cannot be told from a copied row. Those that precede the copy's
        // view are in it, and its window holds the later ones.
        let awaits_copy = !bound.plan.is_keyed() && state.is_some_and(|state| state.copy.is_some());
        lane.window.take_if(|_| self.ledger.is_disturbed(name));
        if awaits_copy && lane.window.is_none() {
            lane.changes_to_pass = u64::MAX;
            return Ok(());
        }
        lane.changes_to_pass = self.output.position.changes_done(gtid, name);
        if !awaits_copy && state.is_none_or(|state| !state.published) {
            self.ledger.edit(name).published = true;
        }
        self.plans.check_topic(lane, self.now)
    }

    fn relieve(&mut self, gtid: &Gtid) -> Result<(), Failure> {
        if self.oversized.is_none() {
            self.output.send()?;
            if self.output.stage.size() < STAGING_BYTES {
                return Ok(());
            }
            self.output.commit()?;
            self.oversized = Some(*gtid);
        }
        stop::check()?;
        self.settle()?;
        self.split_if_late(gtid)
    }

    fn split_if_late(&mut self, gtid: &Gtid) -> Result<(), Failure> {
        let limit = self.config.producer.transaction_timeout / 2;
        if self.output.publisher.open_since().is_none_or(|since| since.elapsed() < limit) {
            return Ok(());
        }
        tracing::info!(
            "{gtid} is too long for one Kafka transaction, so a part of it is committed"
        );
        for Bound { plan, lane } in &self.touched {
            self.output.position.split(gtid, plan.table(), lane.borrow().changes);
        }
        self.settle()?;
        self.output.commit()
    }
}

impl Handler for Pipeline<'_> {
    type Plan = Bound;
    type Error = Failure;

    fn captures(&mut self, database: &str, table: &str) -> bool {
        self.config.rules.captures(&TableName::new(database, table))
    }

    fn plan(&mut self, table: &Table) -> Result<Bound, Failure> {
        self.plans.bind(table, None, &mut self.ledger, &mut self.output.publisher)
    }

    #[inline]
    fn change(
        &mut self,
        bound: &Bound,
        origin: &Origin<'_>,
        change: Change<'_>,
    ) -> Result<(), Failure> {
        let gtid = &origin.transaction.gtid;
        if origin.row == 0 {
            self.stamp.set_streamed(origin);
        }
        let mut lane = bound.lane.borrow_mut();
        if lane.changes == 0 {
            self.enter(bound, &mut lane, gtid)?;
        }
        lane.changes += 1;
        if lane.changes <= lane.changes_to_pass {
            // Published before a restart, or in a view to come. A window must not trust its rows.
            lane.window = None;
            return Ok(());
        }
        let stage = &mut self.output.stage;
        let (mark, size) = (stage.mark(), stage.size());
        let (before, after) = (change.before.as_ref(), change.after.as_ref());
        bound.plan.write_change(stage, (&self.stamp, origin.row), before, after)?;
        if let Some(window) = &mut lane.window
            && !window.see(&bound.plan, origin, stage, mark)?
        {
            lane.window = None;
            lane.changes_to_pass = if bound.plan.is_keyed() { 0 } else { u64::MAX };
        }
        drop(lane);
        if stage.size() / SEND_BYTES > size / SEND_BYTES {
            self.relieve(gtid)?;
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Failure> {
        let adds_foreign_key = |effect| matches!(effect, &Effect::ForeignKeyAdded(_));
        self.has_new_foreign_keys |= statement.effects.iter().any(adds_foreign_key);
        Ok(self.ledger.apply(statement, self.folds_names)?)
    }

    #[inline]
    fn commit(&mut self, transaction: &Transaction) -> Result<(), Failure> {
        for bound in self.touched.drain(..) {
            bound.lane.borrow_mut().changes = 0;
        }
        self.output.position.pass(transaction);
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
                self.ledger.flag_uncopied(reason);
            }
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
