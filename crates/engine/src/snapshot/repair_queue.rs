//! Chooses the next table to resync unasked, and how long a table rests between two resyncs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rowcast_casting::TableName;

use crate::state::ResyncCause;

/// A table rests for at most this many times as long as its last resync took.
const LONGEST_REST: u32 = 10;
/// Once a run is to end, a table that keeps being flagged gets only this many more resyncs.
const LAST_RESYNCS: u32 = 3;

#[derive(Default)]
pub(super) struct RepairQueue {
    /// The tables that wait, each with the time from which it may be read.
    flagged: BTreeSet<(Instant, TableName)>,
    audits: BTreeSet<(Instant, TableName)>,
    queued: BTreeMap<TableName, Instant>,
    history: BTreeMap<TableName, LastResync>,
    is_ending: bool,
}

struct LastResync {
    ended: Instant,
    duration: Duration,
    /// The rest after it, as a multiple of its duration.
    rest: u32,
    /// How many resyncs have ended since the run was to end.
    count_since_ending: u32,
}

impl RepairQueue {
    pub fn is_empty(&self) -> bool {
        self.queued.is_empty()
    }

    /// A table that waits already keeps its time, so that no flag can put its resync off.
    pub fn add(&mut self, name: &TableName, cause: ResyncCause, now: Instant) {
        let (last, is_audit) = (self.history.get(name), cause == ResyncCause::Audit);
        if self.is_ending
            && last.is_some_and(|it| is_audit || it.count_since_ending >= LAST_RESYNCS)
        {
            return;
        }
        let rested = last.map_or(now, |it| now.max(it.ended + it.duration * it.rest));
        let due = *self.queued.entry(name.clone()).or_insert(rested);
        let entry = (due, name.clone());
        if !is_audit {
            self.audits.remove(&entry);
            self.flagged.insert(entry);
        } else if !self.flagged.contains(&entry) {
            self.audits.insert(entry);
        }
    }

    /// The table that has waited longest, of those that have rested. Flags come before audits.
    pub fn pop(&mut self, now: Instant) -> Option<(TableName, ResyncCause)> {
        let is_due = |(due, _): &(Instant, TableName)| *due <= now || self.is_ending;
        let (queue, cause) = match self.flagged.first().is_some_and(is_due) {
            true => (&mut self.flagged, ResyncCause::Flag),
            false if self.audits.first().is_some_and(is_due) => {
                (&mut self.audits, ResyncCause::Audit)
            }
            false => return None,
        };
        let (_, name) = queue.pop_first()?;
        self.queued.remove(&name);
        Some((name, cause))
    }

    /// The rest doubles with each resync that follows the one before without a long pause.
    pub fn note_resync(&mut self, name: &TableName, began: Instant, ended: Instant) {
        let last = self.history.get(name);
        let is_recent = |it: &&LastResync| began <= it.ended + it.duration * LONGEST_REST * 2;
        let rest = last.filter(is_recent).map_or(1, |it| (it.rest * 2).min(LONGEST_REST));
        let count_since_ending =
            last.map_or(0, |it| it.count_since_ending) + u32::from(self.is_ending);
        let resync = LastResync { ended, duration: ended - began, rest, count_since_ending };
        self.history.insert(name.clone(), resync);
    }

    /// The run is to end once its tables are repaired, so no table rests any more.
    pub fn begin_ending(&mut self) {
        self.is_ending = true;
    }

    pub fn is_ending(&self) -> bool {
        self.is_ending
    }
}

#[cfg(test)]
#[expect(clippy::disallowed_methods, reason = "an Instant cannot be made in another way")]
mod tests {
    use super::*;

    const PASS: Duration = Duration::from_secs(3);

    /// Flags the table without a pause, and returns the rest before its next resync, in passes.
    fn rest_before_next(queue: &mut RepairQueue, now: &mut Instant) -> u32 {
        let (name, mut rest) = (TableName::new("d", "t"), 0);
        queue.add(&name, ResyncCause::Flag, *now);
        while queue.pop(*now).is_none() {
            (*now, rest) = (*now + PASS, rest + 1);
            queue.add(&name, ResyncCause::Flag, *now);
        }
        queue.note_resync(&name, *now, *now + PASS);
        *now += PASS;
        rest
    }

    #[test]
    fn the_rest_grows_to_ten_passes_while_flags_keep_coming_and_ends_when_they_stop() {
        let (mut queue, mut now) = (RepairQueue::default(), Instant::now());
        let rests = [(); 7].map(|()| rest_before_next(&mut queue, &mut now));
        assert_eq!(rests, [0, 1, 2, 4, 8, 10, 10]);
        now += PASS * 21;
        assert_eq!([(); 2].map(|()| rest_before_next(&mut queue, &mut now)), [0, 1]);
    }

    #[test]
    fn a_flag_comes_before_an_audit_and_a_run_that_is_to_end_does_end() {
        let (mut queue, now) = (RepairQueue::default(), Instant::now());
        let [audited, flagged] = ["a", "f"].map(|table| TableName::new("d", table));
        queue.begin_ending();
        let mut served = Vec::new();
        for _ in 0..10 {
            queue.add(&audited, ResyncCause::Audit, now);
            queue.add(&flagged, ResyncCause::Flag, now);
            if let Some((name, _)) = queue.pop(now) {
                queue.note_resync(&name, now, now + PASS);
                served.push(name.table);
            }
        }
        assert_eq!(served, ["f", "f", "f", "a"]);
    }
}
