//! `rowcast status --tables`: a line for each table of a connector.

use indicatif::HumanCount;
use rowcast_engine::printable::line;
use rowcast_engine::status::{LastResync, TableProgress, TableStatus};
use rowcast_worker::status::{Report, TableEntry};

use super::columns::align;
use super::units::{duration, rows_of};

const HEADINGS: [&str; 14] = [
    "TABLE",
    "PHASE",
    "LAG",
    "TOPIC",
    "SCHEMA",
    "CREATES",
    "UPDATES",
    "DELETES",
    "READS",
    "LAST CHANGE",
    "PROGRESS",
    "LAST RESYNC",
    "VERIFIED",
    "WHY",
];

pub fn render(report: &Report, tables: &[TableEntry]) -> String {
    let name = line(&report.name);
    if tables.is_empty() {
        return format!("\n{name} has no tables yet.");
    }
    let rows = Vec::from_iter(tables.iter().map(|table| cells(report, table)));
    format!("\nThe tables of {name}:\n{}", align(HEADINGS, &rows).join("\n"))
}

fn cells(report: &Report, table: &TableEntry) -> [Option<String>; HEADINGS.len()] {
    let TableEntry { status, verification, lag_seconds, .. } = table;
    let ago = |millis: u64| {
        format!("{} ago", duration(report.taken_millis.saturating_sub(millis) as f64 / 1000.0))
    };
    let resync = |LastResync { cause, ended_millis, repaired, .. }: &LastResync| {
        let rows = HumanCount(repaired.named().iter().map(|(_, rows)| rows).sum());
        format!("{cause} {}, {rows} repaired", ago(*ended_millis))
    };
    let counts = status.activity.changes.named();
    let [creates, updates, deletes, reads] =
        counts.map(|(_, rows)| (report.commits > 0).then(|| HumanCount(rows).to_string()));
    [
        Some(status.table.clone()),
        Some(status.phase.clone()),
        lag_seconds.map(duration),
        status.topic.clone(),
        status.schema_version.map(|version| format!("v{version}")),
        creates,
        updates,
        deletes,
        reads,
        status.activity.last_change_millis.map(ago),
        status.progress.as_ref().map(progress),
        status.last_resync.as_ref().map(resync),
        verification.as_ref().map(|it| format!("{:?}", it.state).to_lowercase()),
        reason(report, status),
    ]
    .map(|cell| cell.map(line))
}

fn progress(TableProgress { rows, estimate, is_paused, .. }: &TableProgress) -> String {
    let rows = rows_of(*rows, rows.saturating_add(estimate.rows_left.unwrap_or(0)));
    match estimate.seconds_left {
        _ if *is_paused => format!("{rows}, paused"),
        Some(seconds) => format!("{rows}, {} left", duration(seconds as f64)),
        None => rows,
    }
}

fn reason(report: &Report, status: &TableStatus) -> Option<String> {
    let TableStatus { table, hold, flag, progress, .. } = status;
    if report.halted_table.as_ref() == Some(table) {
        return report.halt.as_ref().map(|code| format!("the connector halted here with {code}"));
    }
    let flag = flag.as_ref().map(|flag| match &flag.obstacle {
        Some(obstacle) => format!("{}. The flag stays, because {obstacle}", flag.reason),
        None => flag.reason.clone(),
    });
    let deferred =
        progress.as_ref().and_then(|it| Some(format!("put off: {}", it.deferred.as_ref()?)));
    hold.as_ref().map(|hold| hold.halt.sentence("held")).or(deferred).or(flag)
}
