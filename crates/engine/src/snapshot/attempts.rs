//! When a table's snapshot is tried again after it has failed.

use std::time::{Duration, Instant};

use crate::backoff::Backoff;
use crate::retry::Retry;

const FIRST_SCAN_WAIT: Duration = Duration::from_millis(250);
const LONGEST_SCAN_WAIT: Duration = Duration::from_secs(900);

/// The failed attempts at one table.
pub(super) struct Attempts {
    retry: Retry,
    broken_scans: Backoff,
    not_before: Option<Instant>,
    /// The cause of the last failure, unless rows have been read since.
    cause: Option<String>,
}

impl Default for Attempts {
    fn default() -> Self {
        let broken_scans = Backoff::new(FIRST_SCAN_WAIT, LONGEST_SCAN_WAIT);
        Self { retry: Retry::default(), broken_scans, not_before: None, cause: None }
    }
}

impl Attempts {
    pub fn is_due(&self, now: Instant) -> bool {
        self.not_before.is_none_or(|time| time <= now)
    }

    pub fn note_progress(&mut self) {
        self.cause = None;
    }

    /// A scan starts again from its first row, so one that keeps breaking off would flood its topic.
    pub fn note_broken_scan(&mut self, now: Instant) {
        self.not_before = Some(now + self.broken_scans.next_wait());
    }

    /// Says whether the last failure had the same cause.
    pub fn note_failure(&mut self, cause: &str, now: Instant, extra_wait: Duration) -> bool {
        let wait = self.retry.wait_after_failure(now) + extra_wait;
        self.not_before = self.not_before.max(Some(now + wait));
        self.cause.replace(cause.into()).is_some_and(|last| last == cause)
    }
}

#[cfg(test)]
#[expect(clippy::disallowed_methods, reason = "an Instant cannot be made in another way")]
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
