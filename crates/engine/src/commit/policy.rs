//! Chooses when to send to Kafka and when to commit: at once when the stream is idle, and in batches under load.
//!
//! A source transaction that outgrows the buffer is *oversized*. It is sent while it is read, in a
//! Kafka transaction that holds nothing else. If that would outlast the Kafka transaction's
//! time-out, the source transaction is *split*: a part of it is committed, with a count of its changes.

use std::time::{Duration, Instant};

/// Under load, rows wait for others to share their commit. They wait this many times as long as the
/// last commit took, which is long with many partitions or far brokers, within the bounds below.
const BATCH_PER_COMMIT_TIME: u32 = 10;
const SHORTEST_BATCH: Duration = Duration::from_millis(400);
const LONGEST_BATCH: Duration = Duration::from_secs(2);
/// A change waits only this long for a snapshot's rows to share its commit.
const CHANGE_WAIT: Duration = Duration::from_millis(200);
/// The brokers go on writing a commit's markers after they have answered. A transaction that begins
/// meanwhile is refused, and librdkafka then waits 20 ms. So a gap follows each commit, of a third
/// of what the commit took and within these bounds.
const SHORTEST_GAP: Duration = Duration::from_millis(2);
const LONGEST_GAP: Duration = Duration::from_millis(5);
/// How long the checkpoint may lag when only uncaptured changes have moved it.
const CHECKPOINT_LAG: Duration = Duration::from_secs(1);

/// The sizes of the record buffer at which something happens. The simulation makes them small.
#[derive(Clone, Copy)]
pub struct BufferLimits {
    /// Complete records are sent once the buffer holds this much.
    pub send_bytes: usize,
    /// Up to this much waits for the gap after a commit to end.
    pub gap_bytes: usize,
    /// A source transaction with this much in the buffer is oversized.
    pub oversized_bytes: usize,
}

impl Default for BufferLimits {
    fn default() -> Self {
        Self { send_bytes: 256 << 10, gap_bytes: 2 << 20, oversized_bytes: 4 << 20 }
    }
}

/// What the rest of the engine tells the policy. No other code decides to send or to commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Occasion {
    /// The buffered records, the position and the tables' states agree with each other. That is so
    /// at the end of a source transaction, and after each piece of work between two of them.
    Boundary,
    /// The open source transaction has added about `send_bytes` to the buffer.
    BufferGrew,
    /// Time has passed, and more work is waiting.
    Busy,
    /// Time has passed, and the binlog has nothing more, but tables are being read.
    CaughtUp,
    /// Time has passed, and no work is waiting.
    Idle,
    /// Requests follow that could outlast an open Kafka transaction, and would do so again after
    /// each restart.
    SlowWork,
    /// What follows depends on readers seeing all that is complete.
    Barrier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Wait,
    Send,
    Commit,
    /// Commit what precedes the open source transaction, which is oversized from then on.
    BeginOversized,
}

/// How many bytes the record buffer holds.
#[derive(Clone, Copy)]
pub(super) struct BufferFill {
    pub total: usize,
    pub incomplete: usize,
}

pub(super) struct CommitPolicy {
    limits: BufferLimits,
    transaction_timeout: Duration,
    commits_singly: bool,
    gap_end: Instant,
    batch: Duration,
    /// What has become complete since the last commit, if anything has.
    uncommitted: Option<Uncommitted>,
    /// When the open Kafka transaction began.
    open_since: Option<Instant>,
    is_oversized: bool,
}

#[derive(Clone, Copy)]
struct Uncommitted {
    since: Instant,
    has_records: bool,
    /// When the first change of the binlog among them became complete.
    first_change: Option<Instant>,
}

impl CommitPolicy {
    pub fn new(
        limits: BufferLimits,
        transaction_timeout: Duration,
        commits_singly: bool,
        now: Instant,
    ) -> Self {
        let mut policy = Self {
            limits,
            transaction_timeout,
            commits_singly,
            gap_end: now,
            batch: SHORTEST_BATCH,
            uncommitted: None,
            open_since: None,
            is_oversized: false,
        };
        policy.note_commit(now, Duration::ZERO, commits_singly);
        policy
    }

    /// Whether the buffered records become complete on this occasion.
    #[inline]
    pub fn completes_records(&self, occasion: Occasion) -> bool {
        occasion == Occasion::Boundary || occasion == Occasion::BufferGrew && self.is_oversized
    }

    #[inline]
    pub fn decide(&mut self, occasion: Occasion, fill: BufferFill, now: Instant) -> Action {
        let commits = match occasion {
            // Committed alone, a record that the brokers reject is known to be of this transaction.
            Occasion::Boundary => {
                std::mem::take(&mut self.is_oversized) || self.commits_singly && fill.total > 0
            }
            Occasion::Barrier => true,
            _ if self.is_oversized => {
                self.open_since.is_some_and(|since| now >= since + self.transaction_timeout / 2)
            }
            Occasion::BufferGrew if fill.incomplete >= self.limits.oversized_bytes => {
                return Action::BeginOversized;
            }
            Occasion::BufferGrew => false,
            Occasion::SlowWork if self.open_since.is_some() => true,
            Occasion::CaughtUp if self.has_waiting_change(now) => true,
            Occasion::SlowWork | Occasion::Busy | Occasion::CaughtUp | Occasion::Idle => {
                self.deadline(occasion == Occasion::Idle).is_some_and(|deadline| deadline <= now)
            }
        };
        let may_send = matches!(occasion, Occasion::Boundary | Occasion::BufferGrew);
        if commits {
            Action::Commit
        } else if may_send && self.is_worth_sending(fill, now) {
            Action::Send
        } else {
            Action::Wait
        }
    }

    #[inline]
    fn is_worth_sending(&self, fill: BufferFill, now: Instant) -> bool {
        let least = if now < self.gap_end { self.limits.gap_bytes } else { self.limits.send_bytes };
        fill.total >= least && fill.total > fill.incomplete
    }

    fn has_waiting_change(&self, now: Instant) -> bool {
        self.uncommitted.and_then(|it| it.first_change).is_some_and(|it| now >= it + CHANGE_WAIT)
    }

    /// When the next commit is due, if anything waits for one.
    pub fn deadline(&self, is_idle: bool) -> Option<Instant> {
        let Uncommitted { since, has_records, .. } =
            self.uncommitted.filter(|_| !self.is_oversized)?;
        Some(match (has_records, is_idle) {
            (true, true) => self.gap_end,
            (true, false) => since + self.batch,
            (false, _) => since + CHECKPOINT_LAG,
        })
    }

    /// Whether a buffer that went from `before` to `after` bytes is an [`Occasion::BufferGrew`].
    #[inline]
    pub fn has_grown(&self, before: usize, after: usize) -> bool {
        // The first comparison spares most rows the divisions.
        let step = self.limits.send_bytes.max(1);
        after >= step && after / step > before / step
    }

    #[inline]
    pub fn note_complete(&mut self, has_records: bool, now: Instant) {
        let first = Uncommitted { since: now, has_records, first_change: None };
        self.uncommitted.get_or_insert(first).has_records |= has_records;
    }

    /// Some of the complete records are of changes in the binlog.
    #[inline]
    pub fn note_change(&mut self, now: Instant) {
        self.uncommitted.iter_mut().for_each(|it| _ = it.first_change.get_or_insert(now));
    }

    pub fn note_send(&mut self, now: Instant) {
        self.open_since.get_or_insert(now);
    }

    /// `cost` is how long the commit took.
    pub fn note_commit(&mut self, now: Instant, cost: Duration, commits_singly: bool) {
        let batch = (cost * BATCH_PER_COMMIT_TIME).clamp(SHORTEST_BATCH, LONGEST_BATCH);
        self.batch = batch.min(self.transaction_timeout / 5);
        self.gap_end = now + (cost / 3).clamp(SHORTEST_GAP, LONGEST_GAP);
        (self.uncommitted, self.open_since, self.commits_singly) = (None, None, commits_singly);
    }

    pub fn begin_oversized(&mut self) {
        self.is_oversized = true;
    }

    pub fn is_oversized(&self) -> bool {
        self.is_oversized
    }

    pub fn has_uncommitted(&self) -> bool {
        self.uncommitted.is_some()
    }

    pub fn has_open_transaction(&self) -> bool {
        self.open_since.is_some()
    }
}

#[cfg(test)]
#[expect(clippy::disallowed_methods, reason = "an Instant cannot be made in another way")]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(60);
    const SMALL: BufferFill = BufferFill { total: 10, incomplete: 0 };

    fn policy(now: Instant) -> CommitPolicy {
        CommitPolicy::new(BufferLimits::default(), TIMEOUT, false, now)
    }

    #[test]
    fn rows_wait_only_under_load() {
        let start = Instant::now();
        let (mut policy, later) = (policy(start), start + TIMEOUT);
        assert_eq!(policy.deadline(true), None);
        policy.note_complete(false, later);
        assert_eq!(policy.deadline(true), Some(later + CHECKPOINT_LAG));
        policy.note_complete(true, later + LONGEST_GAP);
        assert_eq!(policy.decide(Occasion::Busy, SMALL, later + LONGEST_GAP), Action::Wait);
        assert_eq!(policy.decide(Occasion::Idle, SMALL, later + LONGEST_GAP), Action::Commit);
        assert_eq!(policy.decide(Occasion::Busy, SMALL, later + SHORTEST_BATCH), Action::Commit);
    }

    #[test]
    fn a_change_does_not_wait_for_a_snapshots_long_batch() {
        let now = Instant::now();
        let (mut policy, later) = (policy(now), now + CHANGE_WAIT);
        policy.note_commit(now, Duration::from_secs(1), false);
        policy.note_complete(true, now);
        assert_eq!(policy.decide(Occasion::CaughtUp, SMALL, later), Action::Wait);
        policy.note_change(now);
        assert_eq!(policy.decide(Occasion::Busy, SMALL, later), Action::Wait);
        assert_eq!(policy.decide(Occasion::CaughtUp, SMALL, later), Action::Commit);
    }

    #[test]
    fn slow_commits_are_rarer_but_stay_far_from_the_time_out() {
        let now = Instant::now();
        for (timeout, batch) in [(60_000, 2000), (5000, 1000), (1000, 200)] {
            let timeout = Duration::from_millis(timeout);
            let mut policy = CommitPolicy::new(BufferLimits::default(), timeout, false, now);
            policy.note_commit(now, Duration::from_secs(30), false);
            policy.note_complete(true, now);
            assert_eq!(policy.deadline(false), Some(now + Duration::from_millis(batch)));
        }
    }

    #[test]
    fn an_oversized_transaction_commits_only_at_its_end_or_before_the_time_out() {
        let now = Instant::now();
        let (mut policy, large) = (policy(now), BufferFill { total: 5 << 20, incomplete: 5 << 20 });
        assert_eq!(policy.decide(Occasion::BufferGrew, large, now), Action::BeginOversized);
        policy.begin_oversized();
        policy.note_complete(true, now);
        policy.note_send(now);
        for occasion in [Occasion::BufferGrew, Occasion::Busy, Occasion::Idle, Occasion::SlowWork] {
            assert_eq!(policy.decide(occasion, SMALL, now + TIMEOUT / 3), Action::Wait);
            assert_eq!(policy.decide(occasion, SMALL, now + TIMEOUT / 2), Action::Commit);
        }
        assert_eq!(policy.decide(Occasion::Boundary, SMALL, now), Action::Commit);
        assert!(!policy.is_oversized());
    }

    #[test]
    fn slow_work_never_runs_in_an_open_kafka_transaction() {
        let now = Instant::now();
        let mut policy = policy(now);
        policy.note_complete(true, now);
        assert_eq!(policy.decide(Occasion::SlowWork, SMALL, now), Action::Wait);
        policy.note_send(now);
        assert_eq!(policy.decide(Occasion::SlowWork, SMALL, now), Action::Commit);
    }
}
