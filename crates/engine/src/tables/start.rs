//! Brings the ledger up to date with the catalogue and the filters, at each start.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_sink::{CopyState, TableState};

use super::Ledger;

/// Stands for the form of the keys on a topic that has more than one. No key has this form.
pub const MIXED_KEYS: &str = "mixed";

impl Ledger {
    /// `present` are the captured tables that the server has now. The stream may yet see one of
    /// them created, which takes back what is decided for it here.
    pub fn reconcile(&mut self, present: &BTreeSet<TableName>) {
        for name in self.names() {
            if present.contains(&name) {
                self.drop_own_exclusion(&name);
            }
            self.follow_settings(&name);
            self.migrate_mixed_keys(&name);
        }
        for name in present {
            match self.get(name) {
                None => self.expect(name),
                Some(state) if state.uncaptured => {}
                Some(state)
                    if self.snapshots.resyncs_automatically && state.needs_resync.is_some() =>
                {
                    if !state.copy.as_ref().is_some_and(|copy| copy.resync) {
                        self.resync(name, false);
                    }
                }
                Some(_) => {}
            }
        }
    }

    /// The catalogue has a captured table that the ledger may not know.
    pub fn expect(&mut self, name: &TableName) {
        if self.get(name).is_none() {
            self.meet(name);
            self.edit(name).expected = !self.is_first_start;
        }
    }

    /// The same, later than the start.
    pub fn discover(&mut self, name: &TableName) {
        self.is_first_start = false;
        self.expect(name);
    }

    /// Format version 1 accepted a new key by flagging the table, and left both keys on its topic.
    fn migrate_mixed_keys(&mut self, name: &TableName) {
        const REASON: &str =
            "its key has a new schema, and its rows are on the topic under the old";
        if self.get(name).is_some_and(|state| state.needs_resync.as_deref() == Some(REASON)) {
            self.edit(name).key_form = Some(MIXED_KEYS.into());
        }
    }

    pub(super) fn follow_settings(&mut self, name: &TableName) {
        let Some(state) = self.get(name) else { return };
        let has_moved = state.topic.is_some()
            && state.topic.as_deref() != self.rules.format.route(name).topic();
        match (self.captures(name), state.uncaptured) {
            (true, _) if has_moved => {
                self.forget(name);
                self.flag_gain(name, "its topic's name has changed");
            }
            (true, true) if !state.published => {
                self.edit(name).uncaptured = false;
                self.meet(name);
            }
            (true, true) => {
                self.edit(name).uncaptured = false;
                self.mend(name, "the filters left it out for a time");
            }
            (false, false) if state.published => {
                self.set_copy(name, None);
                self.edit(name).uncaptured = true;
            }
            (false, false) => self.forget(name),
            (true, false) | (false, true) => {}
        }
    }

    pub fn names(&self) -> Vec<TableName> {
        self.tables.keys().cloned().collect()
    }

    pub fn captured(&self) -> Vec<TableName> {
        self.tables.keys().filter(|name| self.captures(name)).cloned().collect()
    }

    /// Transactions were never seen, so any table may have changed.
    pub fn mend_all(&mut self, reason: &str) {
        self.has_gap = true;
        self.captured().iter().for_each(|name| self.mend(name, reason));
    }

    pub fn flag_where(&mut self, reason: &str, may_differ: impl Fn(&TableState) -> bool) {
        for name in self.names() {
            if self.get(&name).is_some_and(&may_differ) {
                self.flag(&name, reason);
            }
        }
    }

    pub fn copy_again(&mut self, present: &BTreeSet<TableName>) {
        for name in present {
            if self.copy_of(name).is_none() && self.copies_unasked(name) {
                self.set_copy(name, Some(CopyState::default()));
            }
        }
    }
}
