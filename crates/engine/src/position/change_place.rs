//! Tells whether a snapshot's view contains a streamed change.

use rowcast_casting::Origin;
use rowcast_decoder::{LogPosition, TransactionId};

use crate::mysql::ScanPart;

/// A change's transaction, and its place in the binlog.
pub(crate) struct ChangePlace {
    id: TransactionId,
    place: LogPosition,
}

impl ChangePlace {
    pub fn of(origin: &Origin<'_>) -> Self {
        Self { id: origin.transaction.id(), place: origin.place() }
    }

    pub fn has_transaction_of(&self, origin: &Origin<'_>) -> bool {
        self.id == origin.transaction.id()
    }

    pub fn is_surely_in(&self, view: &ScanPart) -> bool {
        view.shown.contains(&self.id)
    }

    pub fn is_surely_not_in(&self, view: &ScanPart) -> bool {
        self.place >= view.high_watermark
            || view.may_show.as_ref().is_some_and(|set| !set.contains(&self.id))
    }
}
