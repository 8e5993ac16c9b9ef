//! Where Java's producer puts a key. Ours is told to do the same.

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
