//! Chooses when to commit to Kafka: at once when the stream is idle, and in batches under load.

use std::time::{Duration, Instant};

/// Under load, rows wait this long for others to share their commit.
const BATCH: Duration = Duration::from_millis(200);
/// The least time between commits, which each cost the brokers several writes.
const GAP: Duration = Duration::from_millis(5);
/// How long the checkpoint may lag when only uncaptured traffic has moved it.
const QUIET: Duration = Duration::from_secs(1);

pub struct Pace {
    last_commit: Instant,
    has_moved: bool,
    has_records: bool,
    /// Since when there has been something to commit, as of the first look after it came.
    since: Option<Instant>,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self { last_commit: now, has_moved: false, has_records: false, since: None }
    }

    #[inline]
    pub fn note(&mut self, has_records: bool) {
        self.has_moved = true;
        self.has_records |= has_records;
    }

    pub fn has_moved(&self) -> bool {
        self.has_moved
    }

    /// When the next commit is due, if anything waits for one.
    pub fn deadline(&mut self, now: Instant, is_idle: bool) -> Option<Instant> {
        if !self.has_moved {
            return None;
        }
        let since = *self.since.get_or_insert(now);
        Some(match (self.has_records, is_idle) {
            (true, true) => self.last_commit + GAP,
            (true, false) => since + BATCH,
            (false, _) => since + QUIET,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_wait_only_under_load() {
        let start = Instant::now();
        let later = start + Duration::from_secs(60);
        let mut pace = Pace::new(start);
        assert_eq!(pace.deadline(later, true), None);
        pace.note(false);
        assert_eq!(pace.deadline(later, true), Some(later + QUIET));
        pace.note(true);
        assert_eq!(pace.deadline(later + GAP, false), Some(later + BATCH));
        assert!(pace.deadline(later + GAP, true) < Some(later));
    }
}
