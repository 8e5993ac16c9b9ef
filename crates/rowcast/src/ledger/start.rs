//! Brings the ledger up to date with the catalogue and the filters, at each start.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_sink::{CopyState, TableState};

use super::Ledger;

impl Ledger {
    /// `present` are the captured tables that the server has now. The stream may yet see one of
    /// them created, which takes back what is decided for it here.
    pub fn reconcile(&mut self, present: &BTreeSet<TableName>) {
        for name in self.names() {
            self.follow_settings(&name);
            self.follow_column_filters(&name);
        }
        for name in present {
            match self.get(name) {
                None => self.meet(name),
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

    fn follow_settings(&mut self, name: &TableName) {
        let Some(state) = self.get(name) else { return };
        let has_moved = state.topic.is_some()
            && state.topic.as_deref() != self.rules.format.route(name).topic();
        match (self.rules.captures(name), state.uncaptured) {
            (true, _) if has_moved => {
                *self.edit(name) = TableState::default();
                self.flag_gain(name, "its topic's name has changed");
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
        self.tables.keys().filter(|name| self.rules.captures(name)).cloned().collect()
    }

    /// Transactions were never seen, so any table may have changed.
    pub fn mend_all(&mut self, reason: &str) {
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
