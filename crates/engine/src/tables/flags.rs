//! When a table is flagged, and when it counts as dropped.

use rowcast_casting::TableName;

use super::table_states::TableStates;
use crate::state::{Evidence, ResyncCause, SnapshotState, TableState};

const OUTBOX_OBSTACLE: &str = "it is an outbox, whose events are never published again unasked. \
    Fix: run `rowcast snapshot` with a --where that picks the events to send, or with `--where FALSE`";

impl TableStates {
    /// The table may hold rows that the stream will not bring.
    pub fn add_existing(&mut self, name: &TableName) {
        self.edit(name).repair.declines_rows = self.declines_rows(name);
        match self.snapshots_unasked(name) {
            true => self.set_snapshot(name, Some(SnapshotState::default())),
            false => self.edit(name).has_unread_rows = true,
        }
    }

    /// The table's rows may have changed, and no row events say how. A snapshot or a resync that is
    /// under way goes on, and one more resync follows it.
    pub fn flag(&mut self, name: &TableName, reason: &str, evidence: Evidence) {
        let Some(state) = self.get(name).filter(|state| !state.phase.is_uncaptured()) else {
            return;
        };
        let may_be_wrong = state.published || state.has_unread_rows;
        self.invalidate_reads(name);
        if evidence >= Evidence::RowsChanged {
            self.outdate_index_scan(name);
        }
        if !may_be_wrong {
            // The topic holds nothing that could be wrong, but a snapshot's cursor could be.
            return self.edit_snapshot(name, |snapshot| snapshot.cursor = None);
        }
        // An outbox's topics hold events, which stay true whatever becomes of the table.
        if !self.rules.format.publishes_rows(name) {
            if evidence == Evidence::ChangesMissed {
                self.edit(name).phase.raise_flag(reason, evidence);
                self.block_flag(name, OUTBOX_OBSTACLE);
            }
            return;
        }
        // The changes that were missed may have held a `TRUNCATE`.
        if evidence == Evidence::ChangesMissed {
            self.keep_rows_if_archive(name);
        }
        let resyncs_automatically = self.snapshots.resyncs_automatically;
        let phase = &mut self.edit(name).phase;
        phase.raise_flag(reason, evidence);
        match (phase.is_dropped(), resyncs_automatically) {
            (true, _) => {}
            (false, true) => tracing::info!("{name} needs_resync: {reason}. A resync will follow"),
            (false, false) => tracing::warn!(
                "{name} needs_resync: {reason}. Its topic may differ from the table until `rowcast resync` repairs it"
            ),
        }
    }

    /// The table's records may show values that are now hidden, so they must be replaced.
    pub fn flag_hidden_values(&mut self, name: &TableName, reason: &str) {
        if self.is_published(name) {
            self.edit(name).repair.shows_hidden_values = true;
            self.flag(name, reason, Evidence::Doubt);
        }
    }

    /// No resync can clear the table's flag, so none is started for it. `obstacle` names the fix.
    pub fn block_flag(&mut self, name: &TableName, obstacle: &str) {
        let phase = &mut self.edit(name).phase;
        phase.edit_flag(|flag| flag.obstacle = Some(obstacle.into()));
        if let Some(flag) = phase.flag() {
            tracing::warn!(
                "{name} needs_resync: {}. The flag stays, because {obstacle}",
                flag.reason
            );
        }
    }

    pub fn flag_where(&mut self, reason: &str, may_differ: impl Fn(&TableState) -> bool) {
        for name in self.names() {
            if self.get(&name).is_some_and(&may_differ) {
                self.flag(&name, reason, Evidence::ChangesMissed);
            }
        }
    }

    /// `TRUNCATE` or partition DDL has removed rows.
    pub(super) fn flag_lost_rows(&mut self, name: &TableName, reason: &str) {
        // A resync would read the whole archive, and then leave it as it is.
        match self.keep_rows_if_archive(name) && self.snapshots.resyncs_automatically {
            true => self.invalidate_reads(name),
            false => self.flag(name, reason, Evidence::RowsRemoved),
        }
    }

    /// Says whether the table's topic is an archive that has rows.
    pub(super) fn keep_rows_if_archive(&mut self, name: &TableName) -> bool {
        let is_archive = self.is_published(name)
            && self.snapshots.is_archive(name)
            && self.rules.format.publishes_rows(name);
        if is_archive {
            self.outdate_index_scan(name);
        }
        if is_archive && !std::mem::replace(&mut self.edit(name).repair.keeps_rows, true) {
            tracing::info!(
                "the topic of {name} keeps the rows that the table has lost, since resync.keep.removed.rows lists it"
            );
            self.reconsider_replacement(name);
        }
        is_archive
    }

    fn outdate_index_scan(&mut self, name: &TableName) {
        if self.get(name).is_some_and(|state| state.repair.index_scan.is_some()) {
            self.edit(name).repair.index_scan = None;
        }
    }

    /// The table may have gained rows that the stream did not bring, and may have lost others.
    pub fn flag_new_rows(&mut self, name: &TableName, reason: &str, evidence: Evidence) {
        if !self.captures(name) {
            return;
        }
        let state = self.edit(name);
        state.repair.index_scan = None;
        state.phase.revive();
        if !state.published && !state.has_unread_rows {
            self.add_existing(name);
        }
        self.flag(name, reason, evidence);
    }

    /// A person has moved the position past changes to the table.
    pub fn flag_skipped(&mut self, name: &TableName, reason: &str) {
        self.flag_new_rows(name, reason, Evidence::ChangesMissed);
        if self.is_flagged(name) {
            self.edit(name).repair.has_skipped_rows = true;
        }
    }

    /// For missed changes where the user has already asked for the topic to be made whole again. So
    /// it starts a resync at once, whatever `resync.automatic` says.
    pub fn recover(&mut self, name: &TableName, reason: &str) {
        self.flag_new_rows(name, reason, Evidence::ChangesMissed);
        let flag = self.get(name).and_then(|state| state.phase.flag());
        if flag.is_some_and(|flag| flag.obstacle.is_none()) && self.snapshots_unasked(name) {
            self.add_resync(name, ResyncCause::Recovery);
        }
    }

    /// Some transactions were never seen, so any table may have changed.
    pub fn recover_all(&mut self, reason: &str) {
        self.has_gap = true;
        for name in self.captured() {
            self.recover_or_flag(&name, reason);
        }
    }

    /// Like [`recover`](Self::recover), but a dropped table stays dropped.
    pub fn recover_or_flag(&mut self, name: &TableName, reason: &str) {
        match self.is_dropped(name) {
            true => self.flag(name, reason, Evidence::ChangesMissed),
            false => self.recover(name, reason),
        }
    }

    /// The table's topic holds records that its state does not account for.
    pub fn adopt(&mut self, name: &TableName) {
        if self.captures(name) {
            self.edit(name).published = true;
            self.assume_nothing_was_hidden(name);
            self.recover(name, "its topic already held records");
        }
    }

    pub fn is_flagged(&self, name: &TableName) -> bool {
        self.get(name).is_some_and(|state| state.phase.flag().is_some())
    }

    pub fn is_dropped(&self, name: &TableName) -> bool {
        self.get(name).is_some_and(|state| state.phase.is_dropped())
    }

    /// The table is gone. Its topic is left as it is, until another table takes the name.
    pub(super) fn mark_dropped(&mut self, name: &TableName) {
        self.edit(name).phase.drop_table();
        self.invalidate(name);
    }

    /// A table of this name exists. If the name's earlier table was dropped, the topic has its rows.
    pub fn revive(&mut self, name: &TableName) {
        const REASON: &str = "a new table has the name of one that was dropped";
        match (self.is_dropped(name), self.has_gap) {
            (false, _) => {}
            (true, false) => self.flag_new_rows(name, REASON, Evidence::Doubt),
            (true, true) => self.recover(name, REASON),
        }
    }

    /// The name is a view's, and a view has no rows of its own.
    pub fn forget_view(&mut self, name: &TableName) {
        match self.is_published(name) {
            true => self.mark_dropped(name),
            false => self.forget(name),
        }
    }
}
