//! Writes the notes below the table: a connector's failure, and what its tables are doing.

use indicatif::HumanCount;
use rowcast_engine::printable::line;
use rowcast_engine::state::RepairedRows;
use rowcast_engine::status::{
    BlockedFlag, CascadeSummary, EndedResync, HeldTable, RunningResync, TableSummary,
};
use rowcast_worker::status::Report;

use super::units::{duration, rows_of};

/// An ended resync is shown for this many seconds. `--json` shows it for longer.
const RESULT_LIFETIME: f64 = 86_400.0;
const MAX_RESULTS: usize = 5;

/// `now_millis` is the time since 1970.
pub fn notes(report @ Report { cause, halt, tables, .. }: &Report, now_millis: u64) -> Vec<String> {
    let halted = |code| format!("halted: {}. `rowcast check` gives its fix", line(code));
    let failure = cause.clone().or(halt.as_ref().map(halted));
    let of_tables = [
        flags(tables),
        reads(tables),
        results(tables, now_millis),
        cascades(&tables.cascades),
        topics_left_alone(tables),
    ];
    let of_tables = of_tables.into_iter().flatten().map(line);
    failure.into_iter().chain(holds(report, now_millis)).chain(of_tables).collect()
}

fn holds(
    Report { tables, held_purge_margin_seconds, .. }: &Report,
    now_millis: u64,
) -> Vec<String> {
    let note = |HeldTable { halt, reached_micros, is_recovering }: &HeldTable| {
        let behind =
            |micros: u64| duration(now_millis.saturating_sub(micros / 1000) as f64 / 1000.0);
        let state = match (reached_micros.map(behind), is_recovering) {
            (Some(lag), true) => format!("it is on its way back, and is {lag} behind"),
            (Some(lag), false) => {
                format!("none of its changes is published, and it is {lag} behind")
            }
            (None, _) => "its snapshot or resync waits, and its changes are still published".into(),
        };
        format!("{}\n  state:  {state}", halt.report("held"))
    };
    let mut notes = Vec::from_iter(tables.held.holds.values().map(note));
    let unnamed = unnamed(tables.held.held_tables, tables.held.holds.len());
    notes.extend(unnamed.map(|count| format!("{count} more tables are held")));
    notes.extend(held_purge_margin_seconds.map(|seconds| match seconds > 0.0 {
        true => format!("MySQL may purge the changes of a held table in {}", duration(seconds)),
        false => "MySQL may purge the changes of a held table at any moment".into(),
    }));
    notes
}

fn flags(tables: &TableSummary) -> Vec<String> {
    let mut notes =
        Vec::from_iter(list("needs_resync", &tables.flagged_names, tables.flagged_tables));
    for (table, BlockedFlag { reason, obstacle }) in &tables.blocked_flags {
        notes.push(format!("{table} is flagged: {reason}. The flag stays, because {obstacle}"));
    }
    let unnamed = unnamed(tables.blocked_tables, tables.blocked_flags.len());
    notes.extend(unnamed.map(|count| format!("the flags of {count} more tables stay")));
    for (table, reason) in &tables.waiting_reasons {
        notes.push(format!("{table} waits for a resync: {reason}"));
    }
    notes
}

/// The resyncs under way, and the snapshots and resyncs that are put off.
fn reads(tables: &TableSummary) -> Vec<String> {
    let mut notes = Vec::new();
    for RunningResync { table, cause, reason, rows, expected_rows, repaired } in
        &tables.running_resyncs
    {
        let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let (rows, repaired) = (rows_of(*rows, *expected_rows), repairs(repaired));
        notes.push(format!("resyncing {table} ({cause}{reason}): {rows} read, and {repaired}"));
    }
    for (table, cause) in &tables.deferred_causes {
        notes.push(format!("the snapshot or resync of {table} is put off: {cause}"));
    }
    let unnamed = unnamed(tables.deferred_tables, tables.deferred_causes.len());
    notes.extend(
        unnamed.map(|count| format!("the snapshots or resyncs of {count} more tables are put off")),
    );
    notes
}

fn results(tables: &TableSummary, now_millis: u64) -> Vec<String> {
    let note = |EndedResync { table, cause, ended_millis, rows, repaired }: &EndedResync| {
        let age = now_millis.saturating_sub(*ended_millis) as f64 / 1000.0;
        (age < RESULT_LIFETIME).then(|| {
            let (age, rows, repaired) = (duration(age), HumanCount(*rows), repairs(repaired));
            format!("resynced {table} ({cause}) {age} ago: {rows} rows read, and {repaired}")
        })
    };
    tables.last_resyncs.iter().filter_map(note).take(MAX_RESULTS).collect()
}

fn cascades(summary: &CascadeSummary) -> Vec<String> {
    let lists = [
        ("indexing for foreign keys", &summary.indexing_names, summary.indexing_tables),
        (
            "tables whose cascades came before their index, and may lack records",
            &summary.unnamed_rows_names,
            summary.unnamed_rows_tables,
        ),
        (
            "topics that may be stale, because cascades.enabled is false",
            &summary.unfollowed_names,
            summary.unfollowed_tables,
        ),
    ];
    let mut notes = Vec::from_iter(
        lists.into_iter().filter_map(|(text, names, count)| list(text, names, count)),
    );
    for (table, cause) in &summary.unindexed_causes {
        notes.push(format!("a cascade to {table} costs a resync, because {cause}"));
    }
    let unnamed = unnamed(summary.unindexed_tables, summary.unindexed_causes.len());
    notes.extend(unnamed.map(|count| format!("a cascade costs a resync of {count} more tables")));
    notes
}

fn topics_left_alone(tables: &TableSummary) -> Vec<String> {
    let TableSummary { kept_rows_names, kept_rows_tables, dropped_names, dropped_tables, .. } =
        tables;
    let lists = [
        list(
            "topics that may keep rows which their tables lack",
            kept_rows_names,
            *kept_rows_tables,
        ),
        list("dropped tables, whose topics are left as they are", dropped_names, *dropped_tables),
    ];
    lists.into_iter().flatten().collect()
}

fn repairs(repaired: &RepairedRows) -> String {
    if repaired.is_empty() {
        return "none repaired".into();
    }
    let [missing, different, extra] = repaired.named().map(|(_, rows)| HumanCount(rows));
    format!("{missing} missing, {different} different and {extra} extra rows repaired")
}

/// `names` are the first of `count` tables. With no table there is no note.
fn list(heading: &str, names: &[String], count: usize) -> Option<String> {
    let more = unnamed(count, names.len()).map(|more| format!(", and {more} more"));
    (count > 0).then(|| format!("{heading}: {}{}", names.join(", "), more.unwrap_or_default()))
}

fn unnamed(count: usize, named: usize) -> Option<HumanCount> {
    (count > named).then(|| HumanCount((count - named) as u64))
}
