//! The session's loop: read the binlog, do the work that belongs between two transactions, commit, wait.

use std::time::Duration;

use super::reports::TableReports;
use crate::binlog::Stream;
use crate::cascades::Cascades;
use crate::commit::Occasion;
use crate::events::{EventHandler, StreamedTable};
use crate::failure::Failure;
use crate::holds::{HeldTables, Migrations};
use crate::io::Io;
use crate::mysql::ServerState;
use crate::periodic_checks::PeriodicChecks;
use crate::settings::EngineSettings;
use crate::snapshot::Snapshots;
use crate::status::{HoldSummary, StatusEvent, TableSummary};

/// The longest wait for the server, and so for a signal to be noticed.
const IDLE_WAIT: Duration = Duration::from_millis(200);
/// While tables are read, the loop waits for their rows, and looks at the binlog this often.
const SNAPSHOT_WAIT: Duration = Duration::from_millis(5);

pub(super) struct Streaming<'a> {
    pub io: &'a Io,
    pub settings: &'a EngineSettings,
    pub stream: Stream<StreamedTable>,
    pub events: EventHandler<'a>,
    pub cascades: Cascades<'a>,
    pub snapshots: Snapshots<'a>,
    pub held: HeldTables<'a>,
    pub migrations: Migrations<'a>,
    pub checks: PeriodicChecks<'a>,
    /// If the run is to end, the server's state whose transactions it must publish first.
    pub end: Option<&'a ServerState>,
    /// The serial of the last transaction that had passed when the stream had reached `end`.
    pub ending_in: Option<u64>,
    pub reports: TableReports,
}

impl Streaming<'_> {
    pub async fn run(mut self) -> Result<(), Failure> {
        let outcome = self.run_loop().await;
        self.report_tables();
        // A halt is reported only once all that came before it is published.
        let closed = self.events.writer().close().await;
        self.snapshots.announce_committed(self.events.writer());
        match (closed, outcome) {
            (
                Err(failure),
                Ok(()) | Err(Failure::Halted(_) | Failure::Held(_) | Failure::Stopped),
            ) => Err(failure),
            (_, outcome) => outcome,
        }
    }

    async fn run_loop(&mut self) -> Result<(), Failure> {
        loop {
            self.io.check_stop()?;
            // Under load the events received rarely end with a transaction, so ask for a pause.
            let wants_pause = self.snapshots.is_busy()
                || self.cascades.is_reading()
                || self.checks.are_due()
                || self.held.wants_turn();
            let mut has_worked = false;
            if self.stream.drain(&mut self.events, wants_pause).await? {
                has_worked = self.between_transactions().await?;
                self.stream.drain(&mut self.events, false).await?;
            }
            if self.stream.is_between_transactions() {
                has_worked |= self.between_transactions().await?;
                if self.is_caught_up() {
                    let holds = self.events.writer().committer.holds.iter();
                    return match Vec::from_iter(holds.map(|(_, hold)| hold.halt.clone())) {
                        halts if halts.is_empty() => self.snapshots.outcome(),
                        halts => Err(Failure::Held(halts)),
                    };
                }
            }
            self.events.writer().check_topics_if_quiet().await?;
            let is_drained = !self.stream.receive(Duration::ZERO).await?;
            // A heartbeat with more events behind it may have waited long in the socket.
            if is_drained && self.events.take_server_heartbeat() {
                self.events.writer().committer.note_quiet(self.settings.dump_heartbeat_interval);
            }
            let has_nothing_to_do = is_drained && !has_worked;
            let is_idle = has_nothing_to_do && !self.snapshots.is_reading();
            let occasion = match (is_idle, is_drained) {
                (true, _) => Occasion::Idle,
                (false, true) => Occasion::CaughtUp,
                (false, false) => Occasion::Busy,
            };
            self.events.writer().notify(occasion).await?;
            if has_nothing_to_do {
                self.wait(is_idle).await?;
            }
        }
    }

    /// Says whether a snapshot or a cascade moved on.
    async fn between_transactions(&mut self) -> Result<bool, Failure> {
        let ((file, offset), reached) = (self.stream.file_and_offset(), self.stream.position());
        // Until its last transaction is compared, the binlog may not be the position's own.
        let is_placed = !file.is_empty() && self.stream.has_compared_last();
        if is_placed && self.events.writer().committer.position_mut().reach(file, offset) {
            self.events.writer().notify(Occasion::Boundary).await?;
        }
        self.checks.poll(self.events.writer(), reached)?;
        while self.checks.run(&mut self.events, reached).await?
            || self.events.run_deferred(reached).await?
        {
            self.events.writer().notify(Occasion::Boundary).await?;
            self.io.check_stop()?;
        }
        if self.checks.beat(&mut self.events).await? {
            self.events.writer().notify(Occasion::Boundary).await?;
        }
        if self.reports.are_due(self.io.now()) {
            self.report_tables();
        }
        if is_placed {
            self.migrations.advance(self.events.writer(), &mut self.held, reached).await?;
            if !self.events.writer().committer.holds.is_empty() {
                Box::pin(self.held.advance(&mut self.events, reached)).await?;
            }
        }
        // Cascades come first, so that a flag which they raise is served before the run can end.
        let (writer, parents) = self.events.writer_and_parents();
        let has_cascaded = self.cascades.advance(writer, parents, &self.snapshots, reached).await?;
        Ok(self.snapshots.advance(writer, reached).await? || has_cascaded)
    }

    /// Waits for a snapshot's rows, for the binlog, or for the next commit to be due.
    async fn wait(&mut self, is_idle: bool) -> Result<(), Failure> {
        let is_reading = self.snapshots.is_reading()
            || self.cascades.is_reading()
            || self.held.replayed().is_some();
        if is_reading && self.stream.is_between_transactions() {
            return self.io.wait(SNAPSHOT_WAIT).await;
        }
        let deadline = self.events.writer().committer.deadline(is_idle);
        let cascades = self.cascades.deadline().filter(|_| self.stream.is_between_transactions());
        let deadline = deadline.into_iter().chain(cascades).min();
        let left = deadline.map_or(IDLE_WAIT, |it| it.saturating_duration_since(self.io.now()));
        self.stream.receive(left.min(IDLE_WAIT)).await.map(drop)
    }

    fn report_tables(&mut self) {
        self.reports.send(self.events.writer(), &self.snapshots, self.held.replayed());
        let mut summary = TableSummary::of(
            self.events.writer().tables.iter(),
            self.settings.snapshots.resyncs_automatically,
            |name| self.snapshots.estimate(name).rows_left.unwrap_or(0),
        );
        let (writer, parents) = self.events.writer_and_parents();
        summary.held = HoldSummary::of(writer.committer.holds.iter(), self.held.replayed());
        self.cascades.summarise(&mut summary.cascades, writer, parents);
        self.io.report(StatusEvent::Tables(summary.into()));
    }

    fn is_caught_up(&mut self) -> bool {
        let done = self.events.writer().committer.position().done();
        if !self.end.is_some_and(|end| self.stream.has_passed(&done.lacks(&end.visible()))) {
            return false;
        }
        self.snapshots.begin_ending();
        let (writer, parents) = self.events.writer_and_parents();
        let serial = *self.ending_in.get_or_insert(writer.committer.position().serial() - 1);
        !self.snapshots.is_busy()
            && !self.migrations.are_waiting()
            && self.held.are_settled(writer)
            && self.cascades.are_done(serial, writer, parents)
            && !self.events.awaits_definitions()
    }
}
