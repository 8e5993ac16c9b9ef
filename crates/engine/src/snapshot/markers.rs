//! What `source.snapshot` says of each row of a snapshot. Debezium's readers look for the very last row.

use std::time::Duration;

use rowcast_casting::TableName;
use rowcast_records::encode::SnapshotMarker;

use crate::io::Connection;
use crate::request::MysqlRequest;
use crate::state::{Phase, SnapshotState};
use crate::tables::TableStates;

/// The stream waits while the other tables are asked for a row, and one of them may be locked.
const TIME_LIMIT: Duration = Duration::from_millis(50);
/// With more tables to come than this, the one that was found to have rows is not asked again.
const FEW_TABLES: usize = 16;

/// Chooses the markers of all of a session's snapshots.
pub(super) struct MarkerChoice<'a> {
    metadata_connection: &'a Connection,
    is_debezium: bool,
    /// Whether a row has been marked as the first of all, and none since as the last of all.
    has_marked_first: bool,
    /// A table near the end of the queue that has rows.
    late_table: Option<TableName>,
}

/// The markers for the rows of one read.
pub(super) struct Markers {
    pub first: SnapshotMarker,
    pub usual: SnapshotMarker,
    last: Option<SnapshotMarker>,
}

impl<'a> MarkerChoice<'a> {
    pub fn new(metadata_connection: &'a Connection, is_debezium: bool) -> Self {
        Self { metadata_connection, is_debezium, has_marked_first: false, late_table: None }
    }

    pub async fn choose(
        &mut self,
        name: &TableName,
        ends_table: bool,
        tables: &TableStates,
    ) -> Markers {
        let snapshot = tables.get(name).and_then(|state| initial_snapshot(&state.phase));
        let usual =
            if snapshot.is_some() { SnapshotMarker::True } else { SnapshotMarker::Incremental };
        let Some(snapshot) = snapshot.filter(|_| self.is_debezium) else {
            return Markers { first: usual, usual, last: None };
        };
        let first = match (snapshot.rows, std::mem::replace(&mut self.has_marked_first, true)) {
            (0, false) => SnapshotMarker::First,
            (0, true) => SnapshotMarker::FirstInTable,
            _ => usual,
        };
        if !ends_table {
            return Markers { first, usual, last: None };
        }
        let is_last = !self.others_have_rows(name, tables).await;
        self.has_marked_first = !is_last;
        let last = if is_last { SnapshotMarker::Last } else { SnapshotMarker::LastInTable };
        Markers { first, usual, last: Some(last) }
    }

    /// Whether rows of another table's initial snapshot are still to come. A table that cannot be
    /// read now counts as having rows.
    async fn others_have_rows(&mut self, name: &TableName, tables: &TableStates) -> bool {
        let late = self.late_table.as_ref().filter(|late| *late != name);
        if late.and_then(|late| initial_snapshot(&tables.get(late)?.phase)).is_some() {
            return true;
        }
        let others = tables.iter().filter(|(other, _)| *other != name);
        let others =
            others.filter_map(|(other, state)| Some((other, initial_snapshot(&state.phase)?)));
        let others = Vec::from_iter(others);
        if others.is_empty() || others.iter().any(|(_, snapshot)| snapshot.deferred.is_some()) {
            return !others.is_empty();
        }
        let request = |reply| MysqlRequest::FirstWithRows {
            tables: others.iter().rev().map(|(other, _)| (*other).clone()).collect(),
            time_limit: TIME_LIMIT,
            reply,
        };
        let Ok(found) = self.metadata_connection.ask_or_reconnect(request).await else {
            return true;
        };
        self.late_table = found.clone().filter(|_| others.len() > FEW_TABLES);
        found.is_some()
    }
}

impl Markers {
    /// The marker that the read's last row gets in place of the one that it `had`, if another.
    pub fn last(&self, had: SnapshotMarker) -> Option<SnapshotMarker> {
        self.last.filter(|&last| last == SnapshotMarker::Last || had != SnapshotMarker::First)
    }
}

/// The phase's snapshot, if its rows are marked as those of an initial snapshot.
fn initial_snapshot(phase: &Phase) -> Option<&SnapshotState> {
    let snapshot = phase.snapshot().filter(|it| !phase.is_resyncing() && !it.is_automatic())?;
    (!snapshot.requested || snapshot.blocking).then_some(snapshot)
}
