//! Reads topics by offset, without joining a consumer group.
//!
//! Invariant: a read ends only at or past the end of each span. A leader that was just elected can
//! report a lower end than its predecessor did, so an end that a fetch reports counts only if it
//! reaches the span's end. See `a_leader_that_is_behind_never_gives_an_older_checkpoint`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};
use rowcast_engine::kafka::Span;
use rowcast_engine::settings::Tls;
use rowcast_records::format::Side;
use rowcast_records::framing::{Framing, is_framing_header};

use super::context::Context;
use super::ends::partition_ends;
use super::errors::{Acl, failed, unavailable};
use super::ffi::events::{Fetched, Message, fetch};
use super::retry::{ATTEMPT_TIMEOUT, REQUEST_TIMEOUT, retry_for};
use super::settings::KafkaSettings;
use crate::error::SinkError;

/// An open transaction can hold readers back for its whole time-out, which is at most this.
const LONGEST_TRANSACTION: Duration = Duration::from_secs(16 * 60);
/// librdkafka remembers every topic that it has read, and searches them all at each fetch. So a
/// consumer is replaced once it has read this many.
const TOPICS_PER_CONSUMER: usize = 250;

/// Kafka's `isolation.level`: whether the records of open and aborted transactions are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    Committed,
    Uncommitted,
}

/// A record that was read, borrowed from librdkafka's buffer.
pub struct Received<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub offset: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    message: Message<'a>,
}

/// A consumer that reads the offsets that it is told to read, and commits none.
pub struct Reader {
    consumer: RefCell<Arc<BaseConsumer<Context>>>,
    /// The topics that `consumer` has read.
    topics: RefCell<BTreeSet<String>>,
    /// The next offset of each partition that is followed, by its topic.
    followed: RefCell<BTreeMap<String, BTreeMap<i32, i64>>>,
    /// The certificates that `consumer` was made with.
    tls: RefCell<Arc<Tls>>,
    settings: KafkaSettings,
    isolation: Isolation,
    wait_millis: &'static str,
}

impl Reader {
    pub fn new(settings: &KafkaSettings, isolation: Isolation) -> Result<Self, SinkError> {
        Self::with_fetch_wait(settings, isolation, "200")
    }

    /// A reader for many reads in a row. A broker holds the fetch that finds a partition's end, and
    /// the next read waits behind that fetch, so it is held only briefly. Do not
    /// [`follow`](Self::follow) with this reader, which would ask an idle broker without a pause.
    pub fn for_many_reads(
        settings: &KafkaSettings,
        isolation: Isolation,
    ) -> Result<Self, SinkError> {
        Self::with_fetch_wait(settings, isolation, "5")
    }

    fn with_fetch_wait(
        settings: &KafkaSettings,
        isolation: Isolation,
        wait_millis: &'static str,
    ) -> Result<Self, SinkError> {
        let is_committed = isolation == Isolation::Committed;
        let tls = RefCell::new(settings.security.tls.get());
        let consumer = settings.client(&[
            // librdkafka assigns partitions only with a group's name. The group is never joined.
            ("group.id", &settings.client_id),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "earliest"),
            ("isolation.level", if is_committed { "read_committed" } else { "read_uncommitted" }),
            ("check.crcs", "true"),
            ("fetch.wait.max.ms", wait_millis),
            ("fetch.queue.backoff.ms", "2"),
            ("queued.max.messages.kbytes", "2048"),
            ("fetch.max.bytes", "2097152"),
            ("receive.message.max.bytes", "2147483647"),
        ])?;
        let (consumer, settings) = (RefCell::new(consumer), settings.clone());
        let (topics, followed) = Default::default();
        Ok(Self { consumer, topics, followed, tls, settings, isolation, wait_millis })
    }

    fn consumer(&self) -> Arc<BaseConsumer<Context>> {
        self.consumer.borrow().clone()
    }

    /// Whether the certificates were replaced, so that the reader may not be able to connect again.
    fn is_outdated(&self) -> bool {
        self.settings.security.tls.has_replaced(&self.tls.borrow())
    }

    /// Starts again with a new consumer, which has no partition.
    fn renew(&self) -> Result<(), SinkError> {
        let new = Self::with_fetch_wait(&self.settings, self.isolation, self.wait_millis)?;
        self.consumer.swap(&new.consumer);
        self.tls.swap(&new.tls);
        self.topics.take();
        Ok(())
    }

    fn renew_before(&self, spans: &[(&str, Span)]) -> Result<(), SinkError> {
        if self.topics.borrow().len() >= TOPICS_PER_CONSUMER || self.is_outdated() {
            self.renew()?;
        }
        self.topics.borrow_mut().extend(spans.iter().map(|(topic, _)| topic.to_string()));
        Ok(())
    }

    /// Gives `each` the records that the spans cover, and perhaps a few later ones, in each
    /// partition's order. It first waits for the transactions that were open within the spans.
    /// Running out of time is an error, since a slow topic and an empty topic look alike.
    /// An error of `each` ends the read at once, and the reader can then be used again.
    pub fn read<E: From<SinkError>>(
        &self,
        topic: &str,
        spans: &[Span],
        each: impl FnMut(Received<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.read_topics(&Vec::from_iter(spans.iter().map(|span| (topic, *span))), each)
    }

    /// Like [`read`](Self::read), for many topics side by side. A partition may have only one span.
    pub fn read_topics<E: From<SinkError>>(
        &self,
        spans: &[(&str, Span)],
        each: impl FnMut(Received<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let spans: Vec<_> =
            spans.iter().copied().filter(|(_, span)| span.start < span.end).collect();
        self.renew_before(&spans)?;
        self.await_transactions(&spans)?;
        self.assign(spans.iter().map(|(topic, span)| (*topic, span.partition, span.start)))?;
        let read = self.fetch_to_ends(&spans, each);
        // A partition that stayed assigned after a failure would fail the next read of it.
        let consumer = self.consumer();
        self.followed.take();
        let unassigned = consumer.assignment().and_then(|all| consumer.incremental_unassign(&all));
        read?;
        Ok(unassigned.map_err(|error| failed("ending a read", error))?)
    }

    /// Fetches from the assigned partitions until each has reached the end of its span.
    fn fetch_to_ends<E: From<SinkError>>(
        &self,
        spans: &[(&str, Span)],
        mut each: impl FnMut(Received<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        // For each topic, the partitions that are not yet read to the end, and those ends.
        let mut unread = BTreeMap::<&str, BTreeMap<i32, i64>>::new();
        for (topic, span) in spans {
            unread.entry(topic).or_default().insert(span.partition, span.end);
        }
        let (consumer, mut last_progress, mut last_error) = (self.consumer(), Instant::now(), None);
        while let Some((&first, _)) = unread.first_key_value() {
            let take = |fetched: Fetched<'_>| {
                let (topic, partition, next) = match &fetched {
                    Fetched::Record(message) => {
                        self.give(*message, &mut each)?;
                        last_progress = Instant::now();
                        (message.topic(), message.partition(), message.offset() + 1)
                    }
                    Fetched::End { topic, partition, offset } => {
                        (topic.as_str(), *partition, *offset)
                    }
                    Fetched::Error(Code::TopicAuthorizationFailed) => {
                        return Err(E::from(self.missing_acl()));
                    }
                    Fetched::Error(code) => {
                        last_error = Some(*code);
                        return Ok(());
                    }
                };
                if let Some(ends) = unread.get_mut(topic)
                    && ends.get(&partition).is_some_and(|&end| next >= end)
                {
                    ends.remove(&partition);
                    last_progress = Instant::now();
                    if ends.is_empty() {
                        unread.remove(topic);
                    }
                }
                Ok(())
            };
            fetch(&consumer, Duration::from_millis(100), take).transpose()?;
            if last_progress.elapsed() >= REQUEST_TIMEOUT {
                let doing = format!("reading {first}");
                return Err(E::from(match last_error {
                    Some(code) => failed(&doing, code),
                    None => unavailable(&doing, "timed out short of its end"),
                }));
            }
        }
        Ok(())
    }

    /// Waits until each partition's last stable offset has reached the end of its span.
    fn await_transactions(&self, spans: &[(&str, Span)]) -> Result<(), SinkError> {
        let partitions: Vec<_> = spans.iter().map(|(topic, it)| (*topic, it.partition)).collect();
        let stable_ends = || partition_ends(self.consumer().client(), &partitions, ATTEMPT_TIMEOUT);
        // Only an open transaction is worth the long wait, so the request's own failure is wrapped
        // in `Ok`, which ends the outer retries.
        retry_for(LONGEST_TRANSACTION, || {
            let ends = match retry_for(REQUEST_TIMEOUT, stable_ends) {
                Ok(ends) => ends,
                Err(error) => return Ok(Err(error)),
            };
            match spans.iter().zip(ends).find(|((_, span), end)| *end < span.end) {
                Some(((topic, _), _)) => {
                    Err(unavailable(&format!("reading {topic}"), "a transaction stays open"))
                }
                None => Ok(Ok(())),
            }
        })?
    }

    /// The parts of the spans from the first record on whose time is `millis` since 1970 or later.
    pub fn spans_since(
        &self,
        topic: &str,
        spans: &[Span],
        millis: i64,
    ) -> Result<Vec<Span>, SinkError> {
        let search = |span: &Span| {
            let mut list = TopicPartitionList::new();
            list.add_partition_offset(topic, span.partition, Offset::Offset(millis.max(0)))?;
            let found = self.consumer().offsets_for_times(list, ATTEMPT_TIMEOUT)?;
            let mut start = span.end;
            for element in found.elements() {
                element.error()?;
                if let Offset::Offset(offset) = element.offset() {
                    start = offset.clamp(span.start, span.end.max(span.start));
                }
            }
            Ok::<_, KafkaError>(Span { start, ..*span })
        };
        let doing = format!("searching {topic} by time");
        let retried =
            |span| retry_for(REQUEST_TIMEOUT, || search(span).map_err(|it| failed(&doing, it)));
        spans.iter().map(retried).collect()
    }

    /// Adds partitions, each from an offset, to those that [`poll`](Self::poll) reads.
    pub fn follow(
        &self,
        topic: &str,
        starts: impl IntoIterator<Item = (i32, i64)>,
    ) -> Result<(), SinkError> {
        let starts = Vec::from_iter(starts);
        self.assign(starts.iter().map(|&(partition, at)| (topic, partition, at)))?;
        self.followed.borrow_mut().entry(topic.into()).or_default().extend(starts);
        Ok(())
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
        self.consumer().incremental_assign(&list).map_err(|error| failed("beginning a read", error))
    }

    /// Gives `each` the next record, if one comes within `wait`, and says whether one did.
    /// librdkafka itself retries a fetch that fails, so only a missing ACL is an error here.
    pub fn poll<E: From<SinkError>>(
        &self,
        wait: Duration,
        each: impl FnOnce(Received<'_>) -> Result<(), E>,
    ) -> Result<bool, E> {
        if self.is_outdated() {
            self.renew()?;
            self.followed
                .take()
                .into_iter()
                .try_for_each(|(topic, starts)| self.follow(&topic, starts))?;
        }
        let take = |fetched: Fetched<'_>| match fetched {
            Fetched::Record(message) => {
                if let Some(next) = self.followed.borrow_mut().get_mut(message.topic()) {
                    next.insert(message.partition(), message.offset() + 1);
                }
                self.give(message, each).map(|()| true)
            }
            Fetched::Error(Code::TopicAuthorizationFailed) => Err(self.missing_acl().into()),
            _ => Ok(false),
        };
        fetch(&self.consumer(), wait, take).unwrap_or(Ok(false))
    }

    fn give<T>(&self, message: Message<'_>, each: impl FnOnce(Received<'_>) -> T) -> T {
        let ([key_framing, value_framing], [key, value]) =
            (self.settings.framings, &mut [const { Vec::new() }; 2]);
        let header = |name: &str| message.headers().filter(|it| it.0 == name).last()?.1;
        each(Received {
            topic: message.topic(),
            partition: message.partition(),
            offset: message.offset(),
            key: message.key().map(|it| key_framing.unframe(it, Side::Key, header, key)),
            value: message.value().map(|it| value_framing.unframe(it, Side::Value, header, value)),
            message,
        })
    }

    /// librdkafka's error does not say which topic may not be read, so this names all of them.
    fn missing_acl(&self) -> SinkError {
        let all = match self.consumer().assignment() {
            Ok(assignment) => assignment.to_topic_map(),
            Err(_) => return failed("reading", Code::TopicAuthorizationFailed),
        };
        let topics: BTreeSet<_> = all.keys().map(|(topic, _)| topic.as_str()).collect();
        Acl::Topic("Read", &Vec::from_iter(topics).join(" or ")).missing()
    }
}

impl Received<'_> {
    /// In milliseconds since 1970.
    pub fn timestamp(&self) -> Option<i64> {
        self.message.timestamp()
    }

    /// How the key and the value name their schemas in Kafka, whatever the connector's framing is.
    pub fn framings(&self) -> [Option<Framing>; 2] {
        let has_header = |name: &str| self.message.headers().any(|it| it.0 == name);
        [(self.message.key(), Side::Key), (self.message.value(), Side::Value)]
            .map(|(part, side)| Framing::of(part?, side, has_header))
    }

    pub fn header_names(&self) -> Vec<String> {
        self.message
            .headers()
            .filter(|it| !is_framing_header(it.0))
            .map(|(name, _)| name.into())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::mocking::MockCluster;

    use super::*;
    use crate::kafka::{Cluster, Security};

    #[test]
    fn a_read_that_was_ended_early_can_be_made_again() {
        let broker = MockCluster::new(1).unwrap();
        broker.create_topic("t", 1, 1).unwrap();
        let settings = KafkaSettings {
            bootstrap_servers: broker.bootstrap_servers(),
            client_id: "test".into(),
            connect_timeout: REQUEST_TIMEOUT,
            security: Security::default(),
            framings: Default::default(),
        };
        let cluster = Cluster::connect(&settings).unwrap();
        for key in ["a", "b", "c"] {
            cluster.append("t", key, None).unwrap();
        }
        let reader = Reader::new(&settings, Isolation::Uncommitted).unwrap();
        let spans = [Span { partition: 0, start: 0, end: 3 }];
        let ended = reader.read("t", &spans, |_| Err(SinkError::Internal("enough")));
        assert!(matches!(ended, Err(SinkError::Internal("enough"))));

        let mut offsets = Vec::new();
        let read = reader.read("t", &spans, |record| {
            offsets.push(record.offset);
            Ok::<_, SinkError>(())
        });
        read.unwrap();
        assert_eq!(offsets, [0, 1, 2]);
    }
}
