//! Formats connectors' reports as a table, with notes below it on whatever needs attention.
//!
//! A report may come from any server, so each text in it is escaped to one line. Only a failure's
//! cause keeps its line breaks, because a halt is written on several lines.

use indicatif::{DecimalBytes, HumanCount};
use rowcast_engine::printable::line;
use rowcast_engine::status::{ByOperation, TableSummary};
use rowcast_worker::status::Report;

const HEADINGS: [&str; 10] = [
    "CONNECTOR",
    "STATE",
    "LAG",
    "ROWS",
    "BYTES",
    "COMMIT",
    "RETRIES",
    "SNAPSHOT",
    "PURGE IN",
    "WORKER",
];

pub fn render(reports: &[Report]) -> String {
    if reports.is_empty() {
        return "There are no connectors.".into();
    }
    let rows: Vec<_> = reports.iter().map(cells).collect();
    let mut lines = vec![String::new(); rows.len() + 1];
    for (index, heading) in HEADINGS.into_iter().enumerate() {
        let column: Vec<_> =
            rows.iter().map(|row| row.get(index).and_then(Option::as_deref)).collect();
        // A column in which no connector has a value is left out.
        let Some(widest) = column.iter().flatten().map(|cell| cell.len()).max() else { continue };
        let width = widest.max(heading.len()) + 2;
        for (line, cell) in lines.iter_mut().zip([Some(heading)].into_iter().chain(column)) {
            *line += &format!("{:width$}", cell.unwrap_or("-"));
        }
    }
    let mut lines: Vec<_> = lines.iter().map(|line| line.trim_end().to_owned()).collect();
    for report in reports {
        let name = line(&report.name);
        lines.extend(notes(report).iter().map(|note| format!("\n{name}: {note}")));
    }
    lines.join("\n")
}

/// One cell for each heading, which is `None` if its value is not known.
fn cells(report: &Report) -> [Option<String>; HEADINGS.len()] {
    let if_counted = |text: String| (report.commits > 0).then_some(text);
    let total = |counts: ByOperation| counts.named().iter().map(|(_, count)| count).sum();
    let purge_margin =
        |seconds| if seconds > 0.0 { duration(seconds) } else { "any moment".into() };
    [
        Some(line(&report.name)),
        Some(report.state.name().to_string()),
        report.lag_seconds.map(duration),
        if_counted(HumanCount(total(report.published.rows)).to_string()),
        if_counted(DecimalBytes(total(report.published.bytes)).to_string()),
        if_counted(format!("{:.0} ms", report.commit_seconds * 1000.0 / report.commits as f64)),
        if_counted(report.retries.to_string()),
        snapshot_progress(&report.tables),
        report.purge_margin_seconds.map(purge_margin),
        report.worker.as_ref().map(line),
    ]
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86_400.0),
    }
}

fn snapshot_progress(tables: &TableSummary) -> Option<String> {
    let (rows, expected) = (tables.snapshot_rows, tables.snapshot_expected_rows);
    let of = if expected > rows { format!(" of {}", HumanCount(expected)) } else { String::new() };
    let tables_left = tables.snapshot_tables;
    (tables_left > 0).then(|| format!("{tables_left} to go, {}{of} rows", HumanCount(rows)))
}

/// The connector's failure, its flagged tables, and its snapshots that are put off.
fn notes(Report { cause, halt, tables, .. }: &Report) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(cause) = cause {
        notes.push(cause.clone());
    } else if let Some(code) = halt {
        notes.push(format!("halted: {}. `rowcast check` gives its fix", line(code)));
    }
    if tables.flagged_tables > 0 {
        let has_more = tables.flagged_tables > tables.flagged_names.len();
        let more = if has_more { ", and more" } else { "" };
        notes.push(format!("needs_resync: {}{more}", line(tables.flagged_names.join(", "))));
    }
    for (table, cause) in &tables.deferred_causes {
        notes.push(line(format_args!("the snapshot of {table} is put off: {cause}")));
    }
    let unnamed = tables.deferred_tables.saturating_sub(tables.deferred_causes.len());
    if unnamed > 0 {
        notes.push(format!("the snapshots of {unnamed} more tables are put off"));
    }
    notes
}
