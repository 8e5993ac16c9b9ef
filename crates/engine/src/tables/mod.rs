//! What is known of each table: whether its topic can be trusted, and what copy it is owed.
//!
//! It decides, and does no I/O. A change here is stored with the transaction that caused it, so a
//! replay finds the ledger as it was and decides the same again.

mod columns;
mod effects;
mod hiding;
mod requests;
mod start;
mod statement_format;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rowcast_casting::TableName;
use rowcast_sink::{CopyState, TableState};

pub use self::columns::Carried;
pub use self::effects::{is_alike, may_change_rows, may_reach};
pub use self::start::MIXED_KEYS;
use crate::config::{Config, Rules, Snapshots};

pub struct Ledger {
    rules: Arc<Rules>,
    snapshots: Snapshots,
    tables: BTreeMap<TableName, TableState>,
    unsaved: BTreeSet<TableName>,
    /// Tables whose copy has begun, ended or changed, so that any rows read for it are void.
    disturbed: BTreeSet<TableName>,
    /// Whether the stream starts at the catalogue's time.
    pub is_first_start: bool,
    /// Whether the stream has left transactions out, and goes on from the server's present.
    has_gap: bool,
    /// The databases in which the account saw every table at the start. `None` is all of them.
    pub visible_databases: Option<BTreeSet<String>>,
}

impl Ledger {
    pub fn new(config: &Config, tables: BTreeMap<TableName, TableState>) -> Self {
        let copying = tables.iter().filter(|(_, state)| state.copy.is_some());
        Self {
            rules: config.rules.clone(),
            snapshots: config.snapshots.clone(),
            unsaved: BTreeSet::new(),
            is_first_start: false,
            has_gap: false,
            visible_databases: None,
            disturbed: copying.map(|(name, _)| name.clone()).collect(),
            tables,
        }
    }

    pub fn get(&self, name: &TableName) -> Option<&TableState> {
        self.tables.get(name)
    }

    /// By the settings, and by what the table was called before.
    pub fn captures(&self, name: &TableName) -> bool {
        self.rules.captures(name) && !self.rules.withholds(name, self.get(name))
    }

    /// Whether the catalogue at the start showed every table of the database.
    fn has_seen_all_of(&self, database: &str) -> bool {
        self.visible_databases.as_ref().is_none_or(|all| all.contains(database))
    }

    pub fn has_captured_in(&self, database: &str) -> bool {
        self.iter().any(|(name, state)| !state.uncaptured && is_alike(&name.database, database))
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
        self.snapshots.copies_unasked(name)
            && !self.rules.is_signal_table(name)
            && self.captures(name)
    }

    /// All is forgotten but what is hidden, which a new table of that name inherits.
    fn forget(&mut self, name: &TableName) {
        let Some(state) = self.tables.remove(name) else { return };
        self.unsaved.insert(name.clone());
        self.disturbed.insert(name.clone());
        if !state.hidden.is_empty() {
            self.edit(name).hidden = state.hidden;
            self.edit(name).uncaptured = !self.captures(name);
        }
    }

    /// For a table that may not be captured.
    fn edit_any(&mut self, name: &TableName) -> &mut TableState {
        let is_new_and_uncaptured = self.get(name).is_none() && !self.rules.captures(name);
        let state = self.edit(name);
        state.uncaptured |= is_new_and_uncaptured;
        state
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
        if !self.captures(name) {
            return;
        }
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
        if !self.captures(name) {
            return;
        }
        self.edit(name).published = true;
        self.mend(name, "its topic already held records");
    }

    pub fn resync(&mut self, name: &TableName, requested: bool) {
        self.set_copy(name, Some(CopyState { resync: true, requested, ..CopyState::default() }));
    }

    /// The topic's old keys are deleted, so every row must be published again.
    pub fn republish(&mut self, name: &TableName) {
        let copy = CopyState { resync: true, deletes: true, ..CopyState::default() };
        self.set_copy(name, Some(copy));
        let state = self.edit(name);
        state.published = true;
        state.needs_resync = Some("its rows are being published again, under a new key".into());
    }

    /// `is_replaced` says that the topic's readers were told to forget all that came before.
    pub fn finish_copy(&mut self, name: &TableName, is_replaced: bool) {
        let state = self.edit(name);
        let Some(copy) = state.copy.take() else { return };
        state.assumed &= copy.filter.is_some();
        state.expected = false;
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

    /// The name is a view's, which has no rows of its own.
    pub fn forget_view(&mut self, name: &TableName) {
        match self.get(name).is_some_and(|state| state.published) {
            true => self.set_copy(name, None),
            false => self.forget(name),
        }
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
