//! All that stages records, and how a transaction that outgrows the stage gets out.

mod binding;
mod discovery;
mod events;
mod statement_format;

use std::time::Instant;

use rowcast_decoder::Gtid;
use rowcast_sink::{Cluster, Stamp};

use self::statement_format::StatementWrites;
use super::herald::Herald;
use super::output::Output;
use super::plans::{Bound, Plans};
use super::sideline::Sideline;
use super::signals::Command;
use crate::config::{Config, Unmatched};
use crate::failure::Failure;
use crate::ledger::Ledger;
use crate::stop::Stop;

/// A transaction past this is published as it is read, in a Kafka transaction of its own.
const STAGING_BYTES: usize = 4 << 20;
/// A prepared XA transaction past this waits in a temporary file.
pub const XA_MEMORY_BYTES: usize = 256 << 10;

pub struct Pipeline<'a> {
    pub config: &'a Config,
    pub cluster: &'a Cluster,
    pub output: Output<'a>,
    pub ledger: Ledger,
    pub plans: Plans<'a>,
    pub herald: Herald<'a>,
    pub sideline: Sideline<'a>,
    /// Whether a row has been marked as the first of all copies.
    pub has_copied: bool,
    /// The time at the loop's last turn, which spares each transaction a look at the clock.
    pub now: Instant,
    pub has_new_foreign_keys: bool,
    /// Whether the last event was the server's heartbeat.
    pub has_heard_quiet: bool,
    pub stop: &'a Stop,
    folds_names: bool,
    stamp: Stamp,
    /// The tables that the open MySQL transaction has changed.
    touched: Vec<Bound>,
    /// How many events it has had.
    events: i64,
    /// Its signals, which count once it is whole.
    commands: Vec<Command>,
    /// Whether the filters leave out the server where it began.
    is_left_out: bool,
    /// The open MySQL transaction, if it has outgrown the stage.
    oversized: Option<Gtid>,
    /// The masks and exclusions that matched nothing at the start.
    unmatched: Vec<Unmatched>,
    /// Whether a grant may have shown the account more tables.
    has_new_grants: bool,
    statement_writes: StatementWrites,
}

impl<'a> Pipeline<'a> {
    pub fn new(
        config: &'a Config,
        cluster: &'a Cluster,
        output: Output<'a>,
        ledger: Ledger,
        folds_names: bool,
        stop: &'a Stop,
    ) -> Result<Self, Failure> {
        Ok(Self {
            herald: Herald::new(&config.rules)?,
            sideline: Sideline::new(&config.mysql),
            has_copied: false,
            plans: Plans::new(config, cluster, &ledger),
            config,
            cluster,
            output,
            ledger,
            now: Instant::now(),
            has_new_foreign_keys: true,
            has_heard_quiet: false,
            stop,
            folds_names,
            stamp: Stamp::default(),
            touched: Vec::new(),
            events: 0,
            commands: Vec::new(),
            is_left_out: false,
            oversized: None,
            unmatched: Vec::new(),
            has_new_grants: false,
            statement_writes: StatementWrites::default(),
        })
    }

    /// Commits what the start has decided, before the stream is opened.
    pub fn begin(&mut self) -> Result<(), Failure> {
        self.read_catalogue()?;
        self.migrate_meanings();
        self.resume_statement_writes()?;
        self.settle()?;
        self.output.commit()
    }

    /// Does the work that must wait until no MySQL transaction is open.
    #[inline]
    pub fn between_transactions(&mut self) -> Result<(), Failure> {
        if std::mem::take(&mut self.has_new_grants) {
            self.discover_tables()?;
        }
        self.confirm_statement_writes()
    }

    pub fn settle(&mut self) -> Result<(), Failure> {
        let has_records = !self.output.stage.is_empty();
        self.output.settle(&mut self.ledger)?;
        // A record that the brokers reject is then known to be of the transaction in hand.
        match has_records && self.oversized.is_none() && self.output.outlet.publisher.is_isolating()
        {
            true => self.output.commit(),
            false => Ok(()),
        }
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
        let can_commit = self.oversized.is_none() && !self.output.outlet.publisher.has_rejected();
        let committed = if can_commit { self.output.commit() } else { Ok(()) };
        self.output.outlet.publisher.abort();
        committed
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
        self.stop.check()?;
        self.settle()?;
        self.split_if_late(gtid)
    }

    fn split_if_late(&mut self, gtid: &Gtid) -> Result<(), Failure> {
        let limit = self.config.producer.transaction_timeout / 2;
        if self.output.outlet.publisher.open_since().is_none_or(|since| since.elapsed() < limit) {
            return Ok(());
        }
        self.split(gtid)
    }

    fn split(&mut self, gtid: &Gtid) -> Result<(), Failure> {
        tracing::info!(
            "{gtid} is too long for one Kafka transaction, so a part of it is committed"
        );
        for Bound { plan, lane, .. } in &self.touched {
            self.output.position.split(gtid, plan.table(), lane.borrow().changes);
        }
        self.settle()?;
        self.output.commit()
    }
}
