//! Chooses a record's partition, as Java's producer does.

use super::Destination;

impl Destination {
    /// The same, with keys spread over only the first `count` partitions.
    pub fn with_key_partitions(self, count: i32) -> Self {
        Self { key_partitions: count.min(self.partitions), ..self }
    }

    /// A publisher numbers its topics from 0.
    pub fn index(&self) -> usize {
        self.topic.0 as usize
    }

    /// Records with no key all go to the first partition, which keeps their order.
    #[inline]
    pub(crate) fn partition_for(&self, key: Option<&[u8]>) -> i32 {
        let key = key.filter(|_| self.key_partitions > 1);
        key.and_then(|key| partition_of(key, self.key_partitions as usize)).unwrap_or(0)
    }
}

/// MurmurHash2, with Kafka's seed.
pub fn partition_of(key: &[u8], partitions: usize) -> Option<i32> {
    const MIX: u32 = 0x5bd1_e995;
    let (words, tail) = key.as_chunks();
    let mut hash = words.iter().fold(0x9747_b28c ^ key.len() as u32, |hash: u32, word| {
        let word = u32::from_le_bytes(*word).wrapping_mul(MIX);
        hash.wrapping_mul(MIX) ^ (word ^ word >> 24).wrapping_mul(MIX)
    });
    if !tail.is_empty() {
        let word = tail.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        hash = (hash ^ word).wrapping_mul(MIX);
    }
    hash = (hash ^ hash >> 13).wrapping_mul(MIX);
    ((hash ^ hash >> 15) as i32 & i32::MAX).checked_rem(partitions as i32)
}
