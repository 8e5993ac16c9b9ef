//! Holds the tables' states, and tracks which of them have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rowcast_casting::TableName;
use rowcast_records::schema::{Mask, SchemaVersion};

use super::earlier_release;
use crate::definitions::DefinitionStore;
use crate::names::is_alike;
use crate::settings::{EngineSettings, Rules, SnapshotSettings};
use crate::state::{Evidence, Phase, RECAPTURED_FLAG, SnapshotState, TableState};

pub struct TableStates {
    pub(super) rules: Arc<Rules>,
    pub(super) snapshots: SnapshotSettings,
    tables: BTreeMap<TableName, TableState>,
    unsaved: BTreeSet<TableName>,
    /// The tables whose states have been saved since the last report.
    unreported: BTreeSet<TableName>,
    /// They are stored together with the states.
    pub definitions: DefinitionStore,
    invalidated: BTreeMap<TableName, Invalidated>,
    /// The tables whose changes the stream leaves out.
    pub(super) held: BTreeSet<TableName>,
    pub(super) new_migrations: BTreeSet<TableName>,
    /// The table that this process has moved to a new topic last, to get past a halt.
    pub last_moved: Option<TableName>,
    /// Whether the stream starts at the time that the catalogue shows.
    pub(super) is_first_start: bool,
    /// Whether the stream has left transactions out, and goes on from the server's present.
    pub(super) has_gap: bool,
    /// The databases in which the account saw every table at the start. `None` is all of them.
    visible_databases: Option<BTreeSet<String>>,
    /// The fingerprints that have been computed, since a salt's is slow on purpose.
    pub(super) mask_fingerprints: Vec<(Mask, String)>,
}

/// What is of no more use, of the work that has been done for a table's snapshot or resync.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Invalidated {
    /// The rows that are being read, because DDL or a flag has come since they were asked for.
    Reads,
    /// All of it, because the snapshot or the resync has begun, ended or been replaced.
    Snapshot,
}

impl TableStates {
    pub fn new(
        settings: &EngineSettings,
        tables: BTreeMap<TableName, TableState>,
        is_first_start: bool,
    ) -> Self {
        let has_work = |phase: &Phase| phase.snapshot().is_some() || phase.awaits_resync();
        let with_work = tables.iter().filter(|(_, state)| has_work(&state.phase));
        let mut states = Self {
            rules: settings.rules.clone(),
            snapshots: settings.snapshots.clone(),
            unsaved: BTreeSet::new(),
            unreported: BTreeSet::new(),
            definitions: DefinitionStore::default(),
            held: BTreeSet::new(),
            new_migrations: tables
                .iter()
                .filter(|it| it.1.migration.is_some())
                .map(|it| it.0.clone())
                .collect(),
            last_moved: None,
            is_first_start,
            has_gap: false,
            visible_databases: None,
            mask_fingerprints: Vec::new(),
            invalidated: with_work.map(|(name, _)| (name.clone(), Invalidated::Snapshot)).collect(),
            tables,
        };
        earlier_release::fill_in_repairs(settings, &mut states.tables);
        states
    }

    pub fn get(&self, name: &TableName) -> Option<&TableState> {
        self.tables.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&TableName, &TableState)> {
        self.tables.iter()
    }

    pub(crate) fn len(&self) -> usize {
        self.tables.len()
    }

    pub fn names(&self) -> Vec<TableName> {
        self.tables.keys().cloned().collect()
    }

    pub fn captured(&self) -> Vec<TableName> {
        self.tables.keys().filter(|name| self.captures(name)).cloned().collect()
    }

    /// Whether the settings capture the table, and it has inherited no exclusion from a former name.
    pub fn captures(&self, name: &TableName) -> bool {
        self.rules.captures(name) && !self.rules.withholds(name, self.get(name))
    }

    pub fn has_captured_in(&self, database: &str) -> bool {
        self.iter()
            .any(|(name, it)| !it.phase.is_uncaptured() && is_alike(&name.database, database))
    }

    pub fn is_published(&self, name: &TableName) -> bool {
        self.get(name).is_some_and(|state| state.published)
    }

    pub fn snapshot_of(&self, name: &TableName) -> Option<&SnapshotState> {
        self.get(name)?.phase.snapshot()
    }

    pub fn has_gap(&self) -> bool {
        self.has_gap
    }

    pub fn has_snapshots(&self) -> bool {
        self.tables.values().any(|state| state.phase.snapshot().is_some())
    }

    /// The table's state, which is made if it has none, and which will be stored again.
    pub fn edit(&mut self, name: &TableName) -> &mut TableState {
        self.unsaved.insert(name.clone());
        self.tables.entry(name.clone()).or_default()
    }

    /// Like [`edit`](Self::edit), for a table that the settings may not capture.
    pub(super) fn edit_any(&mut self, name: &TableName) -> &mut TableState {
        let is_new_and_uncaptured = self.get(name).is_none() && !self.rules.captures(name);
        let state = self.edit(name);
        if is_new_and_uncaptured {
            state.phase.uncapture();
        }
        state
    }

    /// Records the progress of the table's snapshot, if it has one. Rows that were read stay valid.
    pub fn edit_snapshot(&mut self, name: &TableName, edit: impl FnOnce(&mut SnapshotState)) {
        self.edit(name).phase.snapshot_mut().map(edit);
    }

    /// Replaces whatever snapshot the table had.
    pub(super) fn set_snapshot(&mut self, name: &TableName, snapshot: Option<SnapshotState>) {
        let TableState { phase, published, .. } = self.edit(name);
        // A snapshot ends the uncaptured phase, which alone showed that the topic has missed changes.
        if snapshot.is_some() && *published && phase.is_uncaptured() && phase.flag().is_none() {
            phase.raise_flag(RECAPTURED_FLAG, Evidence::ChangesMissed);
        }
        match snapshot {
            Some(snapshot) => phase.start_snapshot(snapshot),
            None => drop(phase.end_snapshot()),
        }
        self.invalidate(name);
    }

    /// Forgets all but what is hidden and which topic is the newest, which a new table of that name inherits.
    pub(super) fn forget(&mut self, name: &TableName) {
        let Some(state) = self.tables.remove(name) else { return };
        self.unsaved.insert(name.clone());
        self.invalidate(name);
        if !state.hidden.is_empty() || !state.topic_version.is_first() {
            let kept = self.edit(name);
            (kept.hidden, kept.topic_version) = (state.hidden, state.topic_version);
            if !self.captures(name) {
                self.edit(name).phase.uncapture();
            }
        }
    }

    /// Gives `save` each state that has changed, or `None` for one that is gone.
    #[inline]
    pub fn save<E>(
        &mut self,
        mut save: impl FnMut(&TableName, Option<&TableState>) -> Result<(), E>,
    ) -> Result<(), E> {
        while let Some(name) = self.unsaved.pop_first() {
            save(&name, self.tables.get(&name))?;
            self.unreported.insert(name);
        }
        Ok(())
    }

    pub fn take_unreported(&mut self) -> BTreeSet<TableName> {
        std::mem::take(&mut self.unreported)
    }

    /// A schema that was recalled by its id comes with no version, and keeps the one that is known.
    pub fn learn_schema(&mut self, name: &TableName, schema: Option<SchemaVersion>) {
        let known = self.get(name).and_then(|state| state.value_schema);
        if schema != known && schema != known.map(|it| SchemaVersion { version: None, ..it }) {
            self.edit(name).value_schema = schema;
        }
    }

    pub(super) fn invalidate(&mut self, name: &TableName) {
        self.invalidated.insert(name.clone(), Invalidated::Snapshot);
    }

    pub(super) fn invalidate_reads(&mut self, name: &TableName) {
        self.invalidated.entry(name.clone()).or_insert(Invalidated::Reads);
    }

    /// Whether rows that were read for the table's snapshot must be thrown away.
    pub fn is_invalidated(&self, name: &TableName) -> bool {
        self.invalidated.contains_key(name)
    }

    pub fn take_invalidated(&mut self) -> BTreeMap<TableName, Invalidated> {
        std::mem::take(&mut self.invalidated)
    }

    /// For an account that cannot read everything, and that sees all tables only in these databases.
    pub fn limit_visibility(&mut self, databases: BTreeSet<String>) {
        self.visible_databases = Some(databases);
    }

    pub fn has_limited_visibility(&self) -> bool {
        self.visible_databases.is_some()
    }

    /// Whether the catalogue at the start showed every table of the database.
    pub(super) fn has_seen_all_of(&self, database: &str) -> bool {
        self.visible_databases.as_ref().is_none_or(|all| all.contains(database))
    }

    /// Whether the settings leave out some of the rows that the table already has.
    pub(super) fn declines_rows(&self, name: &TableName) -> bool {
        self.snapshots.declines_rows(name) || self.rules.is_signal_table(name)
    }

    /// The signal table is never snapshotted unasked, since old signals are of no use to anyone.
    pub(super) fn snapshots_unasked(&self, name: &TableName) -> bool {
        self.snapshots.snapshots_unasked(name)
            && !self.rules.is_signal_table(name)
            && self.captures(name)
    }
}
