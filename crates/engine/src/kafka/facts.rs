//! What the brokers say about a topic that exists.

/// A topic's identity, and the settings that decide which records it can hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicFacts {
    pub name: String,
    /// Compare ids only with [`is_same_topic`](super::is_same_topic).
    pub id: String,
    /// The size of the largest batch that the topic takes.
    pub max_bytes: usize,
    pub is_compacted: bool,
    /// Whether `cleanup.policy` deletes old records. The topic may be compacted as well.
    pub expires: bool,
    pub partitions: i32,
}

/// Where a topic's partitions ended at some moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicEnds {
    /// The same id as in [`TopicFacts`].
    pub id: String,
    /// The next offset of each partition. The records of open transactions are counted.
    pub ends: Vec<i64>,
}

/// The range of offsets that a partition held at some moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub partition: i32,
    pub start: i64,
    /// The offset after the last record. The records of open transactions are counted.
    pub end: i64,
}
