//! Copies tables beside the stream: which go now, how fast, and what follows when one fails.

mod job;
mod key_set;
mod markers;
mod publish;
mod sweep;
mod window;
mod worker;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use rowcast_casting::TableName;
use rowcast_source::{LogPosition, SourceError};

use self::job::{Job, Step};
use self::publish::Void;
pub use self::sweep::Sweep;
pub use self::window::Window;
use self::worker::Worker;
use crate::config::Config;
use crate::failure::Failure;
use crate::progress::Meter;
use crate::servers;
use crate::task::{Pipeline, Retry};

pub struct Copier<'a> {
    config: &'a Config,
    server_uuid: String,
    owed: HashMap<TableName, Owed>,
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
    retry: Retry,
    not_before: Option<Instant>,
    wants_lock: bool,
}

impl<'a> Copier<'a> {
    pub fn new(config: &'a Config, server_uuid: String) -> Self {
        let (owed, waiting, jobs, idle_workers) = Default::default();
        Self { config, server_uuid, owed, waiting, jobs, idle_workers, next_rows: None }
    }

    pub fn is_busy(&self) -> bool {
        !self.owed.is_empty()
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
        if !self.is_busy() || pipeline.output.position.awaits_older_xa() {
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
        if self.waiting.is_empty() {
            self.idle_workers.clear();
        }
    }

    fn admit(&mut self, now: Instant) {
        let settings = &self.config.snapshots;
        while self.jobs.len() < settings.threads {
            let Some(name) = self.waiting.pop_front() else { return };
            let owed = self.owed.entry(name.clone()).or_default();
            if owed.not_before.is_some_and(|time| now < time) {
                return self.waiting.push_back(name);
            }
            let worker =
                self.idle_workers.pop().unwrap_or_else(|| Worker::spawn(self.config.mysql.clone()));
            let lock = settings.lock_timeout.filter(|_| owed.wants_lock);
            self.jobs.push_back(Job::begin(name, worker, &self.server_uuid, lock));
        }
    }

    fn follow(&mut self, job: Job, step: Step, pipeline: &mut Pipeline<'_>) -> Result<(), Failure> {
        let name = &job.name;
        let copied = pipeline.ledger.copy_of(name).map_or(0, |copy| copy.rows);
        match step {
            Step::Waiting => {}
            Step::Began(expected) => {
                let owed = self.owed.entry(name.clone()).or_default();
                if owed.meter.take().is_none() {
                    tracing::info!("copying {name}");
                }
                owed.meter = Some(Meter::new(name.to_string(), copied, expected));
            }
            Step::Advanced { rows } => self.count(name, rows, pipeline.now),
            Step::Done { rows, is_replaced } => {
                self.count(name, rows, pipeline.now);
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
        }
        self.jobs.push_back(job);
        Ok(())
    }

    fn count(&mut self, name: &TableName, rows: usize, now: Instant) {
        if let Some(meter) = self.owed.get_mut(name).and_then(|owed| owed.meter.as_mut()) {
            meter.advance(rows);
        }
        // Time that the loop lost just now is made up for, but a long pause is not.
        let since = self.next_rows.filter(|&next| now < next + Duration::from_millis(100));
        self.next_rows = Some(since.unwrap_or(now) + self.config.snapshots.time_for(rows));
    }

    fn void(&mut self, job: Job, void: &Void, pipeline: &mut Pipeline<'_>) {
        let may_lock = self.config.snapshots.lock_timeout.is_some();
        let wants_lock = &mut self.owed.entry(job.name.clone()).or_default().wants_lock;
        let cause = match void {
            Void::Disturbed => return,
            Void::TooBusy => "it changed too much during one read",
            Void::Unplaced if may_lock && !*wants_lock => {
                *wants_lock = true;
                "it has no key and is being written, so a brief lock will be taken"
            }
            Void::Unplaced if may_lock => "it changed while its view was opened",
            Void::Unplaced => {
                "it has no key and is being written, and snapshot.locking.mode forbids a lock"
            }
        };
        self.put_off(job, cause, pipeline);
    }

    fn fail(
        &mut self,
        job: Job,
        error: SourceError,
        pipeline: &mut Pipeline<'_>,
    ) -> Result<(), Failure> {
        let name = &job.name;
        let has_filter = pipeline.ledger.copy_of(name).is_some_and(|copy| copy.filter.is_some());
        let wants_lock = &mut self.owed.entry(name.clone()).or_default().wants_lock;
        match error {
            SourceError::Unavailable(_) => self.put_off(job, &error.to_string(), pipeline),
            // The dump is on a server that the address has left, and must follow it.
            SourceError::Moved => return Err(error.into()),
            SourceError::Denied(_) if *wants_lock => {
                *wants_lock = false;
                self.put_off(
                    job,
                    &format!("{error}; the lock needs RELOAD and LOCK TABLES"),
                    pipeline,
                );
            }
            SourceError::NoSuchTable(_) => {
                tracing::warn!("{name} is not copied: {error}");
                pipeline.ledger.abandon_copy(name, "the table was gone before its copy ended");
            }
            SourceError::Rejected(_) | SourceError::Denied(_) if has_filter => {
                tracing::warn!("the filtered copy of {name} is given up: {error}");
                pipeline.ledger.finish_copy(name, false);
                pipeline.ledger.edit(name).copy_failed = true;
            }
            error => return Err(servers::unreadable(name, error)),
        }
        Ok(())
    }

    /// The table goes to the back of the queue, so that it holds up no other.
    fn put_off(&mut self, job: Job, cause: &str, pipeline: &mut Pipeline<'_>) {
        let owed = self.owed.entry(job.name.clone()).or_default();
        let wait = owed.retry.after_failure(pipeline.now, None).unwrap_or_default();
        tracing::warn!("{} is read again in {wait:?}: {cause}", job.name);
        owed.not_before = Some(pipeline.now + wait);
        pipeline.plans.lane(&job.name).borrow_mut().window = None;
        self.waiting.push_back(job.name);
    }
}
