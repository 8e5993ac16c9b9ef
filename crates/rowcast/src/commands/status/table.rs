//! Formats connectors' reports as a table, with each connector's notes below it.
//!
//! A report may come from any server, so each text in it is escaped to one line. Only a failure's
//! cause keeps its line breaks, because a halt is written on several lines.

use indicatif::{DecimalBytes, HumanCount};
use rowcast_engine::printable::line;
use rowcast_engine::status::ByOperation;
use rowcast_worker::status::{Report, now_micros};

use super::columns::align;
use super::notes::notes;
use super::units::{duration, rows_of};

const HEADINGS: [&str; 11] = [
    "CONNECTOR",
    "STATE",
    "LAG",
    "ROWS",
    "BYTES",
    "COMMIT",
    "RETRIES",
    "SNAPSHOT",
    "RESYNC",
    "PURGE IN",
    "WORKER",
];

pub fn render(reports: &[Report]) -> String {
    if reports.is_empty() {
        return "There are no connectors.".into();
    }
    let mut lines = align(HEADINGS, &Vec::from_iter(reports.iter().map(cells)));
    for report in reports {
        let name = line(&report.name);
        lines.extend(
            notes(report, now_micros() / 1000).iter().map(|note| format!("\n{name}: {note}")),
        );
    }
    lines.join("\n")
}

/// One cell for each heading, which is `None` if its value is not known.
fn cells(report: &Report) -> [Option<String>; HEADINGS.len()] {
    let tables = &report.tables;
    let resyncs_left = tables.resync_tables.saturating_add(tables.waiting_tables);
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
        progress(tables.snapshot_tables, tables.snapshot_rows, tables.snapshot_expected_rows),
        progress(resyncs_left, tables.resync_rows, tables.resync_expected_rows),
        report.purge_margin_seconds.map(purge_margin),
        report.worker.as_ref().map(line),
    ]
}

fn progress(tables_left: usize, rows: u64, expected_rows: u64) -> Option<String> {
    (tables_left > 0).then(|| format!("{tables_left} to go, {}", rows_of(rows, expected_rows)))
}
