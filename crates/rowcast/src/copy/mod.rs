//! Copies tables beside the stream: which go now, how fast, and what follows when one fails.

mod failures;
mod job;
mod key_set;
mod markers;
mod publish;
mod sweep;
mod window;
mod worker;

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use rowcast_casting::TableName;
use rowcast_source::{LogPosition, Opening};

use self::failures::Attempts;
use self::job::{Job, Step};
use self::publish::edit_copy;
pub use self::sweep::Sweep;
pub use self::window::Window;
use self::worker::Worker;
pub use self::worker::read_options;
use crate::config::Config;
use crate::failure::Failure;
use crate::progress::Meter;
use crate::task::Pipeline;

pub struct Copier<'a> {
    config: &'a Config,
    server_uuid: String,
    owed: HashMap<TableName, Owed>,
    /// The owed tables that cannot be read until someone mends them, each with the cause.
    unreadable: BTreeMap<TableName, String>,
    waiting: VecDeque<TableName>,
    jobs: VecDeque<Job>,
    /// They keep their connections while more tables wait.
    idle_workers: Vec<Worker>,
    /// When the limit on rows a second allows more.
    next_rows: Option<Instant>,
}

/// What outlasts one attempt at a table.
#[derive(Default)]
struct Owed {
    meter: Option<Meter>,
    attempts: Attempts,
    /// Whether a change has come while a keyless table's view was opened.
    is_written_often: bool,
}

impl<'a> Copier<'a> {
    pub fn new(config: &'a Config, server_uuid: String) -> Self {
        let (owed, unreadable, waiting, jobs, idle_workers) = Default::default();
        Self { config, server_uuid, owed, unreadable, waiting, jobs, idle_workers, next_rows: None }
    }

    /// Whether a copy is owed that can end with nobody's help.
    pub fn is_busy(&self) -> bool {
        self.owed.len() > self.unreadable.len()
    }

    /// Whether a table is being read, as opposed to waiting for its next try.
    pub fn is_reading(&self) -> bool {
        !self.jobs.is_empty()
    }

    /// For a run that is to end. It fails with each table that could not be read.
    pub fn outcome(&self) -> Result<(), Failure> {
        let problem = |(name, cause)| format!("{name} is not copied: {cause}");
        match Vec::from_iter(self.unreadable.iter().map(problem)) {
            problems if problems.is_empty() => Ok(()),
            problems => Err(Failure::Refused(problems)),
        }
    }

    /// An estimate, for the copies that have begun.
    pub fn rows_left(&self) -> u64 {
        let readings =
            self.owed.values().filter_map(|owed| owed.meter.as_ref().map(Meter::reading));
        readings.map(|(done, expected)| expected.saturating_sub(done)).sum()
    }

    /// Call it between transactions, with the place that the stream has `reached`. It says whether
    /// anything happened.
    pub fn advance(
        &mut self,
        pipeline: &mut Pipeline<'_>,
        reached: LogPosition,
    ) -> Result<bool, Failure> {
        self.follow_ledger(pipeline);
        if self.owed.is_empty() || pipeline.output.position.awaits_older_xa() {
            return Ok(false);
        }
        self.admit(pipeline.now);
        let mut has_worked = false;
        for _ in 0..self.jobs.len() {
            let is_allowed = self.next_rows.is_none_or(|next| next <= pipeline.now);
            let Some(mut job) = self.jobs.pop_front_if(|_| is_allowed) else { break };
            let step = job.step(pipeline, reached)?;
            let is_waiting = matches!(step, Step::Waiting);
            self.follow(job, step, pipeline)?;
            if !is_waiting {
                has_worked = true;
                pipeline.settle()?;
                self.follow_ledger(pipeline);
            }
        }
        Ok(has_worked)
    }

    fn follow_ledger(&mut self, pipeline: &mut Pipeline<'_>) {
        for name in pipeline.ledger.take_disturbed() {
            if self.owed.contains_key(&name) {
                pipeline.plans.lane(&name).borrow_mut().window = None;
                self.unreadable.remove(&name);
                self.jobs.retain(|job| job.name != name);
                self.waiting.retain(|waiting| *waiting != name);
            }
            if pipeline.ledger.copy_of(&name).is_some_and(|copy| !copy.paused) {
                self.owed.entry(name.clone()).or_default();
                self.waiting.push_back(name);
            } else {
                self.owed.remove(&name);
            }
        }
        if self.waiting.len() <= self.unreadable.len() {
            self.idle_workers.clear();
        }
    }

    fn admit(&mut self, now: Instant) {
        let settings = &self.config.snapshots;
        while self.jobs.len() < settings.threads {
            let Some(name) = self.waiting.pop_front() else { return };
            let owed = self.owed.entry(name.clone()).or_default();
            if !owed.attempts.is_due(now) {
                return self.waiting.push_back(name);
            }
            let worker = self.idle_workers.pop().unwrap_or_else(|| Worker::spawn(self.config));
            let opening = match (owed.is_written_often, settings.lock_timeout) {
                (false, _) => Opening::AtOnce,
                (true, None) => Opening::BetweenCommits,
                (true, Some(_)) => Opening::BetweenCommitsOrLocked,
            };
            self.jobs.push_back(Job::begin(name, worker, &self.server_uuid, opening));
        }
    }

    fn follow(&mut self, job: Job, step: Step, pipeline: &mut Pipeline<'_>) -> Result<(), Failure> {
        let name = &job.name;
        let copied = pipeline.ledger.copy_of(name).map_or(0, |copy| copy.rows);
        match step {
            Step::Waiting | Step::Scanning => {}
            Step::Began(expected) => {
                let owed = self.owed.entry(name.clone()).or_default();
                if owed.meter.take().is_none() {
                    tracing::info!("copying {name}");
                }
                owed.meter = Some(Meter::new(name.to_string(), copied, expected));
            }
            Step::Advanced { rows } => self.count(name, rows, pipeline),
            Step::Done { rows, is_replaced } => {
                self.count(name, rows, pipeline);
                pipeline.ledger.finish_copy(name, is_replaced);
                if pipeline.ledger.get(name).is_some_and(|state| state.published) {
                    pipeline.settle()?;
                    pipeline.output.commit()?;
                }
                self.owed.insert(name.clone(), Owed::default());
                tracing::info!("copied {name}: {copied} rows");
                self.idle_workers.push(job.worker);
                return Ok(());
            }
            Step::Void(void) => {
                self.void(job, &void, pipeline);
                return Ok(());
            }
            Step::Failed(error) => return self.fail(job, error, pipeline),
            Step::FilterFailed(error) => {
                self.fail_filter(job, &error, pipeline);
                return Ok(());
            }
        }
        self.jobs.push_back(job);
        Ok(())
    }

    fn count(&mut self, name: &TableName, rows: usize, pipeline: &mut Pipeline<'_>) {
        let (owed, now) = (self.owed.entry(name.clone()).or_default(), pipeline.now);
        owed.meter.iter_mut().for_each(|meter| meter.advance(rows));
        owed.attempts.note_progress();
        self.unreadable.remove(name);
        if pipeline.ledger.copy_of(name).is_some_and(|copy| copy.deferred.is_some()) {
            edit_copy(pipeline, name, |copy| copy.deferred = None);
        }
        // Time that the loop lost just now is made up for, but a long pause is not.
        let since = self.next_rows.filter(|&next| now < next + Duration::from_millis(100));
        self.next_rows = Some(since.unwrap_or(now) + self.config.snapshots.time_for(rows));
    }
}

impl Drop for Copier<'_> {
    fn drop(&mut self) {
        Worker::stop_all(self.jobs.drain(..).map(|job| job.worker));
    }
}
