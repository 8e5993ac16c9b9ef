//! Notices what changes on the server with no event in the dump: its history, and its replication filters.
//!
//! For those it only ends the session. The next start checks the server afresh, and halts, resyncs or
//! waits. It also notices when the position can do without its places.
//! The queries run beside the stream, so that a server that is slow to answer holds up no row.

use std::time::{Duration, Instant};

use crate::catalogue;
use crate::failure::Failure;
use crate::io::{Connection, Io, Task};
use crate::mysql::{LogPosition, ServerFilters, SourceError};
use crate::position::{Divergence, GtidsOnly, Position, ServerCheck};
use crate::request::MysqlRequest;
use crate::settings::Rules;
use crate::tables::TableStates;

const INTERVAL: Duration = Duration::from_secs(2);
/// A warning is logged when this many checks in a row have failed.
const FAILURES_TO_WARN: u32 = 5;

pub(super) struct ServerWatch<'a> {
    io: &'a Io,
    state: State<'a>,
}

enum State<'a> {
    Resting { watcher: Watcher<'a>, until: Instant },
    Checking(Task<'a, (Watcher<'a>, Option<Divergence>)>),
    Diverged(Divergence),
    Ended,
}

/// What one check hands on to the next.
struct Watcher<'a> {
    io: &'a Io,
    rules: &'a Rules,
    mysql: Option<Connection>,
    /// The last filters that were found to touch no captured table.
    harmless: ServerFilters,
    failures: u32,
    gtids_only: Option<GtidsOnly>,
}

impl<'a> ServerWatch<'a> {
    pub fn new(io: &'a Io, rules: &'a Rules) -> Self {
        let watcher = Watcher {
            io,
            rules,
            mysql: None,
            harmless: ServerFilters::default(),
            failures: 0,
            gtids_only: None,
        };
        Self { io, state: State::Resting { watcher, until: io.now() + INTERVAL } }
    }

    /// What the last check has found of `gtid_mode=ON`, if the position had places.
    pub fn take_gtids_only(&mut self) -> Option<GtidsOnly> {
        let State::Resting { watcher, .. } = &mut self.state else { return None };
        watcher.gtids_only.take()
    }

    /// It never waits.
    pub fn poll(
        &mut self,
        position: &Position,
        reached: LogPosition,
        tables: &TableStates,
    ) -> Result<(), Failure> {
        loop {
            self.state = match std::mem::replace(&mut self.state, State::Ended) {
                State::Resting { watcher, until } if until <= self.io.now() => {
                    let unknown = || Failure::internal("the stream's position names no server");
                    let check = ServerCheck::of(position, reached).ok_or_else(unknown)?;
                    // The snapshots' readers may need every connection that the account may have.
                    State::Checking(Task::new(watcher.run(check, !tables.has_snapshots())))
                }
                State::Checking(mut task) => match task.poll() {
                    Some((_, Some(divergence))) => State::Diverged(divergence),
                    Some((watcher, None)) => {
                        State::Resting { watcher, until: self.io.now() + INTERVAL }
                    }
                    None => break self.state = State::Checking(task),
                },
                State::Diverged(found) if found.after.is_none_or(|end| end <= reached) => {
                    return Err(Failure::Transient(found.cause));
                }
                unchanged => break self.state = unchanged,
            }
        }
        Ok(())
    }
}

impl Watcher<'_> {
    /// A check that fails is no reason to give up a dump that works.
    async fn run(
        mut self,
        check: ServerCheck,
        keeps_connection: bool,
    ) -> (Self, Option<Divergence>) {
        let outcome = self.check(&check, keeps_connection).await;
        self.failures = if outcome.is_ok() { 0 } else { self.failures.saturating_add(1) };
        if let (Err(error), FAILURES_TO_WARN) = (&outcome, self.failures) {
            tracing::warn!("the server's GTIDs and filters cannot be checked: {error}");
        }
        (self, outcome.ok().flatten())
    }

    async fn check(
        &mut self,
        check: &ServerCheck,
        keeps_connection: bool,
    ) -> Result<Option<Divergence>, SourceError> {
        let mysql = self.mysql.take().unwrap_or_else(|| Connection::new(self.io));
        let server = mysql.ask(MysqlRequest::State).await?;
        if !check.applies_to(&server) {
            return Ok(None);
        }
        if let Some(divergence) = check.find_divergence(&mysql, &server).await? {
            return Ok(Some(divergence));
        }
        self.gtids_only = check.find_gtids_only(&mysql, &server).await?;
        let folds_names = server.folds_names;
        let filters = mysql.ask(|reply| MysqlRequest::Filters { folds_names, reply }).await?;
        if filters != self.harmless && !filters.is_empty() && !self.rules.accepts_server_filters {
            let captured = catalogue::captured_tables(&mysql, self.rules).await?;
            if let Some(cause) = filters.problems(&captured).into_iter().next() {
                return Ok(Some(Divergence { cause, after: None }));
            }
            self.harmless = filters;
        }
        self.mysql = keeps_connection.then_some(mysql);
        Ok(None)
    }
}
