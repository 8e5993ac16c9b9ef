//! When a table is flagged, when it gets a snapshot or a resync, and what the end of one clears.

use rowcast_casting::TableName;

use super::table_states::TableStates;
use crate::state::{SnapshotState, TableState};

impl TableStates {
    /// The table may hold rows that the stream will not bring.
    pub fn add_existing(&mut self, name: &TableName) {
        match self.snapshots_unasked(name) {
            true => self.set_snapshot(name, Some(SnapshotState::default())),
            false => self.edit(name).has_unread_rows = true,
        }
    }

    /// The table's rows changed, and no row events say how.
    pub fn flag(&mut self, name: &TableName, reason: &str) {
        let Some(state) = self.get(name).filter(|state| !state.phase.is_uncaptured()) else {
            return;
        };
        let has_full_snapshot = state.phase.snapshot().is_some_and(|it| it.filter.is_none());
        let may_be_wrong = state.published || state.has_unread_rows;
        self.invalidate(name);
        if !may_be_wrong {
            // The topic holds nothing that could be wrong, but a snapshot's cursor could be.
            return self.edit_snapshot(name, |snapshot| snapshot.cursor = None);
        }
        self.flag_without_resync(name, reason);
        if has_full_snapshot || self.snapshots.resyncs_automatically {
            self.resync(name, false);
        }
    }

    pub fn flag_without_resync(&mut self, name: &TableName, reason: &str) {
        tracing::warn!(
            "{name} needs_resync: {reason}. Its topic may differ from the table until `rowcast resync` repairs it"
        );
        self.edit(name).phase.set_flag(reason);
    }

    pub fn flag_where(&mut self, reason: &str, may_differ: impl Fn(&TableState) -> bool) {
        for name in self.names() {
            if self.get(&name).is_some_and(&may_differ) {
                self.flag(&name, reason);
            }
        }
    }

    /// The table may have gained rows that the stream did not bring, and may have lost others.
    pub fn flag_new_rows(&mut self, name: &TableName, reason: &str) {
        if !self.captures(name) {
            return;
        }
        let state = self.edit(name);
        if state.published || state.has_unread_rows {
            self.flag(name, reason);
        } else if self.snapshots_unasked(name) {
            self.set_snapshot(name, Some(SnapshotState::default()));
        } else {
            self.edit(name).has_unread_rows = true;
            self.flag(name, reason);
        }
    }

    /// Like [`flag_new_rows`](Self::flag_new_rows), where the user has already asked for the topic
    /// to be made whole again. So it also starts a resync.
    pub fn repair(&mut self, name: &TableName, reason: &str) {
        self.flag_new_rows(name, reason);
        if self.snapshots_unasked(name) && self.is_flagged(name) {
            self.resync(name, false);
        }
    }

    /// Some transactions were never seen, so any table may have changed.
    pub fn repair_all(&mut self, reason: &str) {
        self.has_gap = true;
        self.captured().iter().for_each(|name| self.repair(name, reason));
    }

    pub fn is_flagged(&self, name: &TableName) -> bool {
        self.get(name).is_some_and(|state| state.phase.flag().is_some())
    }

    /// The table's topic holds records that its state does not account for.
    pub fn adopt(&mut self, name: &TableName) {
        if self.captures(name) {
            self.edit(name).published = true;
            self.repair(name, "its topic already held records");
        }
    }

    pub fn resync(&mut self, name: &TableName, requested: bool) {
        let snapshot = SnapshotState { resync: true, requested, ..SnapshotState::default() };
        self.set_snapshot(name, Some(snapshot));
    }

    /// The topic's old keys are deleted, so every row must be published again.
    pub fn republish(&mut self, name: &TableName) {
        let snapshot = SnapshotState { resync: true, may_delete: true, ..SnapshotState::default() };
        self.set_snapshot(name, Some(snapshot));
        let state = self.edit(name);
        state.published = true;
        state.phase.set_flag("its rows are being published again, under a new key");
    }

    /// `replaced_topic` says that the topic's readers were told to forget all that came before.
    pub fn finish_snapshot(&mut self, name: &TableName, replaced_topic: bool) {
        let state = self.edit(name);
        let Some(ended) = state.phase.end_snapshot() else { return };
        state.has_unread_rows &= ended.filter.is_some();
        state.only_in_catalogue = false;
        if ended.filter.is_none() && (ended.resync || replaced_topic) {
            state.phase.clear_flag();
        }
        let next = ended.next_filter.map(|filter| SnapshotState {
            requested: true,
            paused: ended.paused,
            filter: Some(filter),
            ..SnapshotState::default()
        });
        self.set_snapshot(name, next);
    }

    /// The snapshot cannot be made. `reason` becomes the flag of a topic that is left incomplete.
    pub fn abandon_snapshot(&mut self, name: &TableName, reason: &str) {
        let is_partial = self.snapshot_of(name).is_some_and(|it| it.filter.is_some());
        if !self.is_published(name) {
            return self.forget(name);
        }
        self.set_snapshot(name, None);
        self.edit(name).snapshot_failed = true;
        if !is_partial {
            self.flag_without_resync(name, reason);
        }
    }

    /// The name is a view's, and a view has no rows of its own.
    pub fn forget_view(&mut self, name: &TableName) {
        match self.is_published(name) {
            true => self.set_snapshot(name, None),
            false => self.forget(name),
        }
    }
}
