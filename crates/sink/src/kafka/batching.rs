//! Chooses the size of the producer's batches.
//!
//! librdkafka sends a partition's next batch only once the last one is acknowledged. So a partition
//! takes one batch in each round trip, and far brokers need larger batches. Near ones do not, and
//! small batches take less memory and fit any topic.

use std::time::{Duration, Instant};

use super::cluster::Cluster;
use super::retry::ATTEMPT_TIMEOUT;

/// Kafka's default limit on a batch is a little above this.
pub(super) const NEAR_BATCH_BYTES: usize = 1_000_000;
const FAR_BATCH_BYTES: usize = 6_000_000;
const FAR: Duration = Duration::from_millis(5);
/// A near broker may be slow to answer, but hardly so many times in a row.
const PROBES: usize = 8;

impl Cluster {
    /// The batch size that suits the brokers' distance. It asks them about `topic`, which must exist.
    pub fn suitable_batch_bytes(&self, topic: &str) -> usize {
        let is_far = (0..PROBES).all(|_| {
            let start = Instant::now();
            self.client().fetch_metadata(Some(topic), ATTEMPT_TIMEOUT).is_ok()
                && start.elapsed() >= FAR
        });
        if is_far { FAR_BATCH_BYTES } else { NEAR_BATCH_BYTES }
    }
}
