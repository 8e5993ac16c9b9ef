//! Brings the tables' states up to date with the catalogue and the settings, at each start.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_records::topic::TopicVersion;

use super::earlier_release;
use super::table_states::TableStates;
use crate::state::{Evidence, RECAPTURED_FLAG, SnapshotState};

/// Stands for the form of the keys on a topic that has keys of several forms. No key has this form.
pub const MIXED_KEYS: &str = "mixed";

impl TableStates {
    /// `present` are the captured tables that the server has now. The stream may yet see one of
    /// them created, which takes back what is decided for that table here.
    pub fn reconcile(&mut self, present: &BTreeSet<TableName>) {
        for name in self.names() {
            if present.contains(&name) {
                self.drop_own_exclusion(&name);
            }
            self.follow_settings(&name);
            self.migrate_flag(&name, present.contains(&name));
        }
        for name in present {
            self.add_from_catalogue(name);
            self.revive(name);
        }
    }

    /// The catalogue at the start has a captured table, which may have no state yet.
    pub fn add_from_catalogue(&mut self, name: &TableName) {
        if self.get(name).is_none() {
            self.add_existing(name);
            self.edit(name).only_in_catalogue = !self.is_first_start;
        }
    }

    /// Like [`add_from_catalogue`](Self::add_from_catalogue), for a catalogue that was read later.
    pub fn discover(&mut self, name: &TableName) {
        self.is_first_start = false;
        self.add_from_catalogue(name);
    }

    /// Earlier releases said some things only by the text of a flag, and flagged outboxes too.
    fn migrate_flag(&mut self, name: &TableName, is_present: bool) {
        let Some(phase) = self.get(name).map(|state| &state.phase) else { return };
        let Some(flag) = phase.flag() else { return };
        if earlier_release::marks_mixed_keys(flag) {
            self.edit(name).key_form = Some(MIXED_KEYS.into());
        } else if flag.obstacle.is_none() && !self.rules.format.publishes_rows(name) {
            self.edit(name).phase.clear_flag();
        } else if earlier_release::marks_dropped_table(flag) && phase.awaits_resync() && !is_present
        {
            self.mark_dropped(name);
        }
    }

    /// The filters may now capture the table or leave it out, and it may have another topic.
    pub(super) fn follow_settings(&mut self, name: &TableName) {
        let Some(state) = self.get(name) else { return };
        let has_moved = state.topic.is_some()
            && state.topic.as_deref() != self.rules.route(name, Some(state)).topic();
        let (is_captured, was_captured) = (self.captures(name), !state.phase.is_uncaptured());
        match (is_captured, was_captured) {
            (true, _) if has_moved => {
                self.edit(name).topic_version = TopicVersion::default();
                self.forget(name);
                self.flag_new_rows(name, "its topic's name has changed", Evidence::ChangesMissed);
            }
            (true, false) if !state.published => {
                self.edit(name).phase.capture();
                self.add_existing(name);
            }
            (true, false) => {
                self.edit(name).phase.capture();
                self.recover(name, RECAPTURED_FLAG);
            }
            (false, true) if state.published => {
                self.edit(name).phase.uncapture();
                self.invalidate(name);
            }
            (false, true) => self.forget(name),
            (true, true) | (false, false) => {}
        }
    }

    /// For `snapshot.mode=always`.
    pub fn snapshot_again(&mut self, present: &BTreeSet<TableName>) {
        for name in present {
            if self.snapshot_of(name).is_none() && self.snapshots_unasked(name) {
                let is_repeat = self.get(name).is_some_and(|state| state.wants_every_row());
                self.set_snapshot(name, Some(SnapshotState { is_repeat, ..Default::default() }));
            }
        }
    }
}
