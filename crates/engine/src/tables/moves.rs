//! Moves a table to a new topic, and keeps the tables whose changes the stream leaves out.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_records::topic::TopicVersion;

use super::table_states::TableStates;
use crate::state::{Evidence, Migration, SnapshotState, TableState};

impl TableStates {
    /// A request that names a topic which the table already has is a repeat, and does nothing.
    pub(super) fn request_migration(&mut self, name: &TableName, migration: Migration) {
        if self.get(name).is_none() {
            self.add_existing(name);
        }
        if self.get(name).is_some_and(|state| state.topic_version < migration.version) {
            self.edit(name).migration = Some(migration);
            self.new_migrations.insert(name.clone());
        }
    }

    /// The tables for which a migration has been requested since the last call.
    #[inline]
    pub fn take_new_migrations(&mut self) -> BTreeSet<TableName> {
        std::mem::take(&mut self.new_migrations)
    }

    /// The new topic starts from the columns' own types. Only what is hidden carries over.
    pub fn move_to_topic(&mut self, name: &TableName, topic_version: TopicVersion) {
        let old = self.get(name).cloned().unwrap_or_default();
        if old.topic_version >= topic_version {
            return;
        }
        let is_requested =
            old.phase.snapshot().is_some_and(|it| it.requested && it.filter.is_none());
        let had_every_row = old.wants_every_row();
        let TableState { hidden, triggers, .. } = old;
        *self.edit(name) = TableState { topic_version, hidden, triggers, ..TableState::default() };
        self.invalidate(name);
        if self.declines_rows(name)
            && (had_every_row || is_requested)
            && !self.rules.is_signal_table(name)
        {
            let snapshot =
                SnapshotState { requested: true, required: true, ..SnapshotState::default() };
            self.set_snapshot(name, Some(snapshot));
        } else {
            self.add_existing(name);
        }
        let route = self.rules.route(name, self.get(name));
        tracing::warn!("{name} moves to the topic {}", route.topic().unwrap_or_default());
    }

    /// Takes a table's state from another `state.prefix` if it had moved, since only that state
    /// describes its present topic.
    pub fn keep_if_moved(&mut self, name: &TableName, earlier: &TableState) {
        if !earlier.topic_version.is_first() && self.captures(name) {
            self.edit(name).clone_from(earlier);
        }
    }

    /// Sets the tables whose changes the stream leaves out, for the whole session.
    ///
    /// The stream goes on to judge DDL on them, while their earlier rows are yet to be published. So
    /// they count as published from here on, and the DDL flags them as it would any other table.
    pub fn hold(
        &mut self,
        names: BTreeSet<TableName>,
        mut is_known_topic: impl FnMut(&str) -> bool,
    ) {
        for name in Vec::from_iter(names.iter().filter(|name| !self.is_published(name))) {
            // A topic that was never opened may have records from before, which only an unpublished
            // table adopts.
            let is_empty =
                self.rules.route(name, self.get(name)).topic().is_none_or(&mut is_known_topic);
            self.edit(name).published = true;
            match is_empty {
                true => self.note_record_form(name),
                false => {
                    self.flag(name, "it was held before its topic was opened", Evidence::Doubt)
                }
            }
        }
        self.held = names;
    }

    pub fn is_held(&self, name: &TableName) -> bool {
        self.held.contains(name)
    }

    /// Whether the stream publishes the table's changes.
    pub fn streams(&self, name: &TableName) -> bool {
        self.captures(name) && !self.is_held(name)
    }
}
