//! Sums up the states of a connector's tables, in a size that does not grow with their number.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rowcast_casting::TableName;
use serde::{Deserialize, Serialize};

use super::cascades::CascadeSummary;
use super::holds::HoldSummary;
use super::lists::{MAX_NAMES, add_name, count_and_list};
use crate::state::{
    Flag, Phase, RepairedRows, ResyncResult, SnapshotState, StoredState, TableState,
};

const NOT_AUTOMATIC: &str = "resync.automatic is false. Fix: run `rowcast resync`";
const PAUSED: &str = "a signal has paused the table's read. Fix: send the signal resume-snapshot";

/// What the captured tables are doing. Each count covers all of them, and each list only some.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TableSummary {
    /// The tables whose every row is being published, or is about to be. A resync does not count.
    pub snapshot_tables: usize,
    pub snapshot_rows: u64,
    pub snapshot_expected_rows: u64,
    pub flagged_tables: usize,
    pub flagged_names: Vec<String>,
    pub deferred_tables: usize,
    /// Why each deferred table's snapshot or resync is put off, by `db.table`.
    pub deferred_causes: BTreeMap<String, String>,
    /// The flagged tables whose resync is to start by itself.
    pub waiting_tables: usize,
    /// Why each of them is flagged, by `db.table`.
    pub waiting_reasons: BTreeMap<String, String>,
    /// The flagged tables whose flag stays until a person acts.
    pub blocked_tables: usize,
    pub blocked_flags: BTreeMap<String, BlockedFlag>,
    /// The tables that are being compared with their topics, or are about to be.
    pub resync_tables: usize,
    pub resync_rows: u64,
    pub resync_expected_rows: u64,
    /// The resyncs that have read the most rows come first.
    pub running_resyncs: Vec<RunningResync>,
    /// One result for each table. Those that repaired rows come first, and then the newest.
    pub last_resyncs: Vec<EndedResync>,
    /// The tables whose topics may keep rows on purpose that the table no longer has.
    pub kept_rows_tables: usize,
    pub kept_rows_names: Vec<String>,
    pub dropped_tables: usize,
    pub dropped_names: Vec<String>,
    pub cascades: CascadeSummary,
    #[serde(flatten)]
    pub held: HoldSummary,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BlockedFlag {
    /// Why the table is flagged.
    pub reason: String,
    /// Why the flag stays, with the fix.
    pub obstacle: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunningResync {
    pub table: String,
    /// A cause is text here, so that a status with a later release's cause can still be read.
    pub cause: String,
    /// Why the table is flagged, if it is.
    pub reason: Option<String>,
    pub rows: u64,
    pub expected_rows: u64,
    pub repaired: RepairedRows,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EndedResync {
    pub table: String,
    pub cause: String,
    /// In milliseconds since 1970.
    pub ended_millis: u64,
    pub rows: u64,
    pub repaired: RepairedRows,
}

impl TableSummary {
    pub fn of_stored(stored: &StoredState, resyncs_automatically: bool) -> Self {
        let held = HoldSummary::of(stored.holds.iter(), None);
        Self { held, ..Self::of(stored.tables.iter(), resyncs_automatically, |_| 0) }
    }

    /// `rows_left` estimates how many rows a table's snapshot or resync has yet to read.
    pub fn of<'a>(
        states: impl Iterator<Item = (&'a TableName, &'a TableState)>,
        resyncs_automatically: bool,
        rows_left: impl Fn(&TableName) -> u64,
    ) -> Self {
        let (mut summary, mut running, mut ended) = (Self::default(), Vec::new(), Vec::new());
        for (name, state) in states.filter(|(_, state)| !state.phase.is_uncaptured()) {
            if let Some(read) = state.phase.snapshot() {
                let expected_rows = read.rows + rows_left(name);
                summary.add_read(name, read, state.phase.is_resyncing(), expected_rows);
                if state.phase.is_resyncing() {
                    running.push((name, read, state.phase.flag(), expected_rows));
                }
            }
            if let Some(flag) = state.phase.flag() {
                summary.add_flag(name, flag, &state.phase, resyncs_automatically);
            }
            if state.phase.is_dropped() {
                add_name(&mut summary.dropped_tables, &mut summary.dropped_names, name);
            } else if state.repair.keeps_rows {
                add_name(&mut summary.kept_rows_tables, &mut summary.kept_rows_names, name);
            }
            if state.repair.has_unnamed_rows && !state.phase.is_dropped() {
                let CascadeSummary { unnamed_rows_tables, unnamed_rows_names, .. } =
                    &mut summary.cascades;
                add_name(unnamed_rows_tables, unnamed_rows_names, name);
            }
            ended.extend(state.repair.last_resync.as_ref().map(|result| (name, result)));
        }
        running.sort_by_key(|(_, resync, ..)| Reverse(resync.rows));
        ended.sort_by_key(|(_, result)| (result.repaired.is_empty(), Reverse(result.ended_millis)));
        let running = running.into_iter().take(MAX_NAMES);
        summary.running_resyncs = running
            .map(|(name, resync, flag, expected)| RunningResync::new(name, resync, flag, expected))
            .collect();
        let ended = ended.into_iter().take(MAX_NAMES);
        summary.last_resyncs = ended.map(|(name, result)| EndedResync::new(name, result)).collect();
        summary
    }

    fn add_read(&mut self, name: &TableName, read: &SnapshotState, is_resync: bool, expected: u64) {
        if is_resync {
            self.resync_tables += 1;
            self.resync_rows += read.rows;
            self.resync_expected_rows += expected;
        } else {
            self.snapshot_tables += 1;
            self.snapshot_rows += read.rows;
            self.snapshot_expected_rows += expected;
        }
        if let Some(cause) = &read.deferred
            && count_and_list(&mut self.deferred_tables)
        {
            self.deferred_causes.insert(name.to_string(), cause.clone());
        }
    }

    fn add_flag(&mut self, name: &TableName, flag: &Flag, phase: &Phase, is_automatic: bool) {
        add_name(&mut self.flagged_tables, &mut self.flagged_names, name);
        if let Some(obstacle) = obstacle(flag, phase.snapshot(), is_automatic) {
            if count_and_list(&mut self.blocked_tables) {
                let blocked =
                    BlockedFlag { reason: flag.reason.clone(), obstacle: obstacle.into() };
                self.blocked_flags.insert(name.to_string(), blocked);
            }
        } else if phase.snapshot().is_none_or(|read| read.cause.is_none())
            && count_and_list(&mut self.waiting_tables)
        {
            self.waiting_reasons.insert(name.to_string(), flag.reason.clone());
        }
    }
}

/// Why the flag stays until a person acts, if it does. `read` is the table's snapshot or resync.
pub(super) fn obstacle<'a>(
    flag: &'a Flag,
    read: Option<&SnapshotState>,
    resyncs_automatically: bool,
) -> Option<&'a str> {
    match read {
        Some(read) if read.paused => Some(PAUSED),
        // A request is the fix for every obstacle. An audit is none, and must not silence the alert.
        Some(read) if read.requested => None,
        Some(read) if read.cause.or(read.next_resync).is_some() => flag.obstacle.as_deref(),
        _ => flag.obstacle.as_deref().or((!resyncs_automatically).then_some(NOT_AUTOMATIC)),
    }
}

impl RunningResync {
    fn new(name: &TableName, resync: &SnapshotState, flag: Option<&Flag>, expected: u64) -> Self {
        Self {
            table: name.to_string(),
            cause: resync.cause.map(|cause| cause.name().into()).unwrap_or_default(),
            reason: flag.map(|flag| flag.reason.clone()),
            rows: resync.rows,
            expected_rows: expected,
            repaired: resync.repaired,
        }
    }
}

impl EndedResync {
    fn new(name: &TableName, result: &ResyncResult) -> Self {
        let ResyncResult { cause, ended_millis, rows, repaired } = *result;
        Self { table: name.to_string(), cause: cause.name().into(), ended_millis, rows, repaired }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::{Evidence, ResyncCause};

    fn summary(states: &[TableState], resyncs_automatically: bool) -> TableSummary {
        let names = Vec::from_iter((0..states.len()).map(|n| TableName::new("d", format!("t{n}"))));
        TableSummary::of(names.iter().zip(states), resyncs_automatically, |_| 5)
    }

    /// A flagged table, to which the things that `words` name have then happened.
    fn flagged(words: &str) -> TableState {
        let mut phase = Phase::Streaming;
        phase.raise_flag("TRUNCATE", Evidence::RowsRemoved);
        for word in words.split_whitespace() {
            match word {
                "obstacle" => phase.edit_flag(|flag| flag.obstacle = Some("it has no key".into())),
                "snapshot" => phase.start_snapshot(SnapshotState::default()),
                "resync" => phase.start_resync(SnapshotState::for_resync(ResyncCause::Flag)),
                "audit" => phase.start_resync(SnapshotState::for_resync(ResyncCause::Audit)),
                "request" => phase.start_resync(SnapshotState::for_resync(ResyncCause::Request)),
                "pause" => phase.snapshot_mut().unwrap().paused = true,
                "drop" => phase.drop_table(),
                "uncapture" => phase.uncapture(),
                _ => panic!("{word}"),
            }
        }
        TableState { phase, ..TableState::default() }
    }

    #[test]
    fn a_flag_is_blocked_only_while_it_needs_a_person() {
        for (is_automatic, happened, expected) in [
            (true, "", "flagged waiting"),
            (true, "snapshot", "flagged waiting snapshot"),
            (true, "resync", "flagged resync"),
            (true, "resync pause", "flagged blocked resync"),
            (true, "obstacle", "flagged blocked"),
            (true, "obstacle audit", "flagged blocked resync"),
            (true, "obstacle request", "flagged resync"),
            (true, "obstacle drop", "dropped"),
            (true, "obstacle uncapture", ""),
            (false, "", "flagged blocked"),
            (false, "snapshot", "flagged blocked snapshot"),
            (false, "audit", "flagged resync"),
            (false, "request", "flagged resync"),
        ] {
            let summary = summary(&[flagged(happened)], is_automatic);
            let counts = [
                ("flagged", summary.flagged_tables),
                ("waiting", summary.waiting_tables),
                ("blocked", summary.blocked_tables),
                ("snapshot", summary.snapshot_tables),
                ("resync", summary.resync_tables),
                ("dropped", summary.dropped_tables),
            ];
            let counted = counts.iter().filter(|(_, count)| *count == 1).map(|(word, _)| *word);
            assert_eq!(Vec::from_iter(counted).join(" "), expected, "{happened}");
        }
    }

    #[test]
    fn ten_thousand_tables_give_a_small_summary_that_names_the_busy_and_the_repaired() {
        let kinds = ["", "obstacle", "drop", "request"].into_iter().cycle();
        let mut states = Vec::from_iter(kinds.take(10_000).map(flagged));
        for (state, ended_millis) in states.iter_mut().zip(0..) {
            let repaired =
                RepairedRows { extra: u64::from(ended_millis == 77), ..Default::default() };
            let result =
                ResyncResult { cause: ResyncCause::Audit, ended_millis, rows: 1, repaired };
            (state.repair.last_resync, state.repair.keeps_rows) = (Some(result), true);
        }
        states[9_999].phase.snapshot_mut().unwrap().rows = 3;

        let summary = summary(&states, true);
        assert_eq!([summary.flagged_tables, summary.kept_rows_tables], [7_500; 2]);
        assert_eq!((summary.resync_rows, summary.resync_expected_rows), (3, 3 + 5 * 2_500));
        let busy = &summary.running_resyncs[0];
        assert_eq!((busy.table.as_str(), busy.rows, busy.expected_rows), ("d.t9999", 3, 8));
        assert_eq!([0, 1].map(|n| &summary.last_resyncs[n].table), ["d.t77", "d.t9999"]);
        assert!(serde_json::to_string(&summary).unwrap().len() < 10_000);
    }
}
