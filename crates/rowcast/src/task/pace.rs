//! Chooses when to commit to Kafka: at once when the stream is idle, and in batches under load.

use std::time::{Duration, Instant};

/// Under load, rows wait this long for others to share their commit.
const BATCH: Duration = Duration::from_millis(400);
/// Or so many times what the last commit took, which is long with many partitions or far brokers.
const BATCHES_A_COMMIT: u32 = 10;
const LONGEST_BATCH: Duration = Duration::from_secs(2);
/// The brokers go on writing a commit's markers after they have answered. A transaction that begins
/// meanwhile is refused, and librdkafka then waits 20 ms. So we leave a gap, of a third of what the
/// commit took and within these bounds.
const GAP: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(5)];
/// How long the checkpoint may lag when only uncaptured traffic has moved it.
const QUIET: Duration = Duration::from_secs(1);

pub struct Pace {
    gap_end: Instant,
    batch: Duration,
    has_moved: bool,
    has_records: bool,
    /// Since when there has been something to commit, as of the first look after it came.
    since: Option<Instant>,
}

impl Pace {
    /// `cost` is how long the commit that has just ended took, and `timeout` is a transaction's.
    pub fn new(now: Instant, cost: Duration, timeout: Duration) -> Self {
        let batch = (cost * BATCHES_A_COMMIT).clamp(BATCH, LONGEST_BATCH).min(timeout / 5);
        let gap_end = now + (cost / 3).clamp(GAP[0], GAP[1]);
        Self { gap_end, batch, has_moved: false, has_records: false, since: None }
    }

    #[inline]
    pub fn note(&mut self, has_records: bool) {
        self.has_moved = true;
        self.has_records |= has_records;
    }

    pub fn is_in_gap(&self, now: Instant) -> bool {
        now < self.gap_end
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
            (true, true) => self.gap_end,
            (true, false) => since + self.batch,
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
        let mut pace = Pace::new(start, GAP[1], Duration::from_secs(60));
        assert_eq!(pace.deadline(later, true), None);
        pace.note(false);
        assert_eq!(pace.deadline(later, true), Some(later + QUIET));
        pace.note(true);
        assert_eq!(pace.deadline(later + GAP[1], false), Some(later + BATCH));
        assert!(pace.deadline(later + GAP[1], true) < Some(later));
    }

    #[test]
    fn slow_commits_are_rarer_but_stay_far_from_the_time_out() {
        let now = Instant::now();
        for (timeout, batch) in [(60_000, 2000), (5000, 1000), (1000, 200)] {
            let mut pace = Pace::new(now, Duration::from_secs(30), Duration::from_millis(timeout));
            pace.note(true);
            assert_eq!(pace.deadline(now, false), Some(now + Duration::from_millis(batch)));
        }
    }
}
