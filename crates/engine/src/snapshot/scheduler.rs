//! Chooses which tables are read now, and how fast.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::{Duration, Instant};

use rowcast_casting::TableName;

use super::announcements::{Announcements, Ended};
use super::attempts::Attempts;
use super::job::Job;
use super::markers::MarkerChoice;
use super::progress::Progress;
use super::reader::TableReader;
use super::repairs::Repairs;
use super::resync::Pass;
use super::step::Step;
use crate::commit::Occasion;
use crate::failure::Failure;
use crate::io::{Connection, Io};
use crate::mysql::{LogPosition, ViewOpening};
use crate::settings::EngineSettings;
use crate::state::{RepairedRows, ResyncResult, SnapshotState};
use crate::status::Estimate;
use crate::tables::Invalidated;
use crate::writer::Writer;

/// Under a limit on rows a second, a delay of the loop up to this long is made up for.
const MAX_CATCH_UP: Duration = Duration::from_millis(100);
/// A small table is read at once, and then waits for its topic and schemas while the next is read.
/// These are the limits on such tables, and on all their rows.
const MAX_READ_TABLES: usize = 256;
const MAX_READ_BYTES: usize = 8 << 20;

pub(crate) struct Snapshots<'a> {
    pub(super) io: &'a Io,
    pub(super) settings: &'a EngineSettings,
    server_uuid: String,
    markers: MarkerChoice<'a>,
    /// Every table that has a snapshot or a resync which is not paused.
    pub(super) pending: BTreeMap<TableName, PendingTable<'a>>,
    /// The pending tables that cannot be read until someone fixes them, each with the cause.
    pub(super) unreadable: BTreeMap<TableName, String>,
    /// The pending tables that have no job.
    pub(super) waiting: VecDeque<TableName>,
    jobs: VecDeque<Job<'a>>,
    pub(super) repairs: Repairs<'a>,
    /// They are kept while more tables wait.
    idle_connections: Vec<Rc<Connection>>,
    /// When the limit on rows a second allows more.
    next_rows: Option<Instant>,
    announcements: Announcements,
}

/// What outlasts one attempt at a table.
#[derive(Default)]
pub(super) struct PendingTable<'a> {
    progress: Option<Progress<'a>>,
    /// How far the table's resync has come.
    pass: Option<Box<Pass<'a>>>,
    /// When the first attempt began.
    began: Option<Instant>,
    pub attempts: Attempts,
    /// Whether a change has come while the view of this keyless table was opened.
    pub is_written_often: bool,
    /// Since when the table's definition has been one that would break its readers.
    pub breaking_since: Option<Instant>,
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
            repairs: Repairs::new(io, &settings.snapshots),
            idle_connections: Vec::new(),
            next_rows: None,
            announcements: Announcements::default(),
        }
    }

    /// Whether a snapshot or a resync is to come that can end with nobody's help.
    pub fn is_busy(&self) -> bool {
        self.pending.len() > self.unreadable.len()
            || self.repairs.are_waiting()
            || !self.announcements.is_empty()
    }

    /// The run is to end as soon as its tables are repaired, even if flags keep coming.
    pub fn begin_ending(&mut self) {
        self.repairs.begin_ending();
    }

    /// Whether a table is being read, as opposed to waiting for its next attempt.
    pub fn is_reading(&self) -> bool {
        !self.jobs.is_empty()
    }

    /// Whether all of the table's rows that are on their way contain the transaction with this serial.
    pub fn has_only_rows_after(&self, name: &TableName, serial: u64) -> bool {
        self.jobs.iter().all(|job| job.name() != name || job.reader.has_only_rows_after(serial))
    }

    /// For a run that is to end. It fails with each table that could not be read.
    pub fn outcome(&self) -> Result<(), Failure> {
        let problem = |(name, cause)| format!("{name} is not copied: {cause}");
        match Vec::from_iter(self.unreadable.iter().map(problem)) {
            problems if problems.is_empty() => Ok(()),
            problems => Err(Failure::Refused(problems)),
        }
    }

    pub fn estimate(&self, name: &TableName) -> Estimate {
        let progress = self.pending.get(name).and_then(|table| table.progress.as_ref());
        progress.map(Progress::estimate).unwrap_or_default()
    }

    pub fn being_read(&self) -> impl Iterator<Item = &TableName> {
        self.jobs.iter().map(Job::name)
    }

    /// Gives each job one step. Call it between transactions, with the place that the stream has
    /// `reached`. It says whether anything happened.
    pub async fn advance(
        &mut self,
        writer: &mut Writer<'a>,
        reached: LogPosition,
    ) -> Result<bool, Failure> {
        self.follow_table_states(writer);
        if writer.committer.position().awaits_older_xa() {
            return Ok(false);
        }
        writer.advance_preparations();
        self.start_jobs(writer)?;
        let mut has_worked =
            self.has_room_for_repair() && self.repairs.start_next(&mut writer.tables);
        if has_worked {
            writer.notify(Occasion::Boundary).await?;
            self.follow_table_states(writer);
        }
        let readers = self.settings.snapshots.readers_for_each(self.reading() + self.waiting.len());
        let mut first_read = self.first_read_table();
        for _ in 0..self.jobs.len() {
            let is_allowed = self.next_rows.is_none_or(|next| next <= self.io.now());
            let Some(mut job) = self.jobs.pop_front_if(|_| is_allowed) else { break };
            job.reader.readers = readers;
            let is_next = first_read.as_ref().is_none_or(|first| job.name() <= first);
            if !is_next && !job.reader.has_connection() {
                self.jobs.push_back(job);
                continue;
            }
            let step = match job.step(writer, &mut self.markers, reached, is_next).await {
                Err(Failure::Halted(halt)) => Step::Halted(halt),
                step => step?,
            };
            if matches!(step, Step::Waiting) {
                // Once its rows are due, the table's topic and schemas are being made.
                let is_prepared = job.reader.due_answer(reached).is_some();
                if job.reader.has_connection() && is_prepared && self.has_room_for(&job) {
                    self.idle_connections.extend(job.reader.take_connection());
                    has_worked = true;
                }
                self.jobs.push_back(job);
                continue;
            }
            has_worked = true;
            let ended = self.follow_step(job, step, writer)?;
            writer.notify(Occasion::Boundary).await?;
            ended.into_iter().for_each(|ended| self.announcements.add(ended, writer));
            self.follow_table_states(writer);
            first_read = self.first_read_table();
        }
        // While more tables follow at once, they share the next commit.
        if !self.announcements.is_empty() && self.jobs.is_empty() && !self.has_due_table() {
            writer.notify(Occasion::Barrier).await?;
        }
        self.announce_committed(writer);
        Ok(has_worked)
    }

    pub fn announce_committed(&mut self, writer: &Writer<'_>) {
        self.announcements.make_committed(writer);
    }

    /// How many jobs have a connection.
    fn reading(&self) -> usize {
        self.jobs.iter().filter(|job| job.reader.has_connection()).count()
    }

    /// The first of the tables that have given up their connections. Later tables do not overtake it,
    /// so with one reader the tables end in the order of their names, as Debezium's do.
    fn first_read_table(&self) -> Option<TableName> {
        self.jobs.iter().filter(|job| !job.reader.has_connection()).map(Job::name).min().cloned()
    }

    /// Whether the job has read its table, and may wait with those rows while another table is read.
    fn has_room_for(&self, job: &Job<'_>) -> bool {
        job.size_if_read().is_some_and(|size| {
            let held: usize = self.jobs.iter().filter_map(Job::size_if_read).sum();
            self.jobs.len() < MAX_READ_TABLES && held + size <= MAX_READ_BYTES
        })
    }

    fn has_due_table(&self) -> bool {
        let is_due =
            |name| self.pending.get(name).is_some_and(|it| it.attempts.is_due(self.io.now()));
        self.waiting.iter().any(is_due)
    }

    /// Drops the job of each table whose snapshot has changed, and queues the snapshot as it is now.
    fn follow_table_states(&mut self, writer: &mut Writer<'a>) {
        for (name, invalidated) in writer.tables.take_invalidated() {
            if let Some(table) = self.pending.get_mut(&name) {
                let index = self.jobs.iter().position(|job| *job.name() == name);
                let job = index.and_then(|index| self.jobs.get_mut(index));
                if invalidated == Invalidated::Reads && job.is_some_and(Job::survives_ddl) {
                    continue;
                }
                index.and_then(|index| self.jobs.remove(index));
                writer.cancel_preparation(&name);
                match invalidated {
                    Invalidated::Reads => {
                        table.pass.iter_mut().for_each(|pass| _ = pass.follow_ddl(false))
                    }
                    Invalidated::Snapshot => table.pass = None,
                }
                writer.runtime(&name).borrow_mut().window = None;
                self.unreadable.remove(&name);
                self.waiting.retain(|waiting| *waiting != name);
            }
            if writer.tables.snapshot_of(&name).is_none() {
                writer.committer.holds.follow_read(&name, None);
            }
            if writer.tables.is_held(&name) {
                continue;
            } else if writer.tables.snapshot_of(&name).is_some_and(|snapshot| !snapshot.paused) {
                self.pending.entry(name.clone()).or_default();
                self.waiting.push_back(name);
            } else {
                self.pending.remove(&name);
                self.repairs.follow(&name, &writer.tables);
            }
        }
        if self.waiting.len() <= self.unreadable.len() && !self.repairs.are_waiting() {
            self.idle_connections.clear();
        }
    }

    /// Automatic work reads one table at a time, and only while no other work could use its place.
    fn has_room_for_repair(&self) -> bool {
        self.jobs.len() < self.settings.snapshots.threads
            && !self.jobs.iter().any(|job| job.is_automatic)
            && !self.has_due_table()
    }

    fn start_jobs(&mut self, writer: &mut Writer<'a>) -> Result<(), Failure> {
        let settings = &self.settings.snapshots;
        loop {
            let automatic = self.jobs.iter().position(|job| job.is_automatic);
            let is_full = self.reading() >= settings.threads;
            let Some(name) = self.waiting.pop_front_if(|_| !is_full || automatic.is_some()) else {
                return Ok(());
            };
            let is_automatic = writer.tables.snapshot_of(&name).is_some_and(|it| it.is_automatic());
            let table = self.pending.entry(name.clone()).or_default();
            if !table.attempts.is_due(self.io.now()) || is_automatic && automatic.is_some() {
                self.waiting.push_back(name);
                return Ok(());
            }
            let opening = match (table.is_written_often, settings.lock_timeout) {
                (false, _) => ViewOpening::AtOnce,
                (true, None) => ViewOpening::BetweenCommits,
                (true, Some(_)) => ViewOpening::BetweenCommitsOrLocked,
            };
            table.began.get_or_insert(self.io.now());
            let connection =
                self.idle_connections.pop().unwrap_or_else(|| Connection::new(self.io).into());
            let reader = TableReader::new(connection, name, self.server_uuid.clone(), opening);
            self.jobs.push_back(Job::begin(reader, writer, table.pass.take()));
            // Automatic work gives its place to work that somebody is waiting for.
            if let Some(job) =
                automatic.filter(|_| is_full).and_then(|index| self.jobs.remove(index))
            {
                self.queue_again(job.name(), writer);
                self.suspend(job)?;
            }
        }
    }

    fn suspend(&mut self, job: Job<'a>) -> Result<(), Failure> {
        let table = self.pending.entry(job.name().clone()).or_default();
        job.suspend().map(|pass| table.pass = pass)
    }

    /// Returns the table's work, if the step has ended it.
    fn follow_step(
        &mut self,
        mut job: Job<'a>,
        step: Step,
        writer: &mut Writer<'_>,
    ) -> Result<Option<Ended>, Failure> {
        let name = job.name().clone();
        let snapshot = writer.tables.snapshot_of(&name).cloned().unwrap_or_default();
        match step {
            Step::Waiting | Step::Worked => self.jobs.push_back(job),
            Step::Began { expected_rows } => {
                let table = self.pending.entry(name.clone()).or_default();
                let is_resync = writer.tables.is_resyncing(&name);
                if table.progress.take().is_none() {
                    let verb = if is_resync { "resyncing" } else { "copying" };
                    tracing::info!("{verb} {name}");
                }
                table.progress =
                    Some(Progress::begin(self.io, &name, is_resync, snapshot.rows, expected_rows));
                self.jobs.push_back(job);
            }
            Step::Advanced { rows } => {
                self.count_rows(&name, rows, writer);
                self.jobs.push_back(job);
            }
            Step::Done { rows, settles_flag } => {
                self.count_rows(&name, rows, writer);
                writer.tables.finish_snapshot(&name, settles_flag);
                let missing = snapshot.repaired.missing + snapshot.rows;
                let repaired = RepairedRows { missing, ..snapshot.repaired };
                return Ok(Some(self.end(job, SnapshotState { repaired, ..snapshot }, writer)));
            }
            Step::Resynced(resync) => return Ok(Some(self.end(job, *resync, writer))),
            Step::NotResynced => {
                self.repairs.note_read(&name, None, None, &mut writer.tables);
                self.idle_connections.extend(job.reader.take_connection());
            }
            Step::Discarded(reason) => {
                self.after_discard(&job, &reason, writer);
                self.suspend(job)?;
            }
            Step::Failed(error) => {
                self.after_read_failure(&job, error, writer)?;
                self.suspend(job)?;
            }
            Step::Obstructed(cause) => self.after_obstruction(&job, &cause, writer),
            Step::BreaksReaders(halt) => self.after_breaking_change(&job, halt, writer)?,
            Step::Halted(halt) => self.after_halt(&job, halt, writer)?,
            Step::FilterFailed(error) => self.after_filter_failure(&job, &error, writer),
        }
        Ok(None)
    }

    /// `ended` is the state that the snapshot or the resync had at its end.
    fn end(&mut self, mut job: Job<'a>, ended: SnapshotState, writer: &mut Writer<'_>) -> Ended {
        let (name, &SnapshotState { cause, rows, repaired, .. }) = (job.name().clone(), &ended);
        let began = self.pending.remove(&name).and_then(|it| it.began);
        writer.runtime(&name).borrow_mut().window = None;
        writer.cancel_preparation(&name);
        self.unreadable.remove(&name);
        let ended_millis = self.io.millis_since_1970();
        let resync = cause.map(|cause| ResyncResult { cause, ended_millis, rows, repaired });
        writer.committer.holds.follow_read(&name, None);
        if ended.filter.is_none() {
            self.repairs.note_read(&name, resync, began, &mut writer.tables);
        }
        self.idle_connections.extend(job.reader.take_connection());
        Ended { name, rows, resync }
    }

    fn count_rows(&mut self, name: &TableName, rows: usize, writer: &mut Writer<'_>) {
        let (table, now) = (self.pending.entry(name.clone()).or_default(), self.io.now());
        table.progress.iter_mut().for_each(|progress| progress.advance(rows));
        table.attempts.note_progress();
        table.breaking_since = None;
        self.unreadable.remove(name);
        writer.committer.holds.follow_read(name, writer.tables.snapshot_of(name).map(|it| it.rows));
        if writer.tables.snapshot_of(name).is_some_and(|snapshot| snapshot.deferred.is_some()) {
            writer.tables.edit_snapshot(name, |snapshot| snapshot.deferred = None);
        }
        let since = self.next_rows.filter(|&next| now < next + MAX_CATCH_UP);
        self.next_rows = Some(since.unwrap_or(now) + self.settings.snapshots.time_for(rows));
    }
}
