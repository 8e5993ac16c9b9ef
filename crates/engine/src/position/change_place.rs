//! Tells whether a snapshot's view contains a streamed change.

use rowcast_casting::Origin;
use rowcast_decoder::Gtid;

use crate::mysql::{LogPosition, ScanPart};

/// A change's transaction, and its place in the binlog.
pub(crate) struct ChangePlace {
    gtid: Gtid,
    place: LogPosition,
}

impl ChangePlace {
    pub fn of(origin: &Origin<'_>) -> Self {
        let place = LogPosition::new(origin.file, origin.position);
        Self { gtid: origin.transaction.gtid, place }
    }

    pub fn has_transaction_of(&self, origin: &Origin<'_>) -> bool {
        self.gtid == origin.transaction.gtid
    }

    pub fn is_surely_in(&self, view: &ScanPart) -> bool {
        view.shown.contains(&self.gtid)
    }

    pub fn is_surely_not_in(&self, view: &ScanPart) -> bool {
        self.place >= view.high_watermark
            || view.may_show.as_ref().is_some_and(|set| !set.contains(&self.gtid))
    }
}
