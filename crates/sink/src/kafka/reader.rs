//! Reads topics by position, in no consumer group.
//!
//! Invariant: a read ends only at or past the end of each span. A leader that was just elected can
//! report a lower end than its predecessor did, so the end that a fetch reports counts only if it
//! is as high. See `a_leader_that_is_behind_never_gives_an_older_checkpoint`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};

use super::Cluster;
use super::ends::partition_ends;
use super::faults::{Acl, PATIENCE, REMINDER, failed, persist};
use super::ffi::{self, Fetched, Message};
use super::watcher::Watcher;
use crate::{KafkaSettings, SinkError};

/// An open transaction can hold readers back for its whole time-out, which is at most this.
const LONGEST_TRANSACTION: Duration = Duration::from_secs(16 * 60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    Committed,
    Uncommitted,
}

/// The offsets that a partition had at some moment. The end counts open transactions.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub partition: i32,
    pub start: i64,
    pub end: i64,
}

pub struct Received<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub offset: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub(crate) message: Option<Message<'a>>,
}

pub struct Reader {
    consumer: Arc<BaseConsumer<Watcher>>,
}

impl Cluster {
    /// One for each of the topic's partitions, and none if it does not exist.
    pub fn spans(&self, topic: &str) -> Result<Vec<Span>, SinkError> {
        let partitions = self.describe_topic(topic)?.map_or(0, |(_, partitions)| partitions as i32);
        let span = |partition| {
            self.watermarks(topic, partition).map(|(start, end)| Span { partition, start, end })
        };
        (0..partitions).map(span).collect()
    }

    /// Whether the topic has a committed record.
    pub fn holds_records(&self, topic: &str, settings: &KafkaSettings) -> Result<bool, SinkError> {
        let spans = self.spans(topic)?;
        if spans.iter().all(|span| span.start == span.end) {
            return Ok(false);
        }
        // The first record ends the read, with no error.
        match Reader::new(settings, Isolation::Committed)?.read(topic, &spans, |_| Err(None)) {
            Ok(()) => Ok(false),
            Err(error) => error.map_or(Ok(true), Err),
        }
    }
}

impl Reader {
    pub fn new(settings: &KafkaSettings, isolation: Isolation) -> Result<Self, SinkError> {
        let is_committed = isolation == Isolation::Committed;
        let consumer = settings.client(&[
            // librdkafka assigns partitions only with a group's name. The group is never joined.
            ("group.id", &settings.client_id),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "earliest"),
            ("isolation.level", if is_committed { "read_committed" } else { "read_uncommitted" }),
            ("check.crcs", "true"),
            ("fetch.wait.max.ms", "200"),
            ("fetch.queue.backoff.ms", "2"),
            ("queued.max.messages.kbytes", "2048"),
            ("fetch.max.bytes", "2097152"),
            ("receive.message.max.bytes", "2147483647"),
        ])?;
        Ok(Self { consumer })
    }

    /// Gives `each` all that the spans cover, and perhaps a few later records, in each partition's
    /// order. It first waits for the transactions that were open within them. Running out of time
    /// is an error, since a slow topic and an empty one look alike.
    pub fn read<E: From<SinkError>>(
        &self,
        topic: &str,
        spans: &[Span],
        each: impl FnMut(Received<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.read_topics(&Vec::from_iter(spans.iter().map(|span| (topic, *span))), each)
    }

    /// The same for the spans of many topics, side by side. A partition may have one span.
    pub fn read_topics<E: From<SinkError>>(
        &self,
        spans: &[(&str, Span)],
        mut each: impl FnMut(Received<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let spans: Vec<_> =
            spans.iter().copied().filter(|(_, span)| span.start < span.end).collect();
        self.await_transactions(&spans)?;
        self.assign(spans.iter().map(|(topic, span)| (*topic, span.partition, span.start)))?;
        // For each topic, where each partition that is not yet read must reach.
        let mut unread = BTreeMap::<&str, BTreeMap<i32, i64>>::new();
        for (topic, span) in &spans {
            unread.entry(topic).or_default().insert(span.partition, span.end);
        }
        let (mut last_heard, mut cause) = (Instant::now(), None);
        while let Some((&first, _)) = unread.first_key_value() {
            let take = |fetched: Fetched<'_>| {
                let (topic, partition, next) = match &fetched {
                    Fetched::Record(message) => {
                        each(received(*message))?;
                        last_heard = Instant::now();
                        (message.topic(), message.partition(), message.offset() + 1)
                    }
                    Fetched::End { topic, partition, offset } => {
                        (topic.as_str(), *partition, *offset)
                    }
                    Fetched::Error(Code::TopicAuthorizationFailed) => {
                        return Err(E::from(self.denial()));
                    }
                    Fetched::Error(code) => {
                        cause = Some(*code);
                        return Ok(());
                    }
                };
                if let Some(ends) = unread.get_mut(topic)
                    && ends.get(&partition).is_some_and(|&end| next >= end)
                {
                    ends.remove(&partition);
                    last_heard = Instant::now();
                    if ends.is_empty() {
                        unread.remove(topic);
                    }
                }
                Ok(())
            };
            ffi::fetch(&self.consumer, Duration::from_millis(100), take).transpose()?;
            if last_heard.elapsed() >= PATIENCE {
                let cause = cause.map_or("timed out short of its end".into(), |it| it.to_string());
                return Err(failed(&format!("reading {first}"), cause).into());
            }
        }
        let done =
            self.consumer.assignment().and_then(|all| self.consumer.incremental_unassign(&all));
        Ok(done.map_err(|error| failed("ending a read", error))?)
    }

    fn await_transactions(&self, spans: &[(&str, Span)]) -> Result<(), SinkError> {
        let places: Vec<_> = spans.iter().map(|(topic, span)| (*topic, span.partition)).collect();
        let have_ended = || {
            let stable =
                persist(PATIENCE, || partition_ends(self.consumer.client(), &places, REMINDER));
            let mut pairs = spans.iter().zip(stable.iter().flatten());
            match pairs.find(|((_, span), stable)| **stable < span.end) {
                Some(((topic, _), _)) => {
                    Err(failed(&format!("reading {topic}"), "a transaction stays open"))
                }
                // A failure to ask gets no such long wait.
                None => Ok(stable.map(drop)),
            }
        };
        persist(LONGEST_TRANSACTION, have_ended)?
    }

    /// Adds partitions, each from an offset, to those that [`poll`](Self::poll) reads.
    pub fn follow(
        &self,
        topic: &str,
        starts: impl IntoIterator<Item = (i32, i64)>,
    ) -> Result<(), SinkError> {
        self.assign(starts.into_iter().map(|(partition, at)| (topic, partition, at)))
    }

    fn assign<'t>(
        &self,
        starts: impl Iterator<Item = (&'t str, i32, i64)>,
    ) -> Result<(), SinkError> {
        let mut list = TopicPartitionList::new();
        for (topic, partition, at) in starts {
            let added = list.add_partition(topic, partition).set_offset(Offset::Offset(at));
            added.map_err(|error| failed(&format!("reading {topic}"), error))?;
        }
        self.consumer.incremental_assign(&list).map_err(|error| failed("beginning a read", error))
    }

    /// Gives `each` the next record, if one comes within `wait`, and says whether one did.
    /// librdkafka retries what fails meanwhile.
    pub fn poll<E: From<SinkError>>(
        &self,
        wait: Duration,
        each: impl FnOnce(Received<'_>) -> Result<(), E>,
    ) -> Result<bool, E> {
        let take = |fetched: Fetched<'_>| match fetched {
            Fetched::Record(message) => each(received(message)).map(|()| true),
            Fetched::Error(Code::TopicAuthorizationFailed) => Err(self.denial().into()),
            _ => Ok(false),
        };
        ffi::fetch(&self.consumer, wait, take).unwrap_or(Ok(false))
    }

    /// librdkafka's error does not say which topic may not be read.
    fn denial(&self) -> SinkError {
        let all = self.consumer.assignment().unwrap_or_default().to_topic_map();
        let topics: BTreeSet<_> = all.keys().map(|(topic, _)| topic.as_str()).collect();
        Acl::Topic("Read", &Vec::from_iter(topics).join(" or ")).missing()
    }
}

impl Received<'_> {
    pub fn timestamp(&self) -> Option<i64> {
        self.message?.timestamp()
    }

    pub fn header_names(&self) -> Vec<String> {
        self.message.into_iter().flat_map(Message::headers).map(|(name, _)| name.into()).collect()
    }
}

fn received(message: Message<'_>) -> Received<'_> {
    Received {
        topic: message.topic(),
        partition: message.partition(),
        offset: message.offset(),
        key: message.key(),
        value: message.value(),
        message: Some(message),
    }
}
