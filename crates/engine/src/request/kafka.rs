//! What the engine asks of Kafka.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rowcast_records::buffer::RecordBuffer;
use rowcast_records::decode::{Digests, Extracted, RowExtractor, StaleKey};
use rowcast_records::framing::Framing;
use rowcast_records::topic::{Destination, TopicIndex, partition_of};

use super::reply::Reply;
use crate::comparison::{Observation, Place, TopicDigester};
use crate::failure::Failure;
use crate::halt::HaltRecord;
use crate::kafka::{Span, TopicEnds, TopicFacts, TopicSpec};
use crate::state::StoredState;

pub type KafkaReply<T> = Reply<Result<T, Failure>>;

pub enum KafkaRequest {
    /// Creates the connector's own topics, and writes that this process now owns the connector.
    Claim(KafkaReply<()>),
    /// Shows other commands that the connector runs, for as long as the driver lives.
    Announce(KafkaReply<()>),
    /// Whether no other process has claimed the connector since. It fences nobody.
    IsLatestClaim(KafkaReply<bool>),
    /// Makes a producer, which fences every earlier one, and only then reads what is stored.
    TakeOver {
        /// With `None`, the driver chooses a size by the brokers' distance.
        batch_bytes: Option<usize>,
        reply: KafkaReply<TakeOver>,
    },
    /// Stores a halt, outside any transaction.
    RecordHalt(HaltRecord, KafkaReply<()>),

    /// Tells the producer of a topic. The topic's index stays the same if it is told again.
    OpenTopic(TopicFacts, KafkaReply<Destination>),
    /// Sends the buffer's complete records, within the open transaction or a new one. The answer is
    /// the buffer without them.
    Send(RecordBuffer, KafkaReply<RecordBuffer>),
    /// Waits until every record that was sent is acknowledged. The transaction stays open.
    Flush(KafkaReply<()>),
    /// Commits the open transaction. After an error the outcome is unknown. The answer is as
    /// [`TakeOver::commits_singly`].
    Commit(KafkaReply<bool>),
    /// Aborts any open transaction, and drops the producer and the readers of signals.
    CloseProducer(Reply<()>),

    TopicNames(KafkaReply<Vec<String>>),
    /// In the order of `topics`, with `None` for a topic that does not exist. Later requests need
    /// not wait for this one.
    TopicEnds {
        topics: Vec<String>,
        time_limit: Duration,
        reply: KafkaReply<Vec<Option<TopicEnds>>>,
    },
    /// Where each partition starts and ends. A topic that does not exist has no spans.
    Spans(String, KafkaReply<Vec<Span>>),
    /// Creates those of the topics that do not exist, and reads the settings of all, in their order.
    /// In this request and the next two the topics must all differ, and later requests need not wait.
    EnsureTopics(Vec<(String, TopicSpec)>, KafkaReply<Vec<TopicFacts>>),
    /// Raises each topic's limit on a record's size, and reads its settings. A limit stays as it is
    /// if the brokers refuse.
    RaiseSizeLimits(Vec<(TopicFacts, usize)>, KafkaReply<Vec<TopicFacts>>),
    /// Reads the settings of those of the topics that exist.
    DescribeTopics(Vec<String>, KafkaReply<Vec<TopicFacts>>),
    /// Counts the committed records within the spans, by topic.
    CountRecords(Vec<(String, Span)>, KafkaReply<BTreeMap<String, RecordTally>>),
    /// Shows the key of each committed record within the spans to its topic's [`KeyPartitions`].
    SampleKeys {
        spans: Vec<(String, Span)>,
        samples: BTreeMap<String, KeyPartitions>,
        reply: KafkaReply<BTreeMap<String, KeyPartitions>>,
    },
    NewestRecord(String, KafkaReply<NewestRecord>),
    /// Observes each committed record within the spans. Each batch is an answer of its own, and
    /// `None` follows the last. Later requests must not wait for this one.
    DigestTopic(Box<TopicRead>, KafkaReply<Option<Vec<Observation>>>),
    /// It is answered in batches, as `DigestTopic` is. A record that has expired is left out.
    FetchStaleKeys(Box<StaleKeyRead>, KafkaReply<Option<Vec<StaleKey>>>),

    /// Takes the row out of each committed record within the spans that has a key. It is answered
    /// in batches, as `DigestTopic` is.
    ExtractRows(RowsRead, KafkaReply<Option<Vec<(Place, Extracted)>>>),
    /// Notes, outside any transaction, that rows have chosen this topic.
    NoteChosenTopic(String, KafkaReply<()>),
    /// All the topics that were so noted.
    ChosenTopics(KafkaReply<BTreeSet<String>>),

    /// Where the channel's first partition starts and ends. `next` is the first unread offset.
    SignalSpan {
        channel: SignalChannel,
        next: i64,
        reply: KafkaReply<Option<Span>>,
    },
    /// The span's first records, as many as the driver wants to hold at once. None if it has no more.
    ReadSignals(SignalChannel, Span, KafkaReply<Vec<SignalRecord>>),
    /// Makes the channel's later polls start at this offset.
    FollowSignals(SignalChannel, i64, KafkaReply<()>),
    /// The channel's next record, if one has arrived. It never waits.
    PollSignal(SignalChannel, KafkaReply<Option<SignalRecord>>),
}

pub struct TakeOver {
    pub stored: StoredState,
    /// Whether the stored owner is this process.
    pub is_latest_claim: bool,
    pub offsets_topic: TopicIndex,
    /// Whether each source transaction must be committed alone, because a broker has rejected a
    /// record and it is not known whose that was.
    pub commits_singly: bool,
    /// Whether the producer's batches are too large for a topic with Kafka's default limit.
    pub has_large_batches: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SignalChannel {
    /// The connector's own signals topic, which rowcast's commands write.
    Own,
    /// The topic that `signal.kafka.topic` names.
    Debezium,
}

pub struct SignalRecord {
    pub offset: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
}

/// The committed records that a read has seen on one topic.
#[derive(Clone, Copy, Default)]
pub struct RecordTally {
    pub records: i64,
    pub oldest_millis: Option<i64>,
}

/// Of the topic's newest record that has both a key and a value, or else of its newest with a value.
#[derive(Default)]
pub struct NewestRecord {
    pub key: Option<Vec<u8>>,
    pub has_value: bool,
}

pub struct TopicRead {
    pub topic: String,
    pub spans: Vec<Span>,
    pub digester: TopicDigester,
}

pub struct RowsRead {
    pub topic: String,
    /// One for each partition, in order.
    pub spans: Vec<Span>,
    /// It is shared so that the schemas which it has learnt serve the next read too.
    pub extractor: Arc<Mutex<RowExtractor>>,
}

/// Asks for the key and the row of some records, so that they can be deleted.
pub struct StaleKeyRead {
    pub topic: String,
    /// In ascending order. A place that is named several times is answered as often.
    pub places: Vec<Place>,
    pub digests: Digests,
}

/// The numbers of partitions that explain where every key so far was found.
pub struct KeyPartitions(Vec<usize>, Framing);

impl KeyPartitions {
    /// For a topic that now has this many partitions.
    pub fn among(partitions: usize, framing: Framing) -> Self {
        Self((1..=partitions).collect(), framing)
    }

    pub fn see(&mut self, key: &[u8], partition: i32) {
        self.0.retain(|&count| partition_of(key, self.1, count) == Some(partition));
    }

    /// The highest number that explains every key.
    pub fn count(&self) -> Option<usize> {
        self.0.last().copied()
    }
}

impl RecordTally {
    pub fn add(&mut self, other: Self) {
        self.records += other.records;
        self.oldest_millis = self.oldest_millis.into_iter().chain(other.oldest_millis).min();
    }
}
