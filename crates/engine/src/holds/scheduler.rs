//! Chooses when a held table is tried again. One table is replayed at a time, in turns with the stream.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rowcast_casting::TableName;

use super::replay::Replay;
use crate::backoff::Backoff;
use crate::commit::Occasion;
use crate::events::EventHandler;
use crate::failure::{Failure, MULTILINE_TARGET};
use crate::fixes::Fixer;
use crate::halt::{Code, Halt};
use crate::io::{Connection, Io};
use crate::mysql::LogPosition;
use crate::remedy::{self, Remedy};
use crate::request::MysqlRequest;
use crate::writer::Writer;

/// The replay and the stream each get this long, while both have work.
const TURN: Duration = Duration::from_millis(20);
const RETRY_WAITS: Backoff = Backoff::new(Duration::from_secs(2), Duration::from_secs(60));
const GIVEN_UP: &str = "the changes from while it was held were given up";

/// The failed attempts at each table. They outlast a session.
#[derive(Default)]
pub(crate) struct Retries(BTreeMap<TableName, Retry>);

struct Retry {
    waits: Backoff,
    not_before: Instant,
    /// Whether the last attempt has met a fault that stays.
    has_halted: bool,
}

impl Retries {
    pub fn note_failure(&mut self, name: &TableName, has_halted: bool, now: Instant) {
        let first = || Retry { waits: RETRY_WAITS, not_before: now, has_halted };
        let retry = self.0.entry(name.clone()).or_insert_with(first);
        (retry.not_before, retry.has_halted) = (now + retry.waits.next_wait(), has_halted);
    }

    /// Something has changed that may have removed the table's fault.
    pub fn forget(&mut self, name: &TableName) {
        self.0.remove(name);
    }
}

pub(crate) struct HeldTables<'a> {
    io: &'a Io,
    server_uuid: String,
    retries: &'a mut Retries,
    replay: Option<Replay<'a>>,
    next_turn: Instant,
    /// Where the binlog ended when a table's history was found to be given up. The change that has
    /// corrected a bad row lies before that, and its old row would halt again.
    given_up_until: BTreeMap<TableName, LogPosition>,
}

impl<'a> HeldTables<'a> {
    pub fn new(io: &'a Io, server_uuid: String, retries: &'a mut Retries) -> Self {
        Self {
            io,
            server_uuid,
            retries,
            replay: None,
            next_turn: io.now(),
            given_up_until: BTreeMap::new(),
        }
    }

    pub fn replayed(&self) -> Option<&TableName> {
        self.replay.as_ref().map(Replay::table)
    }

    #[inline]
    pub fn wants_turn(&self) -> bool {
        self.replay.is_some() && self.io.now() >= self.next_turn
    }

    /// Whether each table that is still held has been tried, and needs a person.
    pub fn are_settled(&self, writer: &Writer<'_>) -> bool {
        let has_halted = |name| self.retries.0.get(name).is_some_and(|it| it.has_halted);
        let mut stopped = writer.committer.holds.iter().filter(|(_, hold)| hold.stops_changes());
        self.replay.is_none() && stopped.all(|(name, hold)| !hold.is_given_up && has_halted(name))
    }

    pub fn retry_now(&mut self, name: &TableName) {
        self.retries.forget(name);
    }

    /// Call it between transactions, with the place that the stream has `reached`.
    pub async fn advance(
        &mut self,
        events: &mut EventHandler<'a>,
        reached: LogPosition,
    ) -> Result<(), Failure> {
        let (mut due, now) = (None, self.io.now());
        for name in events.writer().committer.holds.stopped_tables() {
            let Some(hold) = events.writer().committer.holds.get(&name) else { continue };
            if hold.is_given_up {
                self.replay.take_if(|it| *it.table() == name);
                self.release_if_passed(&name, events.writer(), reached).await?;
            } else if hold.is_for(Code::TopicMissing) {
                // A deleted topic does not come back.
                self.retries.note_failure(&name, true, now);
            } else if self.retries.0.get(&name).is_none_or(|it| it.not_before <= now) {
                due.get_or_insert(name);
            }
        }
        let Some(name) = self.replayed().cloned().or(due).filter(|_| now >= self.next_turn) else {
            return Ok(());
        };
        let outcome = self.take_turn(&name, events, reached).await;
        self.next_turn = self.io.now() + TURN;
        let writer = events.writer();
        match outcome {
            Ok(true) => {
                tracing::info!("{name} has caught up, and is no longer held");
                return self.release(&name, writer).await;
            }
            Ok(false) => {}
            Err(failure) => self.after_failure(&name, failure, writer)?,
        }
        writer.notify(Occasion::Boundary).await
    }

    async fn take_turn(
        &mut self,
        name: &TableName,
        events: &mut EventHandler<'a>,
        reached: LogPosition,
    ) -> Result<bool, Failure> {
        let mut replay = match self.replay.take() {
            Some(replay) => replay,
            None => Replay::open(name, events, &self.server_uuid).await?,
        };
        let has_met = replay.take_turn(events, reached, self.io.now() + TURN).await?;
        self.replay = Some(replay);
        Ok(has_met)
    }

    /// Only a failure that concerns the other tables too ends the session.
    fn after_failure(
        &mut self,
        name: &TableName,
        failure: Failure,
        writer: &mut Writer<'_>,
    ) -> Result<(), Failure> {
        use Code::{InternalError, MissingGtid, PositionDiverged, PositionPurged};
        let mut halt = match failure {
            _ if writer.committer.has_failed() => return Err(failure),
            Failure::Halted(halt) | Failure::Suspect(halt)
                if matches!(halt.code, PositionPurged | PositionDiverged) =>
            {
                tracing::warn!(
                    "{name} cannot catch up, and is repaired from the present: {}",
                    halt.cause
                );
                writer.committer.holds.edit(name).into_iter().for_each(|it| it.is_given_up = true);
                return Ok(());
            }
            Failure::Halted(halt) if halt.code != InternalError => halt,
            // The changes are still in the binlog, and the server sends them under another `gtid_mode`.
            Failure::Suspect(halt) if halt.code == MissingGtid => halt,
            Failure::Transient(_) | Failure::Suspect(_) | Failure::Refused(_) => {
                tracing::warn!("{name} stays held, and is tried again: {failure}");
                self.retries.note_failure(
                    name,
                    matches!(failure, Failure::Refused(_)),
                    self.io.now(),
                );
                return Ok(());
            }
            _ => return Err(failure),
        };
        halt.table.get_or_insert_with(|| name.clone());
        let remedy = remedy::choose(&mut halt, writer.settings, &writer.tables);
        // With `halt.scope=connector` again, a table that is still held halts the connector.
        if matches!(remedy, Some(Remedy::NewTopic(..))) || !writer.settings.holds_tables {
            return Err(Failure::Halted(halt));
        }
        self.stay_held(name, &mut halt, writer);
        Ok(())
    }

    fn stay_held(&mut self, name: &TableName, halt: &mut Halt, writer: &mut Writer<'_>) {
        Fixer { settings: writer.settings, captured: &writer.tables.captured(), is_held: true }
            .add_fix(halt);
        writer.forget_plans(name, &halt.detail);
        let (record, is_first) = (halt.record(), !self.retries.0.contains_key(name));
        if let Some(hold) =
            writer.committer.holds.edit(name).filter(|it| is_first || it.halt != record)
        {
            tracing::error!(target: MULTILINE_TARGET, "{}", record.report("held"));
            hold.halt = record;
        }
        self.retries.note_failure(name, true, self.io.now());
    }

    async fn release_if_passed(
        &mut self,
        name: &TableName,
        writer: &mut Writer<'_>,
        reached: LogPosition,
    ) -> Result<(), Failure> {
        let until = match self.given_up_until.get(name) {
            Some(until) => *until,
            None => Connection::new(self.io).ask(MysqlRequest::LogEnd).await?,
        };
        self.given_up_until.insert(name.clone(), until);
        if reached < until {
            return Ok(());
        }
        // DDL that was not logged has outdated the stored definition, and no row is left that needs it.
        if writer.committer.holds.get(name).is_some_and(|it| it.is_for(Code::DefinitionUnknown)) {
            writer.tables.definitions.set(name, None);
        }
        writer.tables.recover_or_flag(name, GIVEN_UP);
        self.release(name, writer).await
    }

    async fn release(&mut self, name: &TableName, writer: &mut Writer<'_>) -> Result<(), Failure> {
        self.retries.forget(name);
        writer.committer.holds.remove(name);
        writer.commit_now().await?;
        Err(Failure::NewSession)
    }
}
