//! Reads topics by position, in no consumer group.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::Cluster;
use super::faults::{Acl, PATIENCE, failed, persist};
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
    pub(crate) message: Option<&'a BorrowedMessage<'a>>,
}

pub struct Reader {
    consumer: Arc<BaseConsumer<Watcher>>,
}

impl Cluster {
    /// One for each of the topic's partitions, and none if it does not exist.
    pub fn spans(&self, topic: &str) -> Result<Vec<Span>, SinkError> {
        let partitions = self.find_topic(topic)?.map_or(0, |(_, partitions)| partitions as i32);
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
        mut each: impl FnMut(Received<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let doing = format!("reading {topic}");
        let mut unread: Vec<_> = spans.iter().filter(|span| span.start < span.end).collect();
        for span in &unread {
            let stable_end =
                || match self.consumer.fetch_watermarks(topic, span.partition, PATIENCE) {
                    Ok((_, stable)) if stable < span.end => {
                        Err(failed(&doing, "a transaction stays open"))
                    }
                    outcome => Ok(outcome),
                };
            persist(LONGEST_TRANSACTION, stable_end)?.map_err(|error| failed(&doing, error))?;
        }
        self.follow(topic, unread.iter().map(|span| (span.partition, span.start)))?;
        let mut last_heard = Instant::now();
        while !unread.is_empty() {
            match self.consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => {
                    let (partition, next) = (message.partition(), message.offset() + 1);
                    unread.retain(|span| span.partition != partition || next < span.end);
                    each(received(&message))?;
                    last_heard = Instant::now();
                }
                Some(Err(KafkaError::PartitionEOF(partition))) => {
                    unread.retain(|span| span.partition != partition);
                }
                Some(Err(KafkaError::MessageConsumption(Code::TopicAuthorizationFailed))) => {
                    return Err(Acl::Topic("Read", topic).missing().into());
                }
                _ if last_heard.elapsed() < PATIENCE => {}
                Some(Err(error)) => return Err(failed(&doing, error).into()),
                None => return Err(failed(&doing, "timed out").into()),
            }
        }
        let done =
            self.consumer.assignment().and_then(|all| self.consumer.incremental_unassign(&all));
        Ok(done.map_err(|error| failed(&doing, error))?)
    }

    /// Adds partitions, each from an offset, to those that [`poll`](Self::poll) reads.
    pub fn follow(
        &self,
        topic: &str,
        starts: impl IntoIterator<Item = (i32, i64)>,
    ) -> Result<(), SinkError> {
        let mut list = TopicPartitionList::new();
        let mut starts = starts.into_iter();
        starts
            .try_for_each(|(partition, at)| {
                list.add_partition_offset(topic, partition, Offset::Offset(at))
            })
            .and_then(|()| self.consumer.incremental_assign(&list))
            .map_err(|error| failed(&format!("reading {topic}"), error))
    }

    /// Gives `each` the next record, if one comes within `wait`, and says whether one did.
    /// librdkafka retries what fails meanwhile.
    pub fn poll<E: From<SinkError>>(
        &self,
        wait: Duration,
        each: impl FnOnce(Received<'_>) -> Result<(), E>,
    ) -> Result<bool, E> {
        match self.consumer.poll(wait) {
            Some(Ok(message)) => each(received(&message)).map(|()| true),
            Some(Err(KafkaError::MessageConsumption(Code::TopicAuthorizationFailed))) => {
                // The error does not say which.
                let all = self.consumer.assignment().unwrap_or_default().to_topic_map();
                let topics: BTreeSet<_> = all.keys().map(|(topic, _)| topic.as_str()).collect();
                Err(Acl::Topic("Read", &Vec::from_iter(topics).join(" or ")).missing().into())
            }
            _ => Ok(false),
        }
    }
}

impl Received<'_> {
    pub fn timestamp(&self) -> Option<i64> {
        self.message?.timestamp().to_millis()
    }

    pub fn header_names(&self) -> Vec<String> {
        let headers = self.message.and_then(Message::headers).into_iter().flat_map(Headers::iter);
        headers.map(|header| header.key.to_owned()).collect()
    }
}

fn received<'a>(message: &'a BorrowedMessage<'_>) -> Received<'a> {
    Received {
        topic: message.topic(),
        partition: message.partition(),
        offset: message.offset(),
        key: message.key(),
        value: message.payload(),
        message: Some(message),
    }
}
