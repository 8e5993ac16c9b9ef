//! How a table's snapshot or resync begins and ends, and what its end clears.

use rowcast_casting::TableName;

use super::table_states::TableStates;
use crate::state::{Evidence, ResyncCause, SnapshotState};

impl TableStates {
    /// Replaces whatever snapshot or resync the table had.
    pub(super) fn set_resync(&mut self, name: &TableName, resync: SnapshotState) {
        self.set_snapshot(name, Some(resync.clone()));
        self.edit(name).phase.start_resync(resync);
    }

    /// A resync waits for a snapshot whose rows are owed, and replaces any other work on the table.
    pub fn add_resync(&mut self, name: &TableName, cause: ResyncCause) {
        let phase = self.get(name).map(|state| state.phase.clone()).unwrap_or_default();
        let earlier = phase.snapshot().cloned().unwrap_or_default();
        let is_owed = earlier.requested || earlier.required || earlier.rows > 0;
        if phase.is_resyncing() && earlier.cause >= Some(cause) {
            return;
        } else if !phase.is_resyncing() && is_owed && earlier.filter.is_none() {
            return self.edit_snapshot(name, |it| it.next_resync = it.next_resync.max(Some(cause)));
        }
        // Only a snapshot can tell the missing rows that the user wants from those that were declined.
        let wanted = self.snapshots.first_filter(name).filter(|_| cause == ResyncCause::Recovery);
        let filters = [earlier.filter, earlier.next_filter, wanted.map(String::from)];
        let next_filter = filters.into_iter().flatten().reduce(either_filter);
        self.set_resync(name, SnapshotState { next_filter, ..SnapshotState::for_resync(cause) });
    }

    /// The table's resync goes on as a snapshot, because every row must be published.
    pub fn resync_by_snapshot(&mut self, name: &TableName) {
        if let Some(resync) = self.snapshot_of(name).cloned() {
            self.restart_as_snapshot(name, resync);
        }
    }

    /// The topic has come to keep rows, which an automatic resync must not withdraw with `op=t`.
    pub(super) fn reconsider_replacement(&mut self, name: &TableName) {
        let snapshot = self.snapshot_of(name).filter(|it| it.is_automatic() && it.rows == 0);
        if let Some(snapshot) = snapshot.cloned().filter(|_| !self.is_resyncing(name)) {
            self.set_resync(name, SnapshotState { required: false, ..snapshot });
        }
    }

    /// The topic's old keys are deleted, so every row must be published again.
    pub fn republish(&mut self, name: &TableName) {
        let state = self.edit(name);
        state.published = true;
        let reason = "its rows are being published again, under a new key";
        state.phase.raise_flag(reason, Evidence::RowsChanged);
        self.restart_as_snapshot(name, SnapshotState::for_resync(ResyncCause::Recovery));
    }

    /// The topic was deleted, and with it whatever the table's snapshot or resync had published.
    pub fn refill(&mut self, name: &TableName) {
        let Some(mut snapshot) = self.snapshot_of(name).cloned() else { return };
        if snapshot.requested {
            snapshot.cause = Some(ResyncCause::Request);
        }
        match snapshot.cause == Some(ResyncCause::Recovery) && self.is_resyncing(name) {
            // Only the resync knows that it must not publish rows which the user declined.
            true => self.set_resync(name, snapshot),
            false => self.restart_as_snapshot(name, snapshot),
        }
    }

    fn restart_as_snapshot(&mut self, name: &TableName, snapshot: SnapshotState) {
        let snapshot = SnapshotState { required: true, cursor: None, rows: 0, ..snapshot };
        self.set_snapshot(name, Some(snapshot));
        self.serve_flag(name);
    }

    /// The table's resync or snapshot will see every change that has raised its flag so far.
    pub fn serve_flag(&mut self, name: &TableName) {
        self.edit(name).phase.edit_flag(|flag| flag.is_served = true);
    }

    /// An `op=t` record has withdrawn the topic's rows. The extra rows that a resync has counted are
    /// among them, and with no key a delete of one could take a new row that has the same values.
    pub fn note_truncation(&mut self, name: &TableName, is_keyed: bool) {
        self.edit(name).published = true;
        if !is_keyed && self.is_resyncing(name) {
            self.invalidate(name);
        }
    }

    pub fn is_resyncing(&self, name: &TableName) -> bool {
        self.get(name).is_some_and(|state| state.phase.is_resyncing())
    }

    /// `settles_flag` says that no flag, however new, can call for more than the snapshot has done.
    pub fn finish_snapshot(&mut self, name: &TableName, settles_flag: bool) {
        let declines_rows = self.declines_rows(name);
        let state = self.edit(name);
        let Some(ended) = state.phase.end_snapshot() else { return };
        state.only_in_catalogue = false;
        if ended.filter.is_none() {
            state.has_unread_rows = false;
            state.repair.declines_rows = ended.is_initial() && declines_rows;
        }
        let is_served = ended.cause.is_some() && state.phase.flag().is_some_and(|it| it.is_served);
        if settles_flag || is_served {
            state.phase.clear_flag();
        }
        self.start_next(name, ended);
    }

    /// `is_complete` says that the resync has compared every row. `obstacle` is why it could not
    /// repair all that differs.
    pub fn finish_resync(&mut self, name: &TableName, is_complete: bool, obstacle: Option<&str>) {
        let state = self.edit(name);
        let Some(ended) = state.phase.end_snapshot() else { return };
        let is_served = state.phase.flag().is_none_or(|flag| flag.is_served);
        if ended.requested {
            (state.has_unread_rows, state.repair.declines_rows) = (false, false);
            state.repair.has_unnamed_rows = false;
        }
        match obstacle {
            Some(obstacle) if is_served && is_complete => {
                if state.phase.flag().is_none() {
                    let reason = "a resync found rows that differ";
                    state.phase.raise_flag(reason, Evidence::DifferenceFound);
                }
                self.block_flag(name, obstacle);
            }
            None if is_served && is_complete => state.phase.clear_flag(),
            _ => {}
        }
        let again = ended.cause.filter(|_| !is_complete);
        match again {
            // Nothing else would bring it back, since no flag needs to be behind it.
            Some(cause) if !cause.is_automatic() => {
                self.set_resync(name, SnapshotState { rows: 0, ..ended })
            }
            _ => self.start_next(name, ended),
        }
    }

    /// The table's topic cannot be compared with it, and `obstacle` says why. A resync that is not
    /// automatic then publishes every row, which is all that can be done.
    pub fn refuse_resync(&mut self, name: &TableName, obstacle: &str) {
        let Some(ended) = self.edit(name).phase.end_snapshot() else { return };
        self.block_flag(name, obstacle);
        match ended.is_automatic() {
            true => self.start_next(name, ended),
            false => {
                let snapshot = SnapshotState { cause: None, is_repeat: !ended.requested, ..ended };
                self.set_snapshot(name, Some(snapshot))
            }
        }
    }

    fn start_next(&mut self, name: &TableName, ended: SnapshotState) {
        let SnapshotState { next_resync, next_filter, paused, .. } = ended;
        if let Some(cause) = next_resync {
            let resync = SnapshotState { next_filter, paused, ..SnapshotState::for_resync(cause) };
            return self.set_resync(name, resync);
        }
        let next = next_filter.map(|filter| SnapshotState {
            requested: true,
            paused,
            filter: Some(filter),
            ..SnapshotState::default()
        });
        self.set_snapshot(name, next);
    }

    /// The table's snapshot or resync cannot be made, because the table does not exist.
    pub fn abandon_snapshot(&mut self, name: &TableName) {
        // The stream may be behind, and go on to publish rows of a table whose columns it has bound.
        if self.get(name).is_none_or(|state| !state.published && state.columns.is_empty()) {
            return self.forget(name);
        }
        let Some(ended) = self.snapshot_of(name).cloned() else { return };
        // The rows that it still owed are owed by a later table of this name.
        let owes_rows =
            ended.filter.is_none() && !(self.is_resyncing(name) && ended.is_automatic());
        self.mark_dropped(name);
        self.edit(name).snapshot_failed |= !ended.is_automatic();
        if owes_rows {
            self.flag(name, "the table was gone before its snapshot ended", Evidence::RowsChanged);
        }
    }

    /// A resync on request has deleted the rows of a dropped table.
    pub fn finish_emptying(&mut self, name: &TableName) {
        // A flag that is still there was raised meanwhile, perhaps by a new table of that name.
        if self
            .get(name)
            .is_some_and(|it| it.phase.flag().is_none() && it.phase.snapshot().is_none())
        {
            self.mark_dropped(name);
        }
    }
}

/// A filter for the rows that meet either. A filter can end in a comment, so a line ends each.
pub(super) fn either_filter(one: String, other: String) -> String {
    format!("({one}\n) OR ({other}\n)")
}
