//! Starts the resyncs that nobody asks for: those of flagged tables, and audits.

use std::time::{Duration, Instant};

use rowcast_casting::TableName;

use super::repair_queue::RepairQueue;
use crate::io::Io;
use crate::settings::SnapshotSettings;
use crate::state::{Phase, ResyncCause, ResyncResult, TableState};
use crate::tables::TableStates;

/// How often the tables are searched for any that are due an audit.
const AUDIT_SEARCH_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Repairs<'a> {
    io: &'a Io,
    settings: &'a SnapshotSettings,
    queue: RepairQueue,
    next_audit_search: Instant,
}

impl<'a> Repairs<'a> {
    pub fn new(io: &'a Io, settings: &'a SnapshotSettings) -> Self {
        Self { io, settings, queue: RepairQueue::default(), next_audit_search: io.now() }
    }

    pub fn are_waiting(&self) -> bool {
        !self.queue.is_empty()
    }

    pub fn begin_ending(&mut self) {
        self.queue.begin_ending();
    }

    pub fn is_ending(&self) -> bool {
        self.queue.is_ending()
    }

    /// Call it whenever a table may have come to await a resync.
    pub fn follow(&mut self, name: &TableName, tables: &TableStates) {
        if tables.get(name).is_some_and(|state| self.is_due(state, ResyncCause::Flag)) {
            self.queue.add(name, ResyncCause::Flag, self.io.now());
        }
    }

    /// Starts the next resync that is due, and says whether there was one. A boundary must then follow.
    pub fn start_next(&mut self, tables: &mut TableStates) -> bool {
        let now = self.io.now();
        if self.settings.audit_interval.is_some() && now >= self.next_audit_search {
            self.next_audit_search = now + AUDIT_SEARCH_INTERVAL;
            for (name, _) in tables
                .iter()
                .filter(|(_, state)| self.is_due(state, ResyncCause::Audit))
                .collect::<Vec<_>>()
            {
                self.queue.add(name, ResyncCause::Audit, now);
            }
        }
        while let Some((name, cause)) = self.queue.pop(now) {
            if tables.get(&name).is_some_and(|state| self.is_due(state, cause))
                && tables.streams(&name)
            {
                tables.add_resync(&name, cause);
                return true;
            }
        }
        false
    }

    /// A snapshot or a resync has read the whole table. Its first attempt `began` then.
    pub fn note_read(
        &mut self,
        name: &TableName,
        resync: Option<ResyncResult>,
        began: Option<Instant>,
        tables: &mut TableStates,
    ) {
        if self.settings.audit_interval.is_some() {
            tables.edit(name).repair.read_millis = Some(self.io.millis_since_1970());
        }
        if resync.is_some() {
            tables.edit(name).repair.last_resync = resync;
            self.queue.note_resync(name, began.unwrap_or(self.io.now()), self.io.now());
        }
    }

    fn is_due(&self, state: &TableState, cause: ResyncCause) -> bool {
        if cause == ResyncCause::Flag {
            return self.settings.resyncs_automatically && state.phase.awaits_resync();
        }
        let age = |read| Duration::from_millis(self.io.millis_since_1970().saturating_sub(read));
        let has_waited = |interval| state.repair.read_millis.is_none_or(|it| age(it) >= interval);
        matches!(state.phase, Phase::Streaming | Phase::Flagged { .. })
            && self.settings.audit_interval.is_some_and(has_waited)
    }
}
