//! What follows when an attempt at a table fails. The table is put off, and the others go on.

use std::time::{Duration, Instant};

use rowcast_source::{SourceError, quoted_table};

use super::Copier;
use super::job::Job;
use super::publish::{Void, edit_copy};
use crate::failure::Failure;
use crate::task::{Pipeline, Retry};

/// Each unreadable table adds this to the wait, so that a thousand of them are no load on the server.
const WAIT_PER_TABLE: Duration = Duration::from_millis(100);
const LONGEST_SCAN_WAIT: Duration = Duration::from_secs(900);

/// The failed attempts at one table.
#[derive(Default)]
pub struct Attempts {
    retry: Retry,
    not_before: Option<Instant>,
    /// Of the last failure, unless rows have been read since.
    cause: Option<String>,
    broken_scans: u32,
}

impl Attempts {
    pub fn is_due(&self, now: Instant) -> bool {
        self.not_before.is_none_or(|time| time <= now)
    }

    pub fn note_progress(&mut self) {
        self.cause = None;
    }

    /// A scan starts again from its first row, so one that keeps breaking off would flood its topic.
    fn note_broken_scan(&mut self, now: Instant) {
        let wait = Duration::from_secs(2u64.saturating_pow(self.broken_scans)) / 4;
        self.not_before = Some(now + wait.min(LONGEST_SCAN_WAIT));
        self.broken_scans += 1;
    }

    /// Says whether the last failure had the same cause.
    fn note_failure(&mut self, cause: &str, now: Instant, extra_wait: Duration) -> bool {
        let wait = self.retry.after_failure(now, None).unwrap_or_default() + extra_wait;
        self.not_before = self.not_before.max(Some(now + wait));
        self.cause.replace(cause.into()).is_some_and(|last| last == cause)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    MayPass,
    NeedsMending,
}

impl Copier<'_> {
    pub(super) fn void(&mut self, job: Job, void: &Void, pipeline: &mut Pipeline<'_>) {
        let owed = self.owed.entry(job.name.clone()).or_default();
        let cause = match void {
            Void::Disturbed => return,
            Void::TooBusy => "it changed too much during one read",
            Void::Unplaced if !std::mem::replace(&mut owed.is_written_often, true) => {
                tracing::debug!("{} changed while its view was opened", job.name);
                return self.queue_again(job, pipeline);
            }
            Void::Unplaced if self.config.snapshots.lock_timeout.is_some() => {
                "it has no key, and is written without a pause. Fix: give it a primary key, or GRANT LOCK TABLES on it"
            }
            Void::Unplaced => {
                "it has no key, and is written without a pause. Fix: give it a primary key, or allow a brief lock with snapshot.locking.mode"
            }
        };
        self.put_off(job, (cause, Fault::MayPass), pipeline);
    }

    pub(super) fn fail(
        &mut self,
        job: Job,
        error: SourceError,
        pipeline: &mut Pipeline<'_>,
    ) -> Result<(), Failure> {
        let name = &job.name;
        let (cause, fault) = match error {
            SourceError::Unavailable(_) => (error.to_string(), Fault::MayPass),
            SourceError::Rejected(_) => (error.to_string(), Fault::NeedsMending),
            SourceError::Denied(_) => {
                let fix = format!(
                    "GRANT SELECT ON {} to database.user, or exclude what it may not read",
                    quoted_table(name)
                );
                (format!("{error}. Fix: {fix}"), Fault::NeedsMending)
            }
            SourceError::NoSuchTable(_) => {
                tracing::warn!("{name} is not copied: {error}");
                pipeline.ledger.abandon_copy(name, "the table was gone before its copy ended");
                return Ok(());
            }
            // The dump may be on a server that the address has left, and must then follow it.
            error => return Err(error.into()),
        };
        if job.has_scanned {
            self.owed.entry(name.clone()).or_default().attempts.note_broken_scan(pipeline.now);
        }
        self.put_off(job, (&cause, fault), pipeline);
        Ok(())
    }

    pub(super) fn fail_filter(
        &mut self,
        job: Job,
        error: &SourceError,
        pipeline: &mut Pipeline<'_>,
    ) {
        let name = &job.name;
        if pipeline.ledger.copy_of(name).is_some_and(|copy| copy.filter.is_some()) {
            tracing::warn!("the filtered copy of {name} is given up: {error}");
            pipeline.ledger.finish_copy(name, false);
            pipeline.ledger.edit(name).copy_failed = true;
        } else {
            let cause = format!(
                "its query in snapshot.select.statement.overrides must be corrected: {error}"
            );
            self.put_off(job, (&cause, Fault::NeedsMending), pipeline);
        }
    }

    fn put_off(&mut self, job: Job, (cause, fault): (&str, Fault), pipeline: &mut Pipeline<'_>) {
        let (name, needs_mending) = (&job.name, fault == Fault::NeedsMending);
        let extra_wait =
            WAIT_PER_TABLE * if needs_mending { self.unreadable.len() as u32 } else { 0 };
        let attempts = &mut self.owed.entry(name.clone()).or_default().attempts;
        let is_repeat = attempts.note_failure(cause, pipeline.now, extra_wait);
        if !is_repeat {
            tracing::warn!("the copy of {name} is put off, and will be tried again: {cause}");
        }
        if pipeline.ledger.copy_of(name).is_some_and(|copy| copy.deferred.as_deref() != Some(cause))
        {
            edit_copy(pipeline, name, |copy| copy.deferred = Some(cause.into()));
        }
        // One refusal may only be the effect of DDL that the stream has yet to reach.
        match needs_mending && (is_repeat || job.has_scanned) {
            true => self.unreadable.insert(name.clone(), cause.into()),
            false => self.unreadable.remove(name),
        };
        self.queue_again(job, pipeline);
    }

    /// The table goes to the back of the queue, so that it holds up no other.
    fn queue_again(&mut self, job: Job, pipeline: &mut Pipeline<'_>) {
        pipeline.plans.lane(&job.name).borrow_mut().window = None;
        self.waiting.push_back(job.name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_that_keeps_breaking_off_waits_ever_longer() {
        let (mut attempts, now) = (Attempts::default(), Instant::now());
        for _ in 0..100 {
            attempts.note_progress();
            attempts.note_broken_scan(now);
            assert!(!attempts.note_failure("a cause", now, Duration::ZERO));
        }
        assert!(!attempts.is_due(now + LONGEST_SCAN_WAIT / 2));
        assert!(attempts.is_due(now + LONGEST_SCAN_WAIT));
        assert!(attempts.note_failure("a cause", now, Duration::ZERO));
    }
}
