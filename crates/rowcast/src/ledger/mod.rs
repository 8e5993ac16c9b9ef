//! What is known of each table: whether its topic can be trusted, and what copy it is owed.
//!
//! It decides, and does no I/O. A change here is stored with the transaction that caused it, so a
//! replay finds the ledger as it was and decides the same again.

mod columns;
mod effects;
mod requests;
mod start;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rowcast_casting::TableName;
use rowcast_sink::{CopyState, TableState};

pub use self::columns::Carried;
pub use self::effects::{may_change_rows, may_reach};
use crate::config::{Config, Rules, Snapshots};

pub struct Ledger {
    rules: Arc<Rules>,
    snapshots: Snapshots,
    tables: BTreeMap<TableName, TableState>,
    unsaved: BTreeSet<TableName>,
    /// Tables whose copy has begun, ended or changed, so that any rows read for it are void.
    disturbed: BTreeSet<TableName>,
}

impl Ledger {
    pub fn new(config: &Config, tables: BTreeMap<TableName, TableState>) -> Self {
        let copying = tables.iter().filter(|(_, state)| state.copy.is_some());
        Self {
            rules: config.rules.clone(),
            snapshots: config.snapshots.clone(),
            unsaved: BTreeSet::new(),
            disturbed: copying.map(|(name, _)| name.clone()).collect(),
            tables,
        }
    }

    pub fn get(&self, name: &TableName) -> Option<&TableState> {
        self.tables.get(name)
    }

    pub fn copy_of(&self, name: &TableName) -> Option<&CopyState> {
        self.get(name)?.copy.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&TableName, &TableState)> {
        self.tables.iter()
    }

    pub fn edit(&mut self, name: &TableName) -> &mut TableState {
        self.unsaved.insert(name.clone());
        self.tables.entry(name.clone()).or_default()
    }

    /// Gives `save` each state that has changed, or `None` for one that is gone.
    #[inline]
    pub fn save(&mut self, mut save: impl FnMut(&TableName, Option<&TableState>)) {
        while let Some(name) = self.unsaved.pop_first() {
            save(&name, self.tables.get(&name));
        }
    }

    pub fn take_disturbed(&mut self) -> BTreeSet<TableName> {
        std::mem::take(&mut self.disturbed)
    }

    pub fn is_disturbed(&self, name: &TableName) -> bool {
        self.disturbed.contains(name)
    }

    /// Old signals are of no use to anyone.
    fn copies_unasked(&self, name: &TableName) -> bool {
        self.snapshots.copies_unasked(name) && !self.rules.is_signal_table(name)
    }

    fn forget(&mut self, name: &TableName) {
        if self.tables.remove(name).is_some() {
            self.unsaved.insert(name.clone());
            self.disturbed.insert(name.clone());
        }
    }

    /// Replaces whatever copy the table was owed.
    fn set_copy(&mut self, name: &TableName, copy: Option<CopyState>) {
        self.edit(name).copy = copy;
        self.disturbed.insert(name.clone());
    }

    /// The table may hold rows that the stream will not bring.
    pub fn meet(&mut self, name: &TableName) {
        match self.copies_unasked(name) {
            true => self.set_copy(name, Some(CopyState::default())),
            false => self.edit(name).assumed = true,
        }
    }

    /// The table's rows changed, and no row events say how.
    pub fn flag(&mut self, name: &TableName, reason: &str) {
        let Some(state) = self.tables.get(name).filter(|state| !state.uncaptured) else { return };
        let is_copied_whole = state.copy.as_ref().is_some_and(|copy| copy.filter.is_none());
        self.disturbed.insert(name.clone());
        if !state.published && !state.assumed {
            // Its topic holds nothing that could be wrong. Only a copy's place could be.
            if let Some(copy) = &mut self.edit(name).copy {
                copy.cursor = None;
            }
            return;
        }
        self.mark(name, reason);
        if is_copied_whole || self.snapshots.resyncs_automatically {
            self.resync(name, false);
        }
    }

    pub fn mark(&mut self, name: &TableName, reason: &str) {
        tracing::warn!(
            "{name} needs_resync: {reason}. Its topic may differ from the table until `rowcast resync` mends it"
        );
        self.edit(name).needs_resync = Some(reason.into());
    }

    /// Rows may have come that the stream did not bring, whether or not others have gone.
    pub fn flag_gain(&mut self, name: &TableName, reason: &str) {
        let state = self.edit(name);
        if state.published || state.assumed {
            self.flag(name, reason);
        } else if self.copies_unasked(name) {
            self.set_copy(name, Some(CopyState::default()));
        } else {
            self.edit(name).assumed = true;
            self.flag(name, reason);
        }
    }

    /// The same, where the user has already asked for the table to be whole again.
    pub fn mend(&mut self, name: &TableName, reason: &str) {
        self.flag_gain(name, reason);
        if self.copies_unasked(name)
            && self.get(name).is_some_and(|state| state.needs_resync.is_some())
        {
            self.resync(name, false);
        }
    }

    /// The table's topic holds records that are not accounted for here.
    pub fn adopt(&mut self, name: &TableName) {
        self.edit(name).published = true;
        self.mend(name, "its topic already held records");
    }

    pub fn resync(&mut self, name: &TableName, requested: bool) {
        self.set_copy(name, Some(CopyState { resync: true, requested, ..CopyState::default() }));
    }

    /// `is_replaced` says that the topic's readers were told to forget all that came before.
    pub fn finish_copy(&mut self, name: &TableName, is_replaced: bool) {
        let state = self.edit(name);
        let Some(copy) = state.copy.take() else { return };
        state.assumed &= copy.filter.is_some();
        if copy.filter.is_none() && (copy.resync || is_replaced) {
            state.needs_resync = None;
        }
        let paused = copy.paused;
        let next = |filter| CopyState {
            requested: true,
            paused,
            filter: Some(filter),
            ..CopyState::default()
        };
        self.set_copy(name, copy.next_filter.map(next));
    }

    /// The copy cannot be made. `reason` says why, for a topic that is left incomplete.
    pub fn abandon_copy(&mut self, name: &TableName, reason: &str) {
        let is_partial = self.copy_of(name).is_some_and(|copy| copy.filter.is_some());
        if !self.get(name).is_some_and(|state| state.published) {
            return self.forget(name);
        }
        self.set_copy(name, None);
        self.edit(name).copy_failed = true;
        if !is_partial {
            self.mark(name, reason);
        }
    }
}
