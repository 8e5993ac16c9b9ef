//! A compacted topic of one partition that many processes write, and each of them follows.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::store::BARRIER;
use super::stored;
use crate::kafka::{Expiring, Retention};
use crate::{Cluster, Isolation, KafkaSettings, Reader, Received, SinkError, TopicSpec};

const READ_BACK: Duration = Duration::from_secs(30);

/// What a journal's records add up to.
pub trait Fold: Default + Send + 'static {
    fn absorb(&mut self, key: &str, record: &Received<'_>) -> Result<(), SinkError>;
}

pub struct Journal<F> {
    topic: String,
    cluster: Cluster,
    /// A cluster's writes cannot be told apart, so they take turns.
    writing: Mutex<()>,
    followed: Arc<Followed<F>>,
}

#[derive(Default)]
struct Followed<F> {
    /// With the offset of the next record.
    state: Mutex<(F, i64)>,
    moved: Condvar,
}

impl Received<'_> {
    /// Its value, as a journal or a store wrote it.
    pub fn content<T: DeserializeOwned>(&self) -> Result<Option<T>, SinkError> {
        stored::decode(self)
    }
}

impl<F: Fold> Journal<F> {
    /// Creates the topic unless it exists, and reads all of it. It fails on a record that is not ours.
    pub fn open(kafka: &KafkaSettings, topic: &str, replicas: i32) -> Result<Self, SinkError> {
        let (cluster, reader) =
            (Cluster::connect(kafka)?, Reader::new(kafka, Isolation::Committed)?);
        let found = cluster.ensure_topic(topic, &TopicSpec::for_state(replicas))?;
        let (followed, spans) = (Arc::<Followed<F>>::default(), cluster.spans(topic)?);
        reader.read(topic, &spans, |record| followed.absorb(&record))?;
        let facts = cluster.topic_facts(topic, found)?;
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
        let next = followed.lock().1.max(spans.first().map_or(0, |span| span.end));
        followed.lock().1 = next;
        reader.follow(topic, [(0, next)])?;
        let following = Arc::downgrade(&followed);
        thread::spawn(move || follow(&reader, &following));
        let journal = Self { topic: topic.into(), cluster, writing: Mutex::default(), followed };
        // A leader that was just elected may have given too early an end. A write's offset never is.
        journal.remove(BARRIER).map(|()| journal)
    }

    pub fn read<T>(&self, look: impl FnOnce(&mut F) -> T) -> T {
        look(&mut self.followed.lock().0)
    }

    /// Returns once the record has been read back, and so all that was written before it.
    pub fn put(&self, key: &str, content: &impl Serialize) -> Result<(), SinkError> {
        self.write(key, Some(&stored::encode(content)))
    }

    pub fn remove(&self, key: &str) -> Result<(), SinkError> {
        self.write(key, None)
    }

    fn write(&self, key: &str, value: Option<&[u8]>) -> Result<(), SinkError> {
        let turn = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let offset = self.cluster.append(&self.topic, key, value)?;
        drop(turn);
        self.reach(offset + 1, READ_BACK)
    }

    /// Returns once all that any process had written is read.
    pub fn catch_up(&self, wait: Duration) -> Result<(), SinkError> {
        self.reach(self.cluster.end_within(&self.topic, wait)?, wait)
    }

    fn reach(&self, end: i64, wait: Duration) -> Result<(), SinkError> {
        let is_behind = |(_, next): &mut (F, i64)| *next < end;
        let waited = self.followed.moved.wait_timeout_while(self.followed.lock(), wait, is_behind);
        match waited.unwrap_or_else(PoisonError::into_inner).1.timed_out() {
            true => {
                Err(SinkError::Unavailable(format!("Kafka: reading {}: timed out", self.topic)))
            }
            false => Ok(()),
        }
    }
}

impl<F: Fold> Followed<F> {
    fn lock(&self) -> MutexGuard<'_, (F, i64)> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn absorb(&self, record: &Received<'_>) -> Result<(), SinkError> {
        let (fold, next) = &mut *self.lock();
        *next = record.offset + 1;
        self.moved.notify_all();
        record.content::<serde::de::IgnoredAny>()?;
        fold.absorb(str::from_utf8(record.key.unwrap_or_default()).unwrap_or_default(), record)
    }
}

fn follow<F: Fold>(reader: &Reader, followed: &Weak<Followed<F>>) {
    while let Some(followed) = followed.upgrade() {
        if let Err(error) = reader.poll(Duration::from_secs(1), |record| followed.absorb(&record)) {
            tracing::warn!("{error}");
        }
    }
}
