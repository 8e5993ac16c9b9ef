//! Reports what the tables are doing. With many tables, only the few that can have changed are
//! described again.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rowcast_casting::TableName;

use crate::snapshot::Snapshots;
use crate::status::{HeldTable, StatusEvent, TableStatus};
use crate::writer::Writer;

const REPORT_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct TableReports {
    last_report: Option<Instant>,
    /// The tables that were held or being read at the last report. Their statuses can change while
    /// their states stay the same.
    watched: BTreeSet<TableName>,
}

impl TableReports {
    pub fn are_due(&self, now: Instant) -> bool {
        self.last_report.is_none_or(|last| now >= last + REPORT_INTERVAL)
    }

    /// `replayed` is the held table that a second dump is reading for.
    pub fn send(
        &mut self,
        writer: &mut Writer<'_>,
        snapshots: &Snapshots<'_>,
        replayed: Option<&TableName>,
    ) {
        let (holds, mut names) = (&writer.committer.holds, writer.tables.take_unreported());
        names.append(&mut self.watched);
        self.watched.extend(holds.iter().map(|it| it.0).chain(snapshots.being_read()).cloned());
        names.extend(self.watched.iter().cloned());
        if self.last_report.replace(writer.io.now()).is_none() {
            names.extend(writer.tables.names());
        }
        let status = |name: &TableName| {
            let hold = holds.get(name).map(|hold| HeldTable::of(hold, replayed == Some(name)));
            let table = (name, writer.tables.get(name)?);
            TableStatus::of(writer.settings, table, hold, snapshots.estimate(name))
        };
        let changes = Vec::from_iter(names.iter().map(|name| (name.clone(), status(name))));
        if !changes.is_empty() {
            writer.io.report(StatusEvent::TablesChanged(changes));
        }
    }
}
