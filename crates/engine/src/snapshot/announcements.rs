//! Says that a table's snapshot or resync has ended, once its rows are committed. Whoever reads that
//! may expect to find them on the topic.

use std::collections::VecDeque;

use rowcast_casting::TableName;

use crate::state::{RepairedRows, ResyncResult};
use crate::status::StatusEvent;
use crate::writer::Writer;

/// A snapshot or a resync that has just ended.
pub(super) struct Ended {
    pub name: TableName,
    pub rows: u64,
    pub resync: Option<ResyncResult>,
}

/// Each with the commit that it waits for, oldest first.
#[derive(Default)]
pub(super) struct Announcements(VecDeque<(Ended, Option<u64>)>);

impl Announcements {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The table's last records must be complete.
    pub fn add(&mut self, ended: Ended, writer: &Writer<'_>) {
        self.0.push_back((ended, writer.committer.open_commit()));
    }

    pub fn make_committed(&mut self, writer: &Writer<'_>) {
        let open = writer.committer.open_commit();
        while let Some((ended, _)) = self.0.pop_front_if(|(_, it)| open.is_none() || *it != open) {
            let Ended { name, rows, resync } = ended;
            let Some(resync) = resync else {
                tracing::info!("copied {name}: {rows} rows");
                continue;
            };
            let RepairedRows { missing, different, extra } = resync.repaired;
            tracing::info!(
                "resynced {name}: {rows} rows read, and {missing} missing, {different} different and {extra} extra rows repaired"
            );
            writer.io.report(StatusEvent::Resynced(resync));
        }
    }
}
