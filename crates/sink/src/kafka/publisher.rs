//! The transactional producer.
//!
//! Invariant: a transaction commits only if every record sent in it was acknowledged. After any
//! error this producer is finished, and its successor's fence aborts what it left open.
//!
//! It is finished too once a commit was sent twice. The first request may yet arrive, and would end
//! whichever transaction is then open (KAFKA-17754); under a new epoch it is refused. See the fault
//! `commit arrives late` of `make chaos`.

use std::fmt::Display;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use rdkafka::error::KafkaError;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer};

use super::access::is_timeout_refusal;
use super::backlog::{Backlog, Sent};
use super::faults::{Acl, PATIENCE, REMINDER, Stall, failed, is_denial};
use super::{Cluster, TopicFacts, ffi};
use crate::record::Record;
use crate::{SinkError, Stage};

/// librdkafka's own ceiling for a record.
const MAX_RECORD_BYTES: usize = 1_000_000_000;

/// librdkafka counts its unread reports together with the records that wait.
const MAX_REPORTS: i32 = 1000;
const HAS_FAILED: &str = "the producer has failed";

/// A topic that a publisher has been told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topic(pub(crate) u32);

#[derive(Clone, Copy, Debug)]
pub struct Destination {
    pub(crate) topic: Topic,
    pub(crate) max_bytes: usize,
    pub(crate) is_compacted: bool,
    pub(crate) partitions: i32,
}

pub struct Publisher {
    producer: ffi::Producer,
    /// Each with its number of partitions.
    topics: Vec<(String, usize)>,
    indexes: HashMap<String, u32>,
    batch_bytes: usize,
    timeout: Duration,
    open_since: Option<Instant>,
    transactional_id: String,
    /// Why it may not be used. Set while a send or a commit is under way, and left set if it fails.
    finished: Option<&'static str>,
    backlog: Backlog,
    /// The topics that were sent to since `take_written`.
    written: HashSet<u32>,
}

impl Publisher {
    /// Fences every earlier producer with this id, and ends its open transaction.
    pub fn fence(
        cluster: &Cluster,
        transactional_id: &str,
        timeout: Duration,
        batch_bytes: usize,
        overrides: &[(String, String)],
    ) -> Result<Self, SinkError> {
        let numbers = [timeout.as_millis() as usize, batch_bytes, MAX_RECORD_BYTES];
        let [timeout_ms, batch_size, max_record] = numbers.map(|number| number.to_string());
        let mut settings = vec![
            ("transactional.id", transactional_id),
            ("transaction.timeout.ms", &timeout_ms),
            ("batch.size", &batch_size),
            ("message.max.bytes", &max_record),
            // Java's hash, so that a key goes where Debezium sent it.
            ("partitioner", "murmur2_random"),
            ("delivery.report.only.error", "true"),
            // Only these lines tell of every lost connection.
            ("debug", "broker"),
            ("topic.metadata.propagation.max.ms", "5000"),
            // We do the waiting ourselves: a full queue would refuse a part of a batch.
            ("queue.buffering.max.messages", "0"),
            ("queue.buffering.max.kbytes", "2147483647"),
        ];
        settings.extend(overrides.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let producer = ffi::Producer::new(cluster.settings.client(&settings)?);
        producer.safe.init_transactions(PATIENCE).map_err(|error| match error.to_string() {
            cause if is_timeout_refusal(&cause) => SinkError::Refused(format!(
                "Kafka: {cause}. Fix: lower producer.override.transaction.timeout.ms"
            )),
            cause => Acl::TransactionalId("Write", transactional_id)
                .failed("starting transactions", cause),
        })?;
        let (topics, indexes) = Default::default();
        Ok(Self {
            producer,
            topics,
            indexes,
            batch_bytes,
            timeout,
            open_since: None,
            transactional_id: transactional_id.into(),
            finished: None,
            backlog: Backlog::new(batch_bytes),
            written: HashSet::default(),
        })
    }

    pub fn destination(&mut self, facts: &TopicFacts) -> Result<Destination, SinkError> {
        let TopicFacts { max_bytes, is_compacted, partitions, .. } = *facts;
        if max_bytes < self.batch_bytes {
            return Err(SinkError::BatchesTooLarge(max_bytes));
        }
        let (topic, max_bytes) =
            (self.topic(&facts.name, partitions as usize)?, max_bytes.min(MAX_RECORD_BYTES));
        Ok(Destination { topic, max_bytes, is_compacted, partitions })
    }

    pub(crate) fn topic(&mut self, name: &str, partitions: usize) -> Result<Topic, SinkError> {
        if let Some(&index) = self.indexes.get(name) {
            return Ok(Topic(index));
        }
        self.producer.add_topic(name).map_err(|code| failed(name, code))?;
        let index = self.topics.len() as u32;
        self.topics.push((name.into(), partitions));
        self.indexes.insert(name.into(), index);
        Ok(Topic(index))
    }

    pub fn take_written(&mut self) -> impl Iterator<Item = &str> {
        self.written
            .drain()
            .filter_map(|index| self.topics.get(index as usize).map(|(name, _)| name.as_str()))
    }

    /// When the open transaction began.
    pub fn open_since(&self) -> Option<Instant> {
        self.open_since
    }

    /// Sends the stage's settled records within the open transaction, or a new one.
    pub fn send(&mut self, stage: &mut Stage) -> Result<(), SinkError> {
        let records = stage.settled();
        if records.is_empty() {
            return Ok(());
        }
        self.enter()?;
        if self.open_since.is_none() {
            self.producer
                .safe
                .begin_transaction()
                .map_err(|error| self.failed("beginning", error))?;
            self.open_since = Some(Instant::now());
        }
        let is_alike = |a: &Record, b: &Record| {
            (a.topic, a.partition) == (b.topic, b.partition) && a.is_bare() && b.is_bare()
        };
        for run in records.chunk_by(is_alike) {
            self.produce(stage, run)?;
        }
        self.backlog.push(Sent {
            records: records.len(),
            bytes: records.iter().map(|record| record.size as usize).sum(),
            batched_bytes: records.iter().map(|record| record.key_and_value_size() as usize).sum(),
        });
        stage.drop_settled();
        self.wait_while(Backlog::is_full)?;
        self.finished = None;
        Ok(())
    }

    fn enter(&mut self) -> Result<(), SinkError> {
        match self.finished.replace(HAS_FAILED) {
            Some(reason) => Err(failed("sending", reason)),
            None => Ok(()),
        }
    }

    /// `run` is bare records for one topic and partition, or one that is not bare.
    fn produce(&mut self, stage: &Stage, run: &[Record]) -> Result<(), SinkError> {
        let Some(first) = run.first() else { return Ok(()) };
        let index = first.topic.0 as usize;
        self.written.insert(first.topic.0);
        let Some((name, partitions)) = self.topics.get(index) else {
            return Err(failed("sending", "the topic belongs to another producer"));
        };
        let bytes = run.iter().map(|record| record.key_and_value_size() as usize).sum();
        self.backlog.note_topic(first.topic.0, *partitions, bytes);
        let sent = if first.is_bare() {
            let parts = run.iter().map(|record| stage.view(record)).map(|it| [it.key, it.value]);
            self.producer
                .produce(index, first.partition, parts)
                .map_err(KafkaError::MessageProduction)
        } else {
            let staged = stage.view(first);
            let add = |all: OwnedHeaders, (key, value)| all.insert(Header { key, value });
            let mut record =
                BaseRecord::to(name).headers(staged.headers().fold(OwnedHeaders::new(), add));
            (record.key, record.payload) = (staged.key, staged.value);
            (record.partition, record.timestamp) = (first.partition, first.timestamp);
            self.producer.safe.send(record).map_err(|(error, _)| error)
        };
        sent.map_err(|error| match is_denial(&error) {
            true => Acl::Topic("Write", name).missing(),
            false => self.failed(&format!("sending to {name}"), error),
        })
    }

    /// Each record's own time-out ends this.
    fn wait_while(&mut self, holds: impl Fn(&Backlog) -> bool) -> Result<(), SinkError> {
        let mut stall = Stall::begin_alert();
        loop {
            self.check(&mut stall)?;
            self.backlog.shrink_to(self.producer.safe.in_flight_count().try_into().unwrap_or(0));
            if !holds(&self.backlog) {
                return Ok(());
            } else if self.backlog.moves_unflushed() {
                self.producer.safe.poll(Duration::from_millis(1));
            } else {
                self.producer.flush(Duration::from_millis(10));
            }
        }
    }

    /// Takes in what librdkafka has reported. Call it now and then, or an idle one's reports pile up.
    pub fn attend(&self) {
        let producer = &self.producer.safe;
        for _ in 0..producer.in_flight_count().min(MAX_REPORTS) {
            producer.poll(Duration::ZERO);
        }
        producer.context().mention_complaint();
    }

    /// The first cause of a failure, of which `error` may only be a consequence.
    fn failed(&self, doing: &str, error: impl Display) -> SinkError {
        self.attend();
        let mut reports = self.producer.safe.context().reports();
        let is_id_denied = |cause: &str| is_denial(&cause) && cause.contains("Transactional Id");
        let (error, fatal) = (error.to_string(), self.producer.safe.client().fatal_error());
        match (reports.denied_topic.take(), reports.delivery.take()) {
            (Some(topic), _) => Acl::Topic("Write", &topic).missing(),
            _ if is_id_denied(&error) || fatal.is_some_and(|(code, _)| is_denial(&code)) => {
                Acl::TransactionalId("Write", &self.transactional_id).missing()
            }
            (None, Some(Err(first))) => first,
            _ => failed(doing, error),
        }
    }

    /// Fails if a record was not delivered.
    fn check(&self, stall: &mut Stall) -> Result<(), SinkError> {
        // A poll takes one report, and each flush leaves one, so a single poll would never catch up.
        let (producer, mut waiting) = (&self.producer.safe, i32::MAX);
        while producer.in_flight_count() < waiting {
            waiting = producer.in_flight_count();
            producer.poll(Duration::ZERO);
        }
        producer.context().mention_complaint();
        if producer.context().reports().delivery.is_some() {
            return Err(self.failed("delivering", "a record was refused"));
        }
        stall.mention(|| failed("delivering", "the brokers have not acknowledged all").to_string());
        Ok(())
    }

    /// After an error the outcome is unknown, and only the stored checkpoint can tell it.
    pub fn commit(&mut self) -> Result<(), SinkError> {
        let Some(since) = self.open_since else { return Ok(()) };
        self.enter()?;
        self.wait_while(Backlog::moves_unflushed)?;
        let mut stall = Stall::begin_alert();
        while !self.producer.flush(Duration::from_millis(10)) {
            self.check(&mut stall)?;
        }
        self.take_lost_coordinator();
        self.check(&mut stall)?;
        loop {
            match self.producer.safe.commit_transaction(REMINDER) {
                Ok(()) => break,
                Err(KafkaError::Transaction(error))
                    if error.is_retriable() && since.elapsed() < self.timeout + PATIENCE =>
                {
                    stall.mention(|| failed("committing", error).to_string());
                }
                Err(error) => return Err(self.failed("committing", error)),
            }
        }
        self.open_since = None;
        self.backlog.clear();
        self.finished = (self.take_lost_coordinator())
            .then_some("a connection was lost during the last commit, which needs a new producer");
        Ok(())
    }

    fn take_lost_coordinator(&self) -> bool {
        self.attend();
        std::mem::take(&mut self.producer.safe.context().reports().has_lost_coordinator)
    }

    /// Frees readers at once from the open transaction, which they would else wait out.
    pub fn abort(&mut self) {
        self.finished = Some(HAS_FAILED);
        if self.open_since.take().is_none() {
            return;
        }
        let start = Instant::now();
        while self.producer.safe.in_flight_count() > 0 && start.elapsed() < PATIENCE / 10 {
            self.producer.flush(Duration::from_millis(1));
            self.attend();
        }
        if let Err(error) = self.producer.safe.abort_transaction(PATIENCE / 10) {
            tracing::debug!("the broker is left to abort the open transaction: {error}");
        }
    }
}
