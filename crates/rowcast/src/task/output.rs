//! The way out: staged records, the position that they lead to, and the commit that joins the two.
//!
//! Invariant: the position covers exactly the settled records, and a commit carries both. Records
//! are settled only when their MySQL transaction is whole, with one exception: a transaction too
//! large to stage is settled as it goes, in a Kafka transaction that holds nothing else, and that
//! commits only at its end or with a count of its changes. See `the_checkpoint_follows_the_cast`.

use std::time::{Duration, Instant};

use rowcast_sink::{Desk, Stage, Stamp, StateWriter};

use super::gauge::Gauge;
use super::outlet::Outlet;
use super::pace::Pace;
use super::position::Position;
use super::topics::Pending;
use crate::failure::Failure;
use crate::ledger::Ledger;
use crate::vitals::{self, Reached, Vitals};

/// Settled records go to the producer once the stage holds this much.
pub const SEND_BYTES: usize = 256 << 10;
/// Below the size at which a transaction counts as too large to stage.
const GAP_BYTES: usize = 2 << 20;
/// The brokers have surely written a commit's markers after this long.
const MARKERS_WAIT: Duration = Duration::from_millis(500);
/// A look at the topics that takes longer is left for the next time.
const LOOK_WAIT: Duration = Duration::from_secs(1);

pub struct Output<'a> {
    pub stage: Stage,
    pub position: Position,
    pub pace: Pace,
    pub gauge: Gauge<'a>,
    pub outlet: Outlet<'a>,
    pub states: StateWriter,
    /// For the checkpoint, which must overtake the unsettled records of `stage`.
    aside: Stage,
    last_commit: Instant,
}

impl<'a> Output<'a> {
    pub fn new(
        outlet: Outlet<'a>,
        states: StateWriter,
        position: Position,
        vitals: &'a Vitals,
    ) -> Self {
        let (stage, aside) = Default::default();
        Self {
            stage,
            position,
            pace: Pace::new(
                Instant::now(),
                Duration::ZERO,
                outlet.config.producer.transaction_timeout,
            ),
            gauge: Gauge::new(vitals),
            outlet,
            states,
            aside,
            last_commit: Instant::now(),
        }
    }

    #[inline]
    pub fn desk<'d>(&'d mut self, stamp: &'d Stamp) -> Desk<'d> {
        Desk { stage: &mut self.stage, outlets: &mut self.outlet, stamp }
    }

    /// Declares all that is staged whole, together with the ledger's changes.
    #[inline]
    pub fn settle(&mut self, ledger: &mut Ledger) -> Result<(), Failure> {
        ledger.save(|name, state| self.states.table(&mut self.stage, name, state));
        self.stage.settle();
        self.gauge.settle();
        self.pace.note(!self.stage.is_empty());
        if self.stage.size() >= SEND_BYTES {
            self.send()?;
        }
        Ok(())
    }

    /// Just after a commit, it lets a few records wait.
    pub fn send(&mut self) -> Result<(), Failure> {
        if self.stage.size() < GAP_BYTES && self.pace.is_in_gap(Instant::now()) {
            return Ok(());
        }
        self.send_now()
    }

    fn send_now(&mut self) -> Result<(), Failure> {
        self.outlet.topics.count(&self.stage);
        Ok(self.outlet.publisher.send(&mut self.stage)?)
    }

    pub fn commit(&mut self) -> Result<(), Failure> {
        if !self.pace.has_moved() {
            return Ok(());
        }
        let start = Instant::now();
        self.send_now()?;
        let pending = self.outlet.topics.end_transaction();
        self.outlet.topics.save(|topic, state| self.states.topic(&mut self.aside, topic, state));
        self.states.checkpoint(&mut self.aside, Some(&self.position.checkpoint()));
        self.aside.settle();
        self.outlet.publisher.send(&mut self.aside)?;
        let looking =
            self.look_at_topics(start, &pending).inspect_err(|_| self.outlet.publisher.abort())?;
        self.outlet.publisher.commit()?;
        self.last_commit = Instant::now();
        self.gauge.commit(start.elapsed());
        let timeout = self.outlet.config.producer.transaction_timeout;
        self.pace = Pace::new(Instant::now(), start.elapsed().saturating_sub(looking), timeout);
        Ok(())
    }

    /// Looks at the topics if it is time and no commit is near, which would else do that.
    #[inline]
    pub fn watch_topics(&mut self, now: Instant) -> Result<(), Failure> {
        if self.outlet.publisher.open_since().is_none() && now > self.last_commit + MARKERS_WAIT {
            self.look_at_topics(now, &Pending::default())?;
        }
        Ok(())
    }

    /// Returns how long it waited for the brokers to say where the topics end.
    fn look_at_topics(&mut self, now: Instant, pending: &Pending) -> Result<Duration, Failure> {
        let Outlet { topics, publisher, cluster, .. } = &mut self.outlet;
        let due = topics.due(now, pending);
        if due.is_empty() {
            return Ok(Duration::ZERO);
        }
        publisher.flush()?;
        let (names, start) = (Vec::from_iter(due.iter().map(String::as_str)), Instant::now());
        let found = cluster.topic_ends(&names, LOOK_WAIT);
        topics.note_look(Instant::now(), start.elapsed());
        match found {
            Ok(found) => names.iter().zip(found).try_for_each(|(topic, found)| {
                topics.compare(topic, found.as_ref(), pending).map_err(Failure::Passing)
            })?,
            // The counts stay, so a later look sees all that this one would have.
            Err(error) => tracing::debug!("the topics could not be looked at: {error}"),
        }
        Ok(start.elapsed())
    }

    /// The server has just said that it has nothing more, and will say so again within `interval`.
    pub fn note_quiet(&mut self, interval: Duration) {
        let reached = Reached { micros: vitals::now_micros(), quiet_for: interval * 2 };
        match self.pace.has_moved() {
            true => self.gauge.reached = Some(reached),
            false => self.gauge.vitals.reach(reached),
        }
    }

    /// Returns when the next commit is due.
    pub fn commit_if_due(&mut self, is_idle: bool) -> Result<Option<Instant>, Failure> {
        let now = Instant::now();
        match self.pace.deadline(now, is_idle) {
            Some(deadline) if deadline <= now => self.commit().map(|()| None),
            deadline => Ok(deadline),
        }
    }
}
