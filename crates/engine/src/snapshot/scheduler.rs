//! Chooses which tables are read now, and how fast.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use rowcast_casting::TableName;

use super::attempts::Attempts;
use super::job::{Job, Step};
use super::markers::MarkerChoice;
use super::progress::Progress;
use super::reader::TableReader;
use crate::commit::Occasion;
use crate::failure::Failure;
use crate::io::{Connection, Io};
use crate::mysql::{LogPosition, ViewOpening};
use crate::settings::EngineSettings;
use crate::writer::Writer;

/// Under a limit on rows a second, a delay of the loop up to this long is made up for.
const MAX_CATCH_UP: Duration = Duration::from_millis(100);

pub(crate) struct Snapshots<'a> {
    pub(super) io: &'a Io,
    pub(super) settings: &'a EngineSettings,
    server_uuid: String,
    markers: MarkerChoice<'a>,
    /// Every table that has a snapshot which is not paused.
    pub(super) pending: BTreeMap<TableName, PendingTable<'a>>,
    /// The pending tables that cannot be read until someone fixes them, each with the cause.
    pub(super) unreadable: BTreeMap<TableName, String>,
    /// The pending tables that have no job.
    pub(super) waiting: VecDeque<TableName>,
    jobs: VecDeque<Job<'a>>,
    /// They keep their connections while more tables wait.
    idle_readers: Vec<TableReader<'a>>,
    /// When the limit on rows a second allows more.
    next_rows: Option<Instant>,
}

/// What outlasts one attempt at a table.
#[derive(Default)]
pub(super) struct PendingTable<'a> {
    progress: Option<Progress<'a>>,
    pub attempts: Attempts,
    /// Whether a change has come while the view of this keyless table was opened.
    pub is_written_often: bool,
}

impl<'a> Snapshots<'a> {
    pub fn new(
        io: &'a Io,
        settings: &'a EngineSettings,
        metadata_connection: &'a Connection,
        server_uuid: String,
    ) -> Self {
        Self {
            io,
            settings,
            server_uuid,
            markers: MarkerChoice::new(
                metadata_connection,
                settings.rules.format.modes.is_debezium,
            ),
            pending: BTreeMap::new(),
            unreadable: BTreeMap::new(),
            waiting: VecDeque::new(),
            jobs: VecDeque::new(),
            idle_readers: Vec::new(),
            next_rows: None,
        }
    }

    /// Whether a snapshot is pending that can end with nobody's help.
    pub fn is_busy(&self) -> bool {
        self.pending.len() > self.unreadable.len()
    }

    /// Whether a table is being read, as opposed to waiting for its next attempt.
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

    /// An estimate, for the snapshots that have begun.
    pub fn rows_left(&self) -> u64 {
        self.pending
            .values()
            .filter_map(|table| table.progress.as_ref())
            .map(Progress::rows_left)
            .sum()
    }

    /// Gives each job one step. Call it between transactions, with the place that the stream has
    /// `reached`. It says whether anything happened.
    pub async fn advance(
        &mut self,
        writer: &mut Writer<'a>,
        reached: LogPosition,
    ) -> Result<bool, Failure> {
        self.follow_table_states(writer);
        if self.pending.is_empty() || writer.committer.position().awaits_older_xa() {
            return Ok(false);
        }
        self.start_jobs();
        let mut has_worked = false;
        for _ in 0..self.jobs.len() {
            let is_allowed = self.next_rows.is_none_or(|next| next <= self.io.now());
            let Some(mut job) = self.jobs.pop_front_if(|_| is_allowed) else { break };
            let step = job.step(writer, &mut self.markers, reached).await?;
            if matches!(step, Step::Waiting) {
                self.jobs.push_back(job);
                continue;
            }
            has_worked = true;
            let finished = self.follow_step(job, step, writer)?;
            writer.notify(Occasion::Boundary).await?;
            if let Some((name, rows)) = finished {
                // Whoever reads the line below may expect to find the rows on the topic.
                if writer.tables.is_published(&name) {
                    writer.notify(Occasion::Barrier).await?;
                }
                tracing::info!("copied {name}: {rows} rows");
            }
            self.follow_table_states(writer);
        }
        Ok(has_worked)
    }

    /// Drops the job of each table whose snapshot has changed, and queues the snapshot as it is now.
    fn follow_table_states(&mut self, writer: &mut Writer<'_>) {
        for name in writer.tables.take_invalidated() {
            if self.pending.contains_key(&name) {
                writer.runtime(&name).borrow_mut().window = None;
                self.unreadable.remove(&name);
                self.jobs.retain(|job| *job.name() != name);
                self.waiting.retain(|waiting| *waiting != name);
            }
            if writer.tables.snapshot_of(&name).is_some_and(|snapshot| !snapshot.paused) {
                self.pending.entry(name.clone()).or_default();
                self.waiting.push_back(name);
            } else {
                self.pending.remove(&name);
            }
        }
        if self.waiting.len() <= self.unreadable.len() {
            self.idle_readers.clear();
        }
    }

    fn start_jobs(&mut self) {
        let settings = &self.settings.snapshots;
        while self.jobs.len() < settings.threads {
            let Some(name) = self.waiting.pop_front() else { return };
            let table = self.pending.entry(name.clone()).or_default();
            if !table.attempts.is_due(self.io.now()) {
                return self.waiting.push_back(name);
            }
            let opening = match (table.is_written_often, settings.lock_timeout) {
                (false, _) => ViewOpening::AtOnce,
                (true, None) => ViewOpening::BetweenCommits,
                (true, Some(_)) => ViewOpening::BetweenCommitsOrLocked,
            };
            let reader = self.idle_readers.pop().unwrap_or_else(|| TableReader::new(self.io));
            let server_uuid = self.server_uuid.clone();
            self.jobs.push_back(Job::begin(
                self.io,
                self.settings,
                name,
                reader,
                server_uuid,
                opening,
            ));
        }
    }

    /// If the step has finished the snapshot, it returns the table and how many rows were read.
    fn follow_step(
        &mut self,
        job: Job<'a>,
        step: Step,
        writer: &mut Writer<'_>,
    ) -> Result<Option<(TableName, u64)>, Failure> {
        let name = job.name().clone();
        let rows_read = writer.tables.snapshot_of(&name).map_or(0, |snapshot| snapshot.rows);
        match step {
            Step::Waiting | Step::Requested => self.jobs.push_back(job),
            Step::Began { expected_rows } => {
                let table = self.pending.entry(name.clone()).or_default();
                if table.progress.take().is_none() {
                    tracing::info!("copying {name}");
                }
                table.progress = Some(Progress::begin(self.io, &name, rows_read, expected_rows));
                self.jobs.push_back(job);
            }
            Step::Advanced { rows } => {
                self.count_rows(&name, rows, writer);
                self.jobs.push_back(job);
            }
            Step::Done { rows, replaced_topic } => {
                self.count_rows(&name, rows, writer);
                writer.tables.finish_snapshot(&name, replaced_topic);
                self.pending.insert(name.clone(), PendingTable::default());
                self.idle_readers.push(job.into_reader());
                return Ok(Some((name, rows_read)));
            }
            Step::Discarded(reason) => self.after_discard(&job, &reason, writer),
            Step::Failed(error) => self.after_read_failure(&job, error, writer)?,
            Step::FilterFailed(error) => self.after_filter_failure(&job, &error, writer),
        }
        Ok(None)
    }

    fn count_rows(&mut self, name: &TableName, rows: usize, writer: &mut Writer<'_>) {
        let (table, now) = (self.pending.entry(name.clone()).or_default(), self.io.now());
        table.progress.iter_mut().for_each(|progress| progress.advance(rows));
        table.attempts.note_progress();
        self.unreadable.remove(name);
        if writer.tables.snapshot_of(name).is_some_and(|snapshot| snapshot.deferred.is_some()) {
            writer.tables.edit_snapshot(name, |snapshot| snapshot.deferred = None);
        }
        let since = self.next_rows.filter(|&next| now < next + MAX_CATCH_UP);
        self.next_rows = Some(since.unwrap_or(now) + self.settings.snapshots.time_for(rows));
    }
}
