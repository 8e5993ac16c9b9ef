//! Snapshots that a signal asks for, and what later signals can do to them.

use rowcast_casting::TableName;

use super::resyncs::either_filter;
use super::table_states::TableStates;
use crate::state::{ResyncCause, Signal, SnapshotState};

impl TableStates {
    /// A filtered request waits for the table's current snapshot or resync. Any other request begins
    /// at the first row, and a resync that is owed follows a snapshot that is owed.
    pub fn request_snapshot(&mut self, signal: Signal, blocking: bool) {
        let name = TableName::new(signal.database, signal.table);
        if !self.captures(&name) {
            return tracing::warn!("a signal names {name}, which is not captured");
        }
        if let Some(migration) = signal.migration {
            return self.request_migration(&name, migration);
        }
        self.edit(&name).snapshot_failed = false;
        let paused = self.iter().filter_map(|(_, it)| it.phase.snapshot()).any(|it| it.paused);
        let is_resyncing = self.is_resyncing(&name);
        // The flag or the clock brings an automatic resync back.
        let earlier =
            self.snapshot_of(&name).filter(|it| !(is_resyncing && it.is_automatic())).cloned();
        if let (Some(earlier), Some(filter)) = (&earlier, &signal.filter) {
            let next = earlier.next_filter.iter().chain([filter]).cloned().reduce(either_filter);
            return self.edit_snapshot(&name, |snapshot| snapshot.next_filter = next);
        }
        let required = earlier.as_ref().is_some_and(|it| it.required || !it.requested);
        // A keyless table's changes are left out while its snapshot is due, so that must be made.
        let is_first = |it: &SnapshotState| it.is_initial() && !self.is_published(&name);
        let owes_every_row = earlier.as_ref().is_some_and(|it| {
            let is_owed = it.requested && it.cause.is_none() || it.required || is_first(it);
            is_owed && it.filter.is_none() && !is_resyncing
        });
        let earlier = earlier.unwrap_or_default();
        if signal.resync && !owes_every_row {
            let resync = SnapshotState {
                next_filter: earlier
                    .filter
                    .into_iter()
                    .chain(earlier.next_filter)
                    .reduce(either_filter),
                of_dropped_table: signal.is_dropped,
                paused,
                ..SnapshotState::for_resync(ResyncCause::Request)
            };
            return self.set_resync(&name, resync);
        }
        let next_resync = match signal.resync {
            true => Some(ResyncCause::Request),
            false => earlier.next_resync.max(earlier.cause),
        };
        let snapshot = SnapshotState {
            requested: true,
            filter: signal.filter,
            required,
            next_resync,
            paused,
            blocking,
            ..SnapshotState::default()
        };
        self.set_snapshot(&name, Some(snapshot));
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
        let full =
            self.snapshot_of(name).filter(|it| it.filter.is_none() && !self.is_resyncing(name));
        let is_required = full.map(|snapshot| snapshot.required);
        if is_required == Some(false) {
            self.edit_snapshot(name, |snapshot| snapshot.required = true);
        }
        is_required.is_some()
    }
}
