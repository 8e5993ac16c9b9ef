//! The counters of a connector's resyncs.

use std::collections::BTreeMap;

use rowcast_engine::state::{RepairedRows, ResyncCause, ResyncResult};
use rowcast_engine::status::ResyncReads;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ResyncCounts {
    /// It counts the reads of unfinished resyncs too, and so shows that they make progress.
    pub read: ResyncReads,
    /// The resyncs that have ended, by the name of their cause.
    pub ended: BTreeMap<String, EndedResyncs>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EndedResyncs {
    pub count: u64,
    pub repaired: RepairedRows,
}

impl ResyncCounts {
    pub(super) fn add(&mut self, result: &ResyncResult) {
        let ended = self.ended.entry(result.cause.name().into()).or_default();
        ended.count += 1;
        ended.repaired += result.repaired;
    }

    /// Every cause is listed from the start, since Prometheus sees no increase in a new series.
    pub(super) fn by_cause(&self) -> impl Iterator<Item = (&'static str, EndedResyncs)> {
        let names = ResyncCause::ALL.into_iter().map(ResyncCause::name);
        names.map(|name| (name, self.ended.get(name).copied().unwrap_or_default()))
    }
}
