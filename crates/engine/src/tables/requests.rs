//! Snapshots that a signal asks for, and what later signals can do to them.

use rowcast_casting::TableName;

use super::table_states::TableStates;
use crate::state::{Signal, SnapshotState};

impl TableStates {
    /// A filtered request waits for the table's current snapshot. Any other request replaces it.
    pub fn request_snapshot(&mut self, signal: Signal, blocking: bool) {
        let name = TableName::new(signal.database, signal.table);
        if !self.captures(&name) {
            return tracing::warn!("a signal names {name}, which is not captured");
        }
        self.edit(&name).snapshot_failed = false;
        let paused = self.iter().filter_map(|(_, it)| it.phase.snapshot()).any(|it| it.paused);
        match (self.edit(&name).phase.snapshot_mut(), signal.filter) {
            (Some(SnapshotState { next_filter, .. }), Some(filter)) => {
                *next_filter = Some(match next_filter.take() {
                    Some(earlier) => format!("({earlier}\n) OR ({filter}\n)"),
                    None => filter,
                });
            }
            (earlier, filter) => {
                let earlier = earlier.as_deref();
                let snapshot = SnapshotState {
                    resync: signal.resync || earlier.is_some_and(|it| it.resync),
                    may_delete: signal.resync || earlier.is_some_and(|it| it.may_delete),
                    required: earlier.is_some_and(|it| it.required || !it.requested),
                    requested: true,
                    filter,
                    paused,
                    blocking,
                    ..SnapshotState::default()
                };
                self.set_snapshot(&name, Some(snapshot));
            }
        }
    }

    pub fn withdraw_request(&mut self, name: &TableName) {
        let Some(snapshot) = self.snapshot_of(name) else { return };
        if snapshot.can_be_stopped() {
            tracing::info!("a signal stops the snapshot of {name}");
            return self.set_snapshot(name, None);
        }
        tracing::warn!(
            "a signal cannot stop the snapshot of {name}, since its topic would be wrong without it"
        );
        self.edit_snapshot(name, |snapshot| snapshot.next_filter = None);
    }

    /// Pauses or resumes every snapshot that a signal asked for.
    pub fn pause_requests(&mut self, paused: bool) {
        let verb = if paused { "pauses" } else { "resumes" };
        for name in self.names() {
            if self.snapshot_of(&name).is_some_and(|it| it.requested && it.paused != paused) {
                tracing::info!("a signal {verb} the snapshot of {name}");
                self.edit_snapshot(&name, |snapshot| snapshot.paused = paused);
                self.invalidate(&name);
            }
        }
    }

    /// Says whether the table has a snapshot of all its rows. If so, no signal can stop it any more.
    pub fn require_full_snapshot(&mut self, name: &TableName) -> bool {
        let full = self.snapshot_of(name).filter(|snapshot| snapshot.filter.is_none());
        let is_required = full.map(|snapshot| snapshot.required);
        if is_required == Some(false) {
            self.edit_snapshot(name, |snapshot| snapshot.required = true);
        }
        is_required.is_some()
    }
}
