//! The transactional producer.
//!
//! Invariant: a transaction commits only if every record sent in it was acknowledged. After any
//! error this producer is finished, and its successor's fence aborts what it left open.
//!
//! It is finished too once a commit was sent twice. The first request may yet arrive, and would end
//! whichever transaction is then open (KAFKA-17754); under a new epoch it is refused. See
//! `a_commit_that_arrives_late_is_refused`.
//!
//! A broker's verdict on a record comes long after the record was handed over, among those of many
//! source transactions. So a first rejection only ends the producer. Its successor reads the topics'
//! settings anew and is isolating: its caller commits each source transaction alone. That publishes
//! all before the record, and tells whose it is. See `a_record_that_the_broker_rejects_halts_at_its_transaction`.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::access::is_timeout_refusal;
use super::backlog::{Backlog, Sent};
use super::faults::{Acl, PATIENCE, REMINDER, Stall, failed, is_denial};
use super::rejection::{Undelivered, Verdict};
use super::{Awaited, Cluster, KafkaSettings, TopicFacts, Waiting, ffi};
use crate::record::Record;
use crate::{SinkError, Stage};

/// librdkafka's own ceiling for a record.
pub(super) const MAX_RECORD_BYTES: usize = 1_000_000_000;

/// If the rejected record has not come again after so many commits, they are batched again.
const ISOLATED_COMMITS: u32 = 10_000;
/// How long a failure waits for the report that explains it.
const LAST_REPORTS: Duration = Duration::from_secs(1);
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
    /// How many of them keys are spread over.
    pub(crate) key_partitions: i32,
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
    settings: KafkaSettings,
    state_topic: Option<String>,
    isolated_commits: Arc<AtomicU32>,
    has_rejected: bool,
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
        let _waiting = Waiting::begin(Awaited::Kafka);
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
            ("topic.metadata.propagation.max.ms", "5000"),
            // We do the waiting ourselves: a full queue would refuse a part of a batch.
            ("queue.buffering.max.messages", "0"),
            ("queue.buffering.max.kbytes", "2147483647"),
        ];
        settings.extend(overrides.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let producer = ffi::Producer::new(cluster.settings.client(&settings)?);
        producer.transactional.init(PATIENCE).map_err(|error| match error.to_string() {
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
            settings: cluster.settings.clone(),
            state_topic: None,
            isolated_commits: cluster.isolated_commits.clone(),
            has_rejected: false,
        })
    }

    pub fn destination(&mut self, facts: &TopicFacts) -> Result<Destination, SinkError> {
        let TopicFacts { max_bytes, is_compacted, partitions, .. } = *facts;
        if max_bytes < self.batch_bytes {
            return Err(SinkError::BatchesTooLarge(max_bytes));
        }
        let (topic, max_bytes) =
            (self.topic(&facts.name, partitions as usize)?, max_bytes.min(MAX_RECORD_BYTES));
        Ok(Destination { topic, max_bytes, is_compacted, partitions, key_partitions: partitions })
    }

    /// The topic of one partition that holds the checkpoint.
    pub(crate) fn state_topic(&mut self, name: &str) -> Result<Topic, SinkError> {
        self.state_topic = Some(name.into());
        self.topic(name, 1)
    }

    fn topic(&mut self, name: &str, partitions: usize) -> Result<Topic, SinkError> {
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

    /// Whether each source transaction must be committed alone, to find a record that was rejected.
    #[inline]
    pub fn is_isolating(&self) -> bool {
        self.isolated_commits.load(Relaxed) > 0
    }

    /// Whether it ended at such a record, and so holds nothing else that could still be committed.
    pub fn has_rejected(&self) -> bool {
        self.has_rejected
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
            self.producer.transactional.begin().map_err(|error| self.failed("beginning", error))?;
            self.open_since = Some(Instant::now());
        }
        let is_alike = |a: &Record, b: &Record| a.topic == b.topic && a.is_bare() && b.is_bare();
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

    /// `run` is bare records for one topic, or one that is not bare.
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
            self.producer.produce(index, run.iter().map(|record| stage.view(record)))
        } else {
            self.producer.produce_one(index, &stage.view(first), first.timestamp)
        };
        match sent {
            Ok(()) => Ok(()),
            Err(code) if is_denial(&code) => Err(Acl::Topic("Write", name).missing()),
            Err(code) => {
                let doing = format!("sending to {name}");
                Err(self.failed(&doing, code))
            }
        }
    }

    /// Each record's own time-out ends this.
    fn wait_while(&mut self, holds: impl Fn(&Backlog) -> bool) -> Result<(), SinkError> {
        let mut stall = Stall::begin_alert();
        loop {
            self.check(&mut stall)?;
            self.backlog.shrink_to(self.producer.transactional.waiting());
            if !holds(&self.backlog) {
                return Ok(());
            } else if self.backlog.moves_unflushed() {
                self.producer.transactional.poll(Duration::from_millis(1));
            } else {
                self.producer.transactional.flush(Duration::from_millis(10));
            }
        }
    }

    /// Takes in what librdkafka has reported. Call it now and then, or an idle one's reports pile up.
    pub fn attend(&self) {
        self.producer.transactional.poll(Duration::ZERO);
        self.producer.transactional.client.context().mention_complaint();
    }

    /// The first cause of a failure, of which `error` may only be a consequence.
    fn failed(&mut self, doing: &str, error: impl Display) -> SinkError {
        let producer = &self.producer.transactional;
        producer.drain(LAST_REPORTS);
        self.attend();
        let mut reports = producer.client.context().reports();
        let causes = (reports.denied_topic.take(), reports.undelivered.take());
        drop(reports);
        let is_id_denied = |cause: &str| is_denial(&cause) && cause.contains("Transactional Id");
        let (error, fatal) = (error.to_string(), producer.fatal_error());
        match causes {
            (Some(topic), _) => Acl::Topic("Write", &topic).missing(),
            _ if is_id_denied(&error) || fatal.is_some_and(|code| is_denial(&code)) => {
                Acl::TransactionalId("Write", &self.transactional_id).missing()
            }
            (None, Some(batch)) => self.undelivered(&batch),
            _ => failed(doing, error),
        }
    }

    fn undelivered(&mut self, batch: &Undelivered) -> SinkError {
        let is_state = self.state_topic.as_ref() == Some(&batch.topic);
        let halt = match batch.verdict(self.batch_bytes, is_state) {
            Verdict::MayPass => return batch.passing(),
            Verdict::SmallerBatches(bytes) => return SinkError::BatchesTooLarge(bytes),
            Verdict::TooLarge if is_state => {
                let client = &self.producer.transactional.client;
                return self.settings.state_too_large(client, &batch.topic, batch.bytes);
            }
            Verdict::Rejected(reason) if is_state => return batch.state_rejected(reason),
            Verdict::TooLarge => batch.too_large(),
            Verdict::Rejected(reason) => batch.rejected(reason),
        };
        self.has_rejected = self.is_isolating();
        if self.has_rejected {
            return halt;
        }
        self.isolated_commits.store(ISOLATED_COMMITS, Relaxed);
        SinkError::Unavailable(format!(
            "Kafka: {halt}. Each transaction is now committed alone, to find it"
        ))
    }

    /// Fails if a record was not delivered.
    fn check(&mut self, stall: &mut Stall) -> Result<(), SinkError> {
        self.attend();
        if self.producer.transactional.client.context().reports().undelivered.is_some() {
            return Err(self.failed("delivering", "a record was refused"));
        }
        stall.mention(|| failed("delivering", "the brokers have not acknowledged all").to_string());
        Ok(())
    }

    /// Returns once every record that was sent is acknowledged. The transaction stays open.
    pub fn flush(&mut self) -> Result<(), SinkError> {
        if self.open_since.is_none() {
            return Ok(());
        }
        self.enter()?;
        self.wait_while(Backlog::moves_unflushed)?;
        let mut stall = Stall::begin_alert();
        while !self.producer.transactional.flush(Duration::from_millis(10)) {
            self.check(&mut stall)?;
        }
        self.check(&mut stall)?;
        self.backlog.clear();
        self.finished = None;
        Ok(())
    }

    /// After an error the outcome is unknown, and only the stored checkpoint can tell it.
    pub fn commit(&mut self) -> Result<(), SinkError> {
        let Some(since) = self.open_since else { return Ok(()) };
        self.flush()?;
        self.enter()?;
        let mut stall = Stall::begin_alert();
        loop {
            match self.producer.transactional.commit(REMINDER) {
                Ok(()) => break,
                Err(error) if error.is_retriable && since.elapsed() < self.timeout + PATIENCE => {
                    stall.mention(|| failed("committing", error).to_string());
                }
                Err(error) => return Err(self.failed("committing", error)),
            }
        }
        self.open_since = None;
        self.finished = (self.producer.transactional.take_end_requests() > 1)
            .then_some("the last commit was sent more than once, which needs a new producer");
        if self.is_isolating() {
            self.isolated_commits.fetch_sub(1, Relaxed);
        }
        Ok(())
    }

    /// Frees readers at once from the open transaction, which they would else wait out.
    pub fn abort(&mut self) {
        self.finished = Some(HAS_FAILED);
        if self.open_since.take().is_none() {
            return;
        }
        self.producer.transactional.drain(PATIENCE / 10);
        if let Err(error) = self.producer.transactional.abort(PATIENCE / 10) {
            tracing::debug!("the broker is left to abort the open transaction: {error}");
        }
    }
}
