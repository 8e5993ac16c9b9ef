//! What follows when an attempt at a table fails. That table is put off, and the others go on.

use std::time::Duration;

use rowcast_casting::TableName;

use super::job::Job;
use super::scheduler::Snapshots;
use super::step::Discarded;
use crate::failure::{Failure, MULTILINE_TARGET};
use crate::halt::Halt;
use crate::mysql::{SourceError, quoted_table};
use crate::remedy::{self, Remedy};
use crate::writer::Writer;

/// Each unreadable table adds this to the wait, so that a thousand of them are no load on the server.
const WAIT_PER_UNREADABLE_TABLE: Duration = Duration::from_millis(100);

/// How long an automatic resync waits for the next statement of a migration, before it halts.
const MIGRATION_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Transient,
    NeedsFix,
}

impl Snapshots<'_> {
    pub(super) fn after_discard(
        &mut self,
        job: &Job<'_>,
        reason: &Discarded,
        writer: &mut Writer<'_>,
    ) {
        let table = self.pending.entry(job.name().clone()).or_default();
        let cause = match reason {
            Discarded::Invalidated => return,
            Discarded::WindowLost => "it changed too much during one read",
            Discarded::AmbiguousChange if !std::mem::replace(&mut table.is_written_often, true) => {
                tracing::debug!("{} changed while its view was opened", job.name());
                return self.queue_again(job.name(), writer);
            }
            Discarded::AmbiguousChange if self.settings.snapshots.lock_timeout.is_some() => {
                "it has no key, and is written without a pause. Fix: give it a primary key, or GRANT LOCK TABLES on it"
            }
            Discarded::AmbiguousChange => {
                "it has no key, and is written without a pause. Fix: give it a primary key, or allow a brief lock with snapshot.locking.mode"
            }
        };
        self.put_off(job, cause, Cause::Transient, writer);
    }

    pub(super) fn after_read_failure(
        &mut self,
        job: &Job<'_>,
        error: SourceError,
        writer: &mut Writer<'_>,
    ) -> Result<(), Failure> {
        let name = job.name();
        let (cause, kind) = match error {
            SourceError::Unavailable(_) => (error.to_string(), Cause::Transient),
            SourceError::Rejected(_) => (error.to_string(), Cause::NeedsFix),
            SourceError::Denied(_) => {
                let table = quoted_table(name);
                let fix = format!(
                    "GRANT SELECT ON {table} to database.user, or exclude what it may not read"
                );
                (format!("{error}. Fix: {fix}"), Cause::NeedsFix)
            }
            SourceError::NoSuchTable(_) => {
                match job.is_automatic {
                    true => tracing::info!("{name} is dropped, and its topic is left as it is"),
                    false => tracing::warn!("{name} is not copied: {error}"),
                }
                writer.tables.abandon_snapshot(name);
                return Ok(());
            }
            // The dump may be on a server that the address has left, and must then follow the address.
            error => return Err(error.into()),
        };
        if job.reader.has_scanned() {
            self.pending.entry(name.clone()).or_default().attempts.note_broken_scan(self.io.now());
        }
        self.put_off(job, &cause, kind, writer);
        Ok(())
    }

    /// A signal's filter is given up. A filter from the settings waits for them to be corrected.
    pub(super) fn after_filter_failure(
        &mut self,
        job: &Job<'_>,
        error: &SourceError,
        writer: &mut Writer<'_>,
    ) {
        let name = job.name();
        if writer.tables.snapshot_of(name).is_some_and(|snapshot| snapshot.filter.is_some()) {
            tracing::warn!("the filtered snapshot of {name} is given up: {error}");
            writer.tables.finish_snapshot(name, false);
            writer.tables.edit(name).snapshot_failed = true;
        } else {
            let cause = format!(
                "its query in snapshot.select.statement.overrides must be corrected: {error}"
            );
            self.put_off(job, &cause, Cause::NeedsFix, writer);
        }
    }

    /// The next attempt starts from the first row, so each waits longer than the last.
    pub(super) fn after_obstruction(
        &mut self,
        job: &Job<'_>,
        cause: &str,
        writer: &mut Writer<'_>,
    ) {
        self.pending
            .entry(job.name().clone())
            .or_default()
            .attempts
            .note_broken_scan(self.io.now());
        self.put_off(job, cause, Cause::NeedsFix, writer);
        self.unreadable.insert(job.name().clone(), cause.into());
    }

    /// A migration can pass through a definition that breaks readers, as when it drops a key and adds
    /// it again. If no row is written in between, only an automatic resync would ever see that.
    pub(super) fn after_breaking_change(
        &mut self,
        job: &Job<'_>,
        halt: Box<Halt>,
        writer: &mut Writer<'_>,
    ) -> Result<(), Failure> {
        let (table, now) = (self.pending.entry(job.name().clone()).or_default(), self.io.now());
        let has_waited = now >= *table.breaking_since.get_or_insert(now) + MIGRATION_TIME;
        let is_migrating = writer.tables.get(job.name()).is_some_and(|it| it.migration.is_some());
        if has_waited || is_migrating || !job.is_automatic || self.repairs.is_ending() {
            return self.after_halt(job, halt, writer);
        }
        let cause = format!("{}. It halts unless a further statement undoes that", halt.cause);
        self.put_off(job, &cause, Cause::Transient, writer);
        Ok(())
    }

    /// Holds the table's snapshot or resync if the settings allow that. Its changes go on, since they
    /// are right with or without it. Otherwise the session ends.
    pub(super) fn after_halt(
        &mut self,
        job: &Job<'_>,
        mut halt: Box<Halt>,
        writer: &mut Writer<'_>,
    ) -> Result<(), Failure> {
        let (name, record) = match remedy::choose(&mut halt, self.settings, &writer.tables) {
            Some(Remedy::Hold(name, record))
                if name == *job.name() && !writer.committer.has_failed() =>
            {
                (name, record)
            }
            _ => return Err(Failure::Halted(halt)),
        };
        writer.committer.abandon_incomplete(&mut writer.tables)?;
        writer.forget_plans(&name, &halt.detail);
        let cause = format!("it is held by {}", record.code);
        if self.unreadable.get(&name) != Some(&cause) {
            tracing::error!(target: MULTILINE_TARGET, "{}", record.report("held"));
        }
        let rows = writer.tables.snapshot_of(&name).map_or(0, |snapshot| snapshot.rows);
        writer.committer.holds.hold_read(&name, record, rows);
        self.after_obstruction(job, &cause, writer);
        Ok(())
    }

    fn put_off(&mut self, job: &Job<'_>, cause: &str, kind: Cause, writer: &mut Writer<'_>) {
        let (name, needs_fix) = (job.name(), kind == Cause::NeedsFix);
        let unreadable = if needs_fix { self.unreadable.len() as u32 } else { 0 };
        let attempts = &mut self.pending.entry(name.clone()).or_default().attempts;
        let is_repeat =
            attempts.note_failure(cause, self.io.now(), WAIT_PER_UNREADABLE_TABLE * unreadable);
        if !is_repeat {
            let work = if writer.tables.is_resyncing(name) { "resync" } else { "snapshot" };
            tracing::warn!("the {work} of {name} is put off, and will be tried again: {cause}");
        }
        if writer.tables.snapshot_of(name).is_some_and(|it| it.deferred.as_deref() != Some(cause)) {
            writer.tables.edit_snapshot(name, |snapshot| snapshot.deferred = Some(cause.into()));
        }
        // One refusal may only be the effect of DDL that the stream has yet to reach.
        match needs_fix && (is_repeat || job.reader.has_scanned()) {
            true => self.unreadable.insert(name.clone(), cause.into()),
            false => self.unreadable.remove(name),
        };
        self.queue_again(name, writer);
    }

    /// The table goes to the back of the queue, so that it holds up no other.
    pub(super) fn queue_again(&mut self, name: &TableName, writer: &mut Writer<'_>) {
        writer.runtime(name).borrow_mut().window = None;
        self.waiting.push_back(name.clone());
    }
}
