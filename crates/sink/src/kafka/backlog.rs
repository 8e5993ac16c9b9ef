//! What a transaction has handed to librdkafka and may not yet be acknowledged.
//!
//! librdkafka sends a partition's next request only once its last is answered. Until then its thread
//! spins if any record there has lingered long enough, or if it is asked to flush. So the linger is
//! long, and a flush is asked for only when nothing might move without one.

use std::collections::VecDeque;

use foldhash::HashMap;

/// What librdkafka keeps beside each record.
const RECORD_OVERHEAD: usize = 200;
const LEAST_BATCH: usize = 1 << 20;
/// To one broker at once.
const MOST_REQUESTS: usize = 5;
/// They let casting go on while a broker pauses.
const SPARE_BATCHES: usize = 5;
/// A request has one partition's records, so many partitions need more room to fill theirs.
const ROOM_A_PARTITION: usize = 64 << 10;
const MOST_ROOM: usize = 40 << 20;

#[derive(Default)]
pub(super) struct Backlog {
    batch_bytes: usize,
    /// Oldest first.
    sends: VecDeque<Sent>,
    /// For each topic, how much more could linger in its partitions.
    topics: HashMap<u32, usize>,
    partitions: usize,
    /// The most bytes that can be in batches that are not whole.
    lingering: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sent {
    pub records: usize,
    pub bytes: usize,
    /// Of keys and values, which alone count towards a batch.
    pub batched_bytes: usize,
}

impl Backlog {
    pub fn new(batch_bytes: usize) -> Self {
        Self { batch_bytes, ..Self::default() }
    }

    /// `bytes` are as `Sent::batched_bytes`.
    pub fn note_topic(&mut self, topic: u32, partitions: usize, bytes: usize) {
        let left = self.topics.entry(topic).or_insert_with(|| {
            self.partitions += partitions;
            partitions * self.batch_bytes
        });
        let lingering = bytes.min(*left);
        *left -= lingering;
        self.lingering += lingering;
    }

    pub fn push(&mut self, sent: Sent) {
        self.sends.push_back(sent);
    }

    /// Forgets the sends that cannot be among the `waiting` records.
    pub fn shrink_to(&mut self, waiting: usize) {
        let mut records: usize = self.sends.iter().map(|sent| sent.records).sum();
        while let Some(oldest) =
            self.sends.pop_front_if(|oldest| records - oldest.records >= waiting)
        {
            records -= oldest.records;
        }
    }

    pub fn is_full(&self) -> bool {
        let held: usize =
            self.sends.iter().map(|sent| sent.bytes + sent.records * RECORD_OVERHEAD).sum();
        // Each is doubled for its records' overhead.
        let batches = 2 * (self.partitions.min(MOST_REQUESTS) + SPARE_BATCHES);
        let room = batches * self.batch_bytes.max(LEAST_BATCH) + self.partitions * ROOM_A_PARTITION;
        held > room.min(MOST_ROOM)
    }

    /// Whether some partition surely has a whole batch, or a request on its way.
    pub fn moves_unflushed(&self) -> bool {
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
    fn a_flush_is_spared_only_while_a_batch_must_be_whole() {
        let mut backlog = Backlog::new(1 << 20);
        (0..15).for_each(|_| {
            backlog.push(Sent { records: 10, bytes: 1 << 20, batched_bytes: 1 << 20 })
        });
        backlog.note_topic(0, 1, 7 << 20);
        backlog.note_topic(0, 1, 7 << 20);
        assert!(backlog.is_full() && backlog.moves_unflushed());
        backlog.shrink_to(21);
        assert!(!backlog.is_full() && backlog.moves_unflushed());
        backlog.note_topic(1, 3, 100);
        assert!(backlog.moves_unflushed());
        backlog.note_topic(1, 3, 1 << 20);
        assert!(!backlog.moves_unflushed());
    }
}
