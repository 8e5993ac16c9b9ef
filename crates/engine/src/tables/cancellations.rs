//! Ends a table's snapshot or resync because a person has cancelled it.
//!
//! Invariant: a cancellation never hides that a topic may be wrong. Work that was owed leaves a flag,
//! and a snapshot without which the topic would be wrong goes on.
//! See `a_cancelled_repair_leaves_a_flag_until_it_is_asked_for_again`.

use rowcast_casting::TableName;

use super::table_states::TableStates;
use crate::state::{Evidence, ResyncCause};

const CANCELLED: &str = "its resync was cancelled. Fix: run `rowcast resync`";

impl TableStates {
    /// `now_millis` is the time since 1970.
    pub fn cancel(&mut self, name: &TableName, now_millis: u64) {
        let Some(read) = self.snapshot_of(name).cloned() else { return };
        if read.required {
            self.edit_snapshot(name, |snapshot| snapshot.next_filter = None);
            return tracing::warn!(
                "the snapshot of {name} cannot be cancelled, since its topic would be wrong without it"
            );
        }
        tracing::info!("the snapshot or resync of {name} is cancelled");
        self.set_snapshot(name, None);
        let state = self.edit(name);
        state.snapshot_failed = true;
        // Otherwise an audit would be due again at once.
        state.repair.read_millis = Some(now_millis);
        if read.is_initial() && !read.is_repeat {
            // As under `snapshot.mode=no_data`, no automatic repair may now publish the other rows.
            (state.has_unread_rows, state.repair.declines_rows) = (true, true);
        }
        // A request may have been the fix of a halt, or have replaced a first snapshot. So only an audit
        // that has found nothing can end with no doubt.
        let cause = read.cause.max(read.next_resync);
        if (cause > Some(ResyncCause::Audit) || !read.repaired.is_empty())
            && state.phase.flag().is_none()
        {
            state.phase.raise_flag("a resync was left unfinished", Evidence::ChangesMissed);
        }
        if read.of_dropped_table {
            self.mark_dropped(name);
        } else if cause.is_some() {
            state.phase.edit_flag(|flag| flag.is_served = false);
            self.block_flag(name, CANCELLED);
        }
    }
}
