//! Shows what the engine reports: in the connector's status, and as progress bars.

use std::collections::BTreeMap;

use rowcast_casting::TableName;
use rowcast_engine::status::StatusEvent;
use rowcast_worker::status::ConnectorStatus;

use crate::progress::ProgressBar;

pub struct Reports<'a> {
    /// `None` under a command.
    status: Option<&'a ConnectorStatus>,
    bars: BTreeMap<TableName, ProgressBar>,
}

impl<'a> Reports<'a> {
    pub fn new(status: Option<&'a ConnectorStatus>) -> Self {
        Self { status, bars: BTreeMap::new() }
    }

    /// `written_topics` are those that the producer has written since the last report.
    pub fn show<'t>(&mut self, event: StatusEvent, written_topics: impl Iterator<Item = &'t str>) {
        match &event {
            StatusEvent::SnapshotBegan { table, is_resync, done, expected } => {
                let label =
                    if *is_resync { format!("resync of {table}") } else { table.to_string() };
                self.bars.insert(table.clone(), ProgressBar::new(label, *done, *expected));
            }
            StatusEvent::SnapshotAdvanced { table, rows } => {
                self.bars.get_mut(table).into_iter().for_each(|bar| bar.advance(*rows));
            }
            StatusEvent::SnapshotEnded { table } => _ = self.bars.remove(table),
            _ => {}
        }
        if let Some(status) = self.status {
            status.note_topics(written_topics);
            status.apply(event);
        }
    }
}
