//! Reports as a table, with what needs attention below it.

use indicatif::{DecimalBytes, HumanCount};

use crate::vitals::{Report, Tables};

const HEAD: [&str; 10] = [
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
    for (index, head) in HEAD.into_iter().enumerate() {
        let column: Vec<_> =
            rows.iter().map(|row| row.get(index).and_then(Option::as_deref)).collect();
        // A column that nothing is known of is left out.
        let Some(widest) = column.iter().flatten().map(|cell| cell.len()).max() else { continue };
        let width = widest.max(head.len()) + 2;
        for (line, cell) in lines.iter_mut().zip([Some(head)].into_iter().chain(column)) {
            *line += &format!("{:width$}", cell.unwrap_or("-"));
        }
    }
    let notes = reports.iter().flat_map(notes).map(|note| format!("\n{note}"));
    lines.iter().map(|line| line.trim_end().to_owned()).chain(notes).collect::<Vec<_>>().join("\n")
}

fn cells(report: &Report) -> [Option<String>; HEAD.len()] {
    let counted = |text: String| (report.commits > 0).then_some(text);
    let [rows, bytes] = [report.published.rows, report.published.bytes]
        .map(|it| it.named().iter().map(|it| it.1).sum());
    [
        Some(report.name.clone()),
        Some(report.state.name()),
        report.lag_seconds.map(span),
        counted(HumanCount(rows).to_string()),
        counted(DecimalBytes(bytes).to_string()),
        counted(format!("{:.0} ms", report.commit_seconds * 1000.0 / report.commits as f64)),
        counted(report.retries.to_string()),
        snapshot(&report.tables),
        report
            .purge_margin_seconds
            .map(|seconds| if seconds > 0.0 { span(seconds) } else { "any moment".into() }),
        report.worker.clone(),
    ]
}

fn span(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86_400.0),
    }
}

fn snapshot(tables: &Tables) -> Option<String> {
    let Tables {
        snapshot_tables: left, snapshot_rows: rows, snapshot_expected_rows: expected, ..
    } = *tables;
    let of = if expected > rows { format!(" of {}", HumanCount(expected)) } else { String::new() };
    (left > 0).then(|| format!("{left} to go, {}{of} rows", HumanCount(rows)))
}

fn notes(Report { name, cause, halt, tables, .. }: &Report) -> impl Iterator<Item = String> {
    let cause = cause
        .clone()
        .or(halt.as_ref().map(|code| format!("halted: {code}. `rowcast check` gives its way on")));
    let more = if tables.flagged_tables > tables.flagged_names.len() { ", and more" } else { "" };
    let flagged = (tables.flagged_tables > 0)
        .then(|| format!("needs_resync: {}{more}", tables.flagged_names.join(", ")));
    let deferred = tables
        .deferred_causes
        .iter()
        .map(|(table, cause)| format!("the copy of {table} is put off: {cause}"));
    let unnamed = tables.deferred_tables.saturating_sub(tables.deferred_causes.len());
    let unnamed = (unnamed > 0).then(|| format!("the copies of {unnamed} more tables are put off"));
    cause
        .into_iter()
        .chain(flagged)
        .chain(deferred)
        .chain(unnamed)
        .map(move |note| format!("{name}: {note}"))
}
