//! Tracks the records that a transaction has handed to librdkafka, until they are acknowledged.
//!
//! librdkafka sends a partition's next request only once the previous request is answered. Until
//! then its thread spins, if a record of that partition has lingered long enough or if a flush was
//! asked for. So the linger is long, and the producer flushes only when nothing might be sent
//! otherwise.

use std::collections::VecDeque;

use foldhash::HashMap;

/// The memory that librdkafka uses for a record, besides the record's own bytes.
const RECORD_OVERHEAD: usize = 200;
/// A smaller batch size does not lower the memory limit any further.
const MIN_BATCH_BYTES: usize = 1 << 20;
/// How many requests can be on their way to one broker at once.
const MAX_REQUESTS: usize = 5;
/// So much more room lets rows be encoded while a broker pauses.
const SPARE_BYTES: usize = 10 << 20;
/// The most room that large batches get.
const MAX_BATCHES_BYTES: usize = 19 << 20;
/// A request carries one partition's records, so more partitions need more room to fill requests.
const BYTES_PER_PARTITION: usize = 64 << 10;
const MAX_BYTES: usize = 40 << 20;

/// The most records in a batch, which bounds the memory that a batch of small records takes.
pub(super) fn batch_records(batch_bytes: usize) -> usize {
    (batch_bytes / RECORD_OVERHEAD).clamp(10_000, 1_000_000)
}

/// The sends of the open transaction that may not yet be acknowledged.
#[derive(Default)]
pub(super) struct InFlight {
    batch_bytes: usize,
    /// Oldest first.
    sends: VecDeque<Sent>,
    /// For each topic's index, how many more bytes could linger in its partitions.
    topics: HashMap<u32, usize>,
    /// How many partitions those topics have in all.
    partitions: usize,
    /// The most bytes that can be lingering in batches that are not full.
    lingering: usize,
}

/// The totals of one send.
#[derive(Clone, Copy, Default)]
pub(super) struct Sent {
    pub records: usize,
    pub bytes: usize,
    /// The bytes of keys and values, which alone count towards librdkafka's batch size.
    pub batched_bytes: usize,
}

impl InFlight {
    pub fn new(batch_bytes: usize) -> Self {
        Self { batch_bytes, ..Self::default() }
    }

    /// Counts bytes of keys and values that were sent to a topic with so many partitions.
    pub fn add_to_topic(&mut self, topic: u32, partitions: usize, batched_bytes: usize) {
        let left = self.topics.entry(topic).or_insert_with(|| {
            self.partitions += partitions;
            partitions * self.batch_bytes
        });
        let lingering = batched_bytes.min(*left);
        *left -= lingering;
        self.lingering += lingering;
    }

    pub fn push(&mut self, sent: Sent) {
        self.sends.push_back(sent);
    }

    /// Forgets the oldest sends, as long as the rest account for the `waiting` records.
    pub fn shrink_to(&mut self, waiting: usize) {
        let mut records: usize = self.sends.iter().map(|sent| sent.records).sum();
        while let Some(oldest) =
            self.sends.pop_front_if(|oldest| records - oldest.records >= waiting)
        {
            records -= oldest.records;
        }
    }

    /// Whether librdkafka holds so much that the producer must wait before it sends more.
    pub fn is_full(&self) -> bool {
        let held: usize =
            self.sends.iter().map(|sent| sent.bytes + sent.records * RECORD_OVERHEAD).sum();
        // Each batch counts twice, to allow for its records' overhead.
        let requests =
            2 * self.partitions.min(MAX_REQUESTS) * self.batch_bytes.max(MIN_BATCH_BYTES);
        let room =
            (requests + SPARE_BYTES).min(MAX_BATCHES_BYTES) + self.partitions * BYTES_PER_PARTITION;
        held > room.min(MAX_BYTES)
    }

    /// Whether some partition surely has a full batch, or a request on its way.
    pub fn drains_without_flush(&self) -> bool {
        let waiting: usize = self.sends.iter().skip(1).map(|sent| sent.batched_bytes).sum();
        waiting > self.lingering
    }

    pub fn clear(&mut self) {
        self.sends.clear();
        self.topics.clear();
        (self.partitions, self.lingering) = (0, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flush_is_skipped_only_while_some_batch_must_be_full() {
        let mut in_flight = InFlight::new(1 << 20);
        for _ in 0..15 {
            in_flight.push(Sent { records: 10, bytes: 1 << 20, batched_bytes: 1 << 20 });
        }
        in_flight.add_to_topic(0, 1, 7 << 20);
        in_flight.add_to_topic(0, 1, 7 << 20);
        assert!(in_flight.is_full() && in_flight.drains_without_flush());
        in_flight.shrink_to(21);
        assert!(!in_flight.is_full() && in_flight.drains_without_flush());
        in_flight.add_to_topic(1, 3, 100);
        assert!(in_flight.drains_without_flush());
        in_flight.add_to_topic(1, 3, 1 << 20);
        assert!(!in_flight.drains_without_flush());
    }
}
