//! One attempt at running: from the stored checkpoint until something fails or the work is done.
//! Nothing in memory outlives it, so recovering from any fault is the same as starting.

use std::thread;
use std::time::{Duration, Instant};

use rowcast_decoder::GtidSet;
use rowcast_sink::{Isolation, Reader};

use super::Owner;
use super::adoption::check_topics;
use super::chores::Chores;
use super::outlet::Outlet;
use super::output::Output;
use super::pipeline::Pipeline;
use super::plans::Bound;
use super::position::Position;
use super::start::{self, Start};
use super::stream::Stream;
use super::topics::Topics;
use crate::config::SnapshotMode;
use crate::copy::Copier;
use crate::failure::Failure;
use crate::ledger::Ledger;
use crate::stop::Stop;
use crate::vitals::{Reached, State, Tables, Vitals};

/// The longest wait for the server, and so for a signal to be noticed.
const IDLE_WAIT: Duration = Duration::from_millis(200);
/// While tables are copied, the loop waits for their readers and only looks in on the server.
const COPY_WAIT: Duration = Duration::from_millis(5);
const REPORT_INTERVAL: Duration = Duration::from_millis(500);

/// What carries over from one session to the next.
#[derive(Default)]
pub struct Memory {
    pub batch_bytes: usize,
    pub ends_when_caught_up: bool,
    /// Whether a session has gone before, and the servers may have changed since they were checked.
    pub is_restart: bool,
    /// All that the server had executed when the first session began.
    pub target: Option<GtidSet>,
}

pub fn run(
    owner: &Owner<'_>,
    memory: &mut Memory,
    (stop, vitals): (&Stop, &Vitals),
) -> Result<(), Failure> {
    let Owner { config, cluster, .. } = *owner;
    let reader = Reader::new(&config.kafka, Isolation::Committed)?;
    let (publisher, states, mut stored) = owner.take_over(&reader, memory.batch_bytes)?;
    let mut ledger = Ledger::new(config, std::mem::take(&mut stored.tables));
    ledger.is_first_start = stored.is_first_start();
    tracing::debug!(
        "the stored state has {} tables and {} topics",
        ledger.iter().count(),
        stored.topics.len()
    );
    let last = stored.checkpoint.as_ref().and_then(|checkpoint| checkpoint.last.as_ref());
    last.into_iter().for_each(|last| vitals.reach_at_least(Reached::commit(last.commit_micros)));
    vitals.set_tables(Tables::of(ledger.iter(), 0));
    let Start { position, server, present } =
        start::find(config, &stored, memory.is_restart, &mut ledger)?;
    if memory.target.is_none() && config.snapshots.mode == SnapshotMode::Always {
        ledger.copy_again(&present);
    }
    let topics = Topics::new(std::mem::take(&mut stored.topics));
    let outlet = Outlet::new((config, cluster), publisher, topics);
    let mut output = Output::new(outlet, states, position, vitals);
    if stored.reset.is_some() {
        output.states.reset(&mut output.stage, None);
    }
    if stored.halt.is_some() {
        output.states.forget_halt(&mut output.stage);
    }
    let mut pipeline = Pipeline::new(config, cluster, output, ledger, server.folds_names, stop)?;
    let chores = Chores::begin(&reader, &mut pipeline)?;
    // A later session may have been caused by a writer that is still there, and must halt on it.
    check_topics(&mut pipeline, &stored, &present, memory.target.is_none())?;
    pipeline.begin()?;
    let target = memory.target.get_or_insert_with(|| server.executed.clone());

    let copies_only = !config.snapshots.streams;
    if copies_only && pipeline.ledger.iter().all(|(_, state)| state.copy.is_none()) {
        tracing::info!("every table is copied, and snapshot.mode asks for no stream");
        return Ok(());
    }
    let Position { done, last, .. } = &pipeline.output.position;
    let stream = Stream::open((&config.mysql, config.server_id), &server, done, *last)?;
    tracing::info!("streaming from {}, after GTIDs [{done}]", config.mysql);
    // A worker may have given this run up, and begun another with the same vitals.
    stop.check()?;
    vitals.enter(State::Running);
    let target = (copies_only || memory.ends_when_caught_up).then_some(&*target);
    let copier = Copier::new(config, server.uuid);
    let mut session =
        Session { stream, pipeline, copier, chores, target, next_report: Instant::now() };
    let outcome = session.run();
    session.report();
    // A halt is reported only once all that came before it is published.
    match (session.pipeline.close(), outcome) {
        (Err(failure), Ok(()) | Err(Failure::Halted(_) | Failure::Stopped)) => Err(failure),
        (_, outcome) => outcome,
    }
}

struct Session<'a> {
    stream: Stream<Bound>,
    pipeline: Pipeline<'a>,
    copier: Copier<'a>,
    chores: Chores<'a>,
    target: Option<&'a GtidSet>,
    next_report: Instant,
}

impl Session<'_> {
    fn run(&mut self) -> Result<(), Failure> {
        loop {
            self.pipeline.stop.check()?;
            self.pipeline.now = Instant::now();
            // Under load the bytes received rarely end with a transaction, so ask for a pause.
            let wants_pause = self.copier.is_busy() || self.chores.are_due(&self.pipeline);
            let mut has_worked = false;
            if self.stream.drain(&mut self.pipeline, wants_pause)? {
                has_worked = self.between_transactions()?;
                self.stream.drain(&mut self.pipeline, false)?;
            }
            if self.stream.is_between_transactions() {
                has_worked |= self.between_transactions()?;
                if self.is_caught_up() {
                    return self.copier.outcome();
                }
            }
            self.pipeline.output.watch_topics(self.pipeline.now)?;
            let is_drained = !self.stream.receive(Duration::ZERO)?;
            // A heartbeat with more behind it may have waited long in the socket.
            if is_drained && std::mem::take(&mut self.pipeline.has_heard_quiet) {
                self.pipeline.output.note_quiet(self.pipeline.config.mysql.heartbeat_interval);
            }
            let is_idle = is_drained && !has_worked;
            let deadline = self.pipeline.commit_if_due(is_idle && !self.copier.is_reading())?;
            if is_idle && self.copier.is_reading() && self.stream.is_between_transactions() {
                thread::park_timeout(COPY_WAIT);
            } else if is_idle {
                let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
                self.stream.receive(deadline.map_or(IDLE_WAIT, left).min(IDLE_WAIT))?;
            }
        }
    }

    /// Says whether a copy moved on.
    fn between_transactions(&mut self) -> Result<bool, Failure> {
        let ((file, offset), position) =
            (self.stream.file_and_offset(), &mut self.pipeline.output.position);
        if !file.is_empty() {
            file.clone_into(&mut position.file);
            position.offset = offset;
        }
        if self.chores.are_due(&self.pipeline) {
            self.chores.run(&mut self.pipeline, self.stream.position())?;
        }
        self.pipeline.between_transactions()?;
        if self.pipeline.now >= self.next_report {
            self.report();
        }
        self.copier.advance(&mut self.pipeline, self.stream.position())
    }

    fn report(&mut self) {
        let Pipeline { output, ledger, config, now, .. } = &mut self.pipeline;
        self.next_report = *now + REPORT_INTERVAL;
        output.gauge.vitals.set_tables(Tables::of(ledger.iter(), self.copier.rows_left()));
        let written = output.outlet.publisher.take_written();
        output
            .gauge
            .vitals
            .note_topics(written.filter(|topic| *topic != config.store.offsets_topic));
    }

    fn is_caught_up(&self) -> bool {
        let done = &self.pipeline.output.position.done;
        !self.copier.is_busy()
            && self.target.is_some_and(|target| self.stream.has_covered(target, done))
    }
}
