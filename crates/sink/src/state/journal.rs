//! A compacted topic of one partition, which many processes write and each of them follows.
//!
//! Workers keep their connectors' settings and statuses in journals. The topic gives all writes one
//! order, so every process that applies the records in turn arrives at the same state.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use rowcast_engine::kafka::TopicSpec;
use rowcast_engine::state::json;
use serde::Serialize;
use serde::de::IgnoredAny;

use super::record::BARRIER_KEY;
use crate::error::SinkError;
use crate::kafka::state_topics::{Expiring, Retention};
use crate::kafka::{Cluster, Isolation, KafkaSettings, Reader, Received};

/// How long a write waits for its record to be read back.
const READ_BACK_TIMEOUT: Duration = Duration::from_secs(30);

/// What a journal's records add up to.
pub trait JournalState: Default + Send + 'static {
    /// Takes the journal's next record. A key that the state does not know must be ignored.
    fn apply(&mut self, key: &str, record: &Received<'_>) -> Result<(), SinkError>;
}

/// An open journal, whose state a thread keeps current.
pub struct Journal<S> {
    topic: String,
    cluster: Cluster,
    shared: Arc<Shared<S>>,
}

/// The part of a journal that its reading thread updates.
#[derive(Default)]
struct Shared<S> {
    applied: Mutex<Applied<S>>,
    /// Notified at each record.
    advanced: Condvar,
}

/// The state as of all records before `next_offset`.
#[derive(Default)]
struct Applied<S> {
    state: S,
    next_offset: i64,
}

impl<S: JournalState> Journal<S> {
    /// Creates the topic unless it exists, and reads all of it. A record that rowcast did not write
    /// fails this call.
    pub fn open(kafka: &KafkaSettings, topic: &str, replicas: i32) -> Result<Self, SinkError> {
        let cluster = Cluster::connect(kafka)?;
        let reader = Reader::new(kafka, Isolation::Committed)?;
        let found = cluster.ensure_topics(&[(topic, &TopicSpec::for_state(replicas))])?;
        let (shared, spans) = (Arc::<Shared<S>>::default(), cluster.spans(topic)?);
        reader.read(topic, &spans, |record| shared.apply(&record))?;
        let facts = cluster.topic_facts(found)?.pop();
        let facts = facts.ok_or(SinkError::Internal("a topic that was made is not described"))?;
        if facts.partitions != 1 {
            return Err(SinkError::Refused(format!(
                "the topic {topic} has {} partitions, and must have one. Fix: name a new topic in config.storage.topic \
                 or status.storage.topic. Or, if it holds nothing that you need: {} --delete --topic {topic}",
                facts.partitions,
                kafka.tool("kafka-topics")
            )));
        }
        if let Retention::Expires(cause) = cluster.retention(topic)? {
            let expiring = Expiring { topic, cause, fix: "cleanup.policy=compact" };
            return Err(SinkError::Refused(cluster.expiry_problem(&[expiring])));
        }
        // A broker that has not yet heard of a new topic gives no span for it.
        let next_offset =
            spans.iter().map(|span| span.end).fold(shared.lock().next_offset, i64::max);
        shared.lock().next_offset = next_offset;
        reader.follow(topic, [(0, next_offset)])?;
        let followed = Arc::downgrade(&shared);
        thread::spawn(move || follow(&reader, &followed));
        let journal = Self { topic: topic.into(), cluster, shared };
        // The span may have ended too early, so the topic is read on up to a barrier.
        journal.remove(BARRIER_KEY).map(|()| journal)
    }

    /// Runs `look` on the current state. No record is applied meanwhile.
    pub fn read<T>(&self, look: impl FnOnce(&mut S) -> T) -> T {
        look(&mut self.shared.lock().state)
    }

    /// Returns once the record has been read back, and with it every record before it.
    pub fn put(&self, key: &str, content: &impl Serialize) -> Result<(), SinkError> {
        self.write(key, Some(&json::encode(content)?))
    }

    /// Like [`put`](Self::put), with a tombstone.
    pub fn remove(&self, key: &str) -> Result<(), SinkError> {
        self.write(key, None)
    }

    fn write(&self, key: &str, value: Option<&[u8]>) -> Result<(), SinkError> {
        let offset = self.cluster.append(&self.topic, key, value)?;
        self.wait_until_read(offset + 1, READ_BACK_TIMEOUT)
    }

    /// Returns once every record that any process had written is applied.
    pub fn catch_up(&self, wait: Duration) -> Result<(), SinkError> {
        self.wait_until_read(self.cluster.end_within(&self.topic, wait)?, wait)
    }

    fn wait_until_read(&self, end: i64, wait: Duration) -> Result<(), SinkError> {
        let is_behind = |applied: &mut Applied<S>| applied.next_offset < end;
        let waited = self.shared.advanced.wait_timeout_while(self.shared.lock(), wait, is_behind);
        let (_applied, outcome) = waited.unwrap_or_else(PoisonError::into_inner);
        if outcome.timed_out() {
            return Err(SinkError::Unavailable(format!(
                "Kafka: reading {}: timed out",
                self.topic
            )));
        }
        Ok(())
    }
}

impl<S: JournalState> Shared<S> {
    fn lock(&self) -> MutexGuard<'_, Applied<S>> {
        self.applied.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn apply(&self, record: &Received<'_>) -> Result<(), SinkError> {
        let mut applied = self.lock();
        applied.next_offset = record.offset + 1;
        self.advanced.notify_all();
        // This refuses another program's record, even under a key that the state would ignore.
        record.content::<IgnoredAny>()?;
        match record.text_key() {
            Some(key) => applied.state.apply(key, record),
            None => Ok(()),
        }
    }
}

/// Applies each new record, until the journal is dropped.
fn follow<S: JournalState>(reader: &Reader, shared: &Weak<Shared<S>>) {
    while let Some(shared) = shared.upgrade() {
        if let Err(error) = reader.poll(Duration::from_secs(1), |record| shared.apply(&record)) {
            tracing::warn!("{error}");
        }
    }
}
