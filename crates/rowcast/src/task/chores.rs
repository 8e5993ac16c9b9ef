//! What the loop looks into now and then, between transactions.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rowcast_sink::{Reader, Received, Span, Store};
use rowcast_source::{Cascade, LogPosition, Mysql};

use super::pipeline::Pipeline;
use crate::failure::Failure;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);
const XA_INTERVAL: Duration = Duration::from_secs(5);

pub struct Chores<'a> {
    signals: &'a Reader,
    next_signals: Instant,
    next_xa: Instant,
    /// Where the binlog ended when no older XA transaction was left prepared.
    xa_ended_by: Option<LogPosition>,
    warned: BTreeSet<Cascade>,
}

impl<'a> Chores<'a> {
    /// Takes up the signals that are waiting, since one may be the way on from a halt.
    pub fn begin(signals: &'a Reader, pipeline: &mut Pipeline<'_>) -> Result<Self, Failure> {
        let topic = &pipeline.config.store.signals_topic;
        let mut spans = pipeline.cluster.spans(topic)?;
        let next = &mut pipeline.output.position.next_signal;
        for Span { start, end, .. } in &mut spans {
            // Past its end, the topic is a new one.
            *start = if *next > *end { *start } else { *next.max(start) };
            *next = *start;
        }
        signals.read(topic, &spans, |record| take_up(&record, pipeline))?;
        signals.follow(topic, [(0, pipeline.output.position.next_signal)])?;
        let now = Instant::now();
        Ok(Self {
            signals,
            next_signals: now,
            next_xa: now,
            xa_ended_by: None,
            warned: BTreeSet::new(),
        })
    }

    pub fn are_due(&self, pipeline: &Pipeline<'_>) -> bool {
        pipeline.now >= self.next_signals || pipeline.has_new_foreign_keys
    }

    pub fn run(
        &mut self,
        pipeline: &mut Pipeline<'_>,
        reached: LogPosition,
    ) -> Result<(), Failure> {
        self.next_signals = pipeline.now + SIGNAL_INTERVAL;
        pipeline.cluster.attend();
        pipeline.output.publisher.attend();
        while self.signals.poll(Duration::ZERO, |record| take_up(&record, pipeline))? {
            pipeline.settle()?;
        }
        if std::mem::take(&mut pipeline.has_new_foreign_keys) {
            self.warn_of_cascades(pipeline)?;
        }
        if pipeline.output.position.awaits_older_xa() {
            self.follow_older_xa(pipeline, reached)?;
        }
        Ok(())
    }

    fn warn_of_cascades(&mut self, pipeline: &Pipeline<'_>) -> Result<(), Failure> {
        let cascades = Mysql::connect(&pipeline.config.mysql)?.unlogged_cascades()?;
        for cascade in cascades {
            let Cascade { child, parent } = &cascade;
            if pipeline.config.rules.captures(child) && self.warned.insert(cascade.clone()) {
                tracing::warn!(
                    "{child} has a foreign key that cascades from {parent}, and this server does not log what a \
                     cascade changes. Treat the table as needs_resync after each: `rowcast verify` finds the \
                     rows, and `rowcast resync` mends them"
                );
            }
        }
        Ok(())
    }

    /// The stream sees most of them end, but not one that ended just before the first position.
    fn follow_older_xa(
        &mut self,
        pipeline: &mut Pipeline<'_>,
        reached: LogPosition,
    ) -> Result<(), Failure> {
        let older = &mut pipeline.output.position.older_xids;
        if self.xa_ended_by.is_some_and(|end| end <= reached) {
            older.clear();
            return pipeline.settle();
        }
        if self.xa_ended_by.is_none() && pipeline.now >= self.next_xa {
            self.next_xa = pipeline.now + XA_INTERVAL;
            let mut mysql = Mysql::connect(&pipeline.config.mysql)?;
            let prepared = mysql.prepared_xids()?;
            if prepared.is_some_and(|prepared| !prepared.iter().any(|xid| older.contains(xid))) {
                self.xa_ended_by = Some(mysql.log_end()?);
            } else if pipeline.ledger.iter().any(|(_, state)| state.copy.is_some()) {
                tracing::warn!(
                    "snapshots wait for XA transactions that were prepared before the first start; XA RECOVER lists them"
                );
            }
        }
        Ok(())
    }
}

fn take_up(record: &Received<'_>, pipeline: &mut Pipeline<'_>) -> Result<(), Failure> {
    match Store::read_signal(record) {
        Ok(signal) => signal.into_iter().for_each(|signal| pipeline.ledger.take_up(signal)),
        Err(error) => tracing::warn!("a signal is passed over: {error}"),
    }
    pipeline.output.position.next_signal = record.offset + 1;
    Ok(())
}
