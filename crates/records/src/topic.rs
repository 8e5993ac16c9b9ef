//! The topics that records go to, and the choice of a record's partition.

use serde::{Deserialize, Serialize};

use crate::framing::{Framed, Framing};

/// The longest name that Kafka allows for a topic.
pub(crate) const MAX_TOPIC_LENGTH: usize = 249;

/// A topic's number. A producer numbers the topics that it has been given from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TopicIndex(pub u32);

/// How often a table has moved to a new topic. Its second topic has `.v2` after the first one's name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TopicVersion(u32);

impl TopicVersion {
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    pub fn is_first(&self) -> bool {
        self.0 == 0
    }

    pub fn append_to(self, name: String) -> String {
        if self.is_first() { name } else { format!("{name}.v{}", u64::from(self.0) + 1) }
    }
}

/// What the encoder must know about a topic to write records for it.
#[derive(Clone, Copy, Debug)]
pub struct Destination {
    pub topic: TopicIndex,
    /// The size of the largest record that the topic accepts, framing included.
    pub max_bytes: usize,
    pub is_compacted: bool,
    pub partitions: i32,
    /// Keys are spread over only this many of the first partitions.
    pub key_partitions: i32,
}

/// What a topic's keys mean. It decides whether a new topic may be compacted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopicUse {
    /// Each key is one row, so the key's last record is the row's whole state.
    Rows,
    /// Keys only order the records, and several events may have the same key.
    Events,
    /// The topic holds a table's rows, but two rows may have one key, so every record is kept.
    Log,
    /// Like `Log`, where several tables are known to share the topic.
    Merged,
    /// The records have no keys, or all go to the first partition.
    Keyless,
}

impl Destination {
    /// This destination, with keys spread over only the first `count` partitions.
    pub fn with_key_partitions(self, count: i32) -> Self {
        Self { key_partitions: count.min(self.partitions), ..self }
    }

    /// The topic's number, as an index.
    pub fn index(&self) -> usize {
        self.topic.0 as usize
    }

    /// Records with no key all go to the first partition, which keeps their order.
    #[inline]
    pub(crate) fn partition_for(&self, key: Option<&[u8]>, framing: Framing) -> i32 {
        let key = key.filter(|_| self.key_partitions > 1);
        key.and_then(|key| partition_of(key, framing, self.key_partitions as usize)).unwrap_or(0)
    }
}

/// The partition that Java's producer chooses for a key, once it has its framing: MurmurHash2, with Kafka's seed.
/// Returns `None` if `partitions` is 0.
pub fn partition_of(key: &[u8], framing: Framing, partitions: usize) -> Option<i32> {
    const MIX: u32 = 0x5bd1_e995;
    let Framed { zeros, rest, .. } = framing.frame(key);
    let (words, tail) = rest.as_chunks();
    let words = std::iter::repeat_n(&[0; 4], zeros / 4).chain(words);
    let mut hash = words.fold(0x9747_b28c ^ (zeros + rest.len()) as u32, |hash: u32, word| {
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

/// Whether `text` has only characters that Kafka allows in a topic's name.
pub fn has_topic_characters(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

/// Whether Kafka allows a topic of this name.
pub(crate) fn is_legal_name(topic: &str) -> bool {
    !["", ".", ".."].contains(&topic)
        && topic.len() <= MAX_TOPIC_LENGTH
        && has_topic_characters(topic)
}
