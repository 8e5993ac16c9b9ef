//! The one metric that cannot be worked out from a report: a histogram of commit durations.

use std::time::Duration;

use prometheus::{Histogram, HistogramOpts, Registry};

pub(super) const NAME: &str = "rowcast_commit_seconds";
pub(super) const HELP: &str = "How long each commit of a Kafka transaction took, in seconds.";
const BUCKETS: [f64; 12] = [0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0];

/// How long one connector's commits took. If Prometheus's library refuses the histogram, the
/// connector runs all the same, and `/metrics` gives the error.
pub(super) struct CommitDurations(prometheus::Result<Histogram>);

impl CommitDurations {
    pub fn new(connector: &str) -> Self {
        let options = HistogramOpts::new(NAME, HELP).buckets(BUCKETS.into());
        Self(Histogram::with_opts(options.const_label("connector", connector)))
    }

    pub fn observe(&self, duration: Duration) {
        if let Ok(histogram) = &self.0 {
            histogram.observe(duration.as_secs_f64());
        }
    }

    pub fn register(&self, registry: &Registry) -> prometheus::Result<()> {
        match &self.0 {
            Ok(histogram) => registry.register(Box::new(histogram.clone())),
            Err(error) => Err(prometheus::Error::Msg(error.to_string())),
        }
    }
}
