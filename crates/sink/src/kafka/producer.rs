//! The transactional producer.
//!
//! Invariant: a transaction commits only if every record that was sent in it was acknowledged. After
//! any error a producer is finished. The next producer's fence aborts the transaction that it left
//! open.
//!
//! A producer is also finished once it has sent one commit twice. The first request may yet arrive,
//! and would end whichever transaction is then open (KAFKA-17754). Under the next producer's epoch,
//! that request is refused. See `a_commit_that_arrives_late_is_refused`.
//!
//! A broker rejects a record long after the record was handed over, among the records of many source
//! transactions. So a first rejection only finishes the producer. The next producer is isolating: its
//! caller commits each source transaction alone. That publishes everything before the record, and
//! shows which source transaction the record belongs to. See
//! `a_record_that_the_broker_rejects_halts_at_its_transaction`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use rdkafka::types::RDKafkaErrorCode as Code;
use rowcast_engine::kafka::TopicFacts;
use rowcast_engine::settings::Tls;
use rowcast_records::buffer::{RecordBuffer, Run};
use rowcast_records::framing::Framings;
use rowcast_records::topic::{Destination, TopicIndex};

use super::batching::NEAR_BATCH_BYTES;
use super::cluster::Cluster;
use super::errors::{Acl, ClientError, failed, is_denial, unavailable};
use super::ffi::produce::TopicHandles;
use super::ffi::transactions::TransactionalClient;
use super::in_flight::{InFlight, Sent, batch_records};
use super::rejection::{Cause, FailedBatch};
use super::retry::{ATTEMPT_TIMEOUT, LoggedWait, REQUEST_TIMEOUT};
use super::settings::{KafkaSettings, MAX_RECORD_BYTES};
use super::state_topics::state_too_large;
use crate::error::SinkError;
use crate::waits::{Awaited, Waiting};

/// If the rejected record has not come again within so many commits, the isolating ends.
const ISOLATED_COMMITS: u32 = 10_000;
/// How long a failure waits for the delivery report that explains it.
const LAST_REPORTS_TIMEOUT: Duration = Duration::from_secs(1);
/// How long each of an abort's two steps may take.
const ABORT_TIMEOUT: Duration = Duration::from_secs(3);
const HAS_FAILED: &str = "the producer has failed";

/// Writes records to Kafka in transactions, of which at most one is open at a time.
pub struct Producer {
    client: Arc<TransactionalClient>,
    /// The certificates that `client` was made with.
    tls: Arc<Tls>,
    handles: TopicHandles,
    /// A [`TopicIndex`] indexes this list, and `handles` too.
    topics: Vec<OpenTopic>,
    indexes: HashMap<String, TopicIndex>,
    /// The name of the topic that holds the checkpoint, once it is open.
    state_topic: Option<String>,
    /// The topics that were sent to since `take_written`.
    written: HashSet<TopicIndex>,
    /// Reused memory for records that take another framing.
    framed: RecordBuffer,

    /// When the open transaction began.
    open_since: Option<Instant>,
    in_flight: InFlight,
    /// Why the producer may no longer be used. Each call sets this first and clears it on success,
    /// so that any failure leaves it set.
    finished: Option<&'static str>,
    /// For how many more commits the producer is isolating. The cluster keeps it across producers.
    isolated_commits: Arc<AtomicU32>,
    /// Set when the brokers refuse the codec, for the next producer. `None` if this one has no codec.
    refuses_codec: Option<Arc<AtomicBool>>,

    settings: KafkaSettings,
    transactional_id: String,
    transaction_timeout: Duration,
    batch_bytes: usize,
}

struct OpenTopic {
    name: String,
    partitions: usize,
}

impl Producer {
    /// Makes a producer. That fences every earlier producer with this id, and ends the transaction
    /// that such a producer left open.
    pub fn fence(
        cluster: &Cluster,
        transactional_id: &str,
        transaction_timeout: Duration,
        batch_bytes: usize,
        linger: Duration,
        codec: &str,
    ) -> Result<Self, SinkError> {
        let _waiting = Waiting::begin(Awaited::Kafka);
        let [timeout_ms, linger_ms] =
            [transaction_timeout, linger].map(|time| time.as_millis().to_string());
        let [batch_size, max_record] = [batch_bytes, MAX_RECORD_BYTES].map(|it| it.to_string());
        let codec = if cluster.refuses_codec.load(Relaxed) { "none" } else { codec };
        let settings = [
            ("transactional.id", transactional_id),
            ("transaction.timeout.ms", &timeout_ms),
            ("linger.ms", &linger_ms),
            ("compression.type", codec),
            ("batch.size", &batch_size),
            ("batch.num.messages", &batch_records(batch_bytes).to_string()),
            ("message.max.bytes", &max_record),
            ("delivery.report.only.error", "true"),
            ("topic.metadata.propagation.max.ms", "5000"),
            // `InFlight` limits the queue instead: librdkafka's limit would refuse a part of a batch.
            ("queue.buffering.max.messages", "0"),
            ("queue.buffering.max.kbytes", "2147483647"),
        ];
        let tls = cluster.settings.security.tls.get();
        let client: Arc<TransactionalClient> = cluster.settings.client(&settings)?;
        client.init(REQUEST_TIMEOUT).map_err(|error| match error.cause.code {
            Code::InvalidTransactionTimeout => SinkError::Refused(format!(
                "Kafka: {}. Fix: lower producer.override.transaction.timeout.ms",
                error.cause
            )),
            _ => Acl::TransactionalId("Write", transactional_id)
                .failed("starting transactions", error.cause),
        })?;
        Ok(Self {
            handles: TopicHandles::new(client.clone()),
            client,
            topics: Vec::new(),
            indexes: HashMap::default(),
            state_topic: None,
            written: HashSet::default(),
            framed: RecordBuffer::default(),
            tls,
            open_since: None,
            in_flight: InFlight::new(batch_bytes),
            finished: None,
            isolated_commits: cluster.isolated_commits.clone(),
            refuses_codec: (codec != "none").then(|| cluster.refuses_codec.clone()),
            settings: cluster.settings.clone(),
            transactional_id: transactional_id.into(),
            transaction_timeout,
            batch_bytes,
        })
    }

    /// Whether a topic with Kafka's default limit is too small for the batches.
    pub fn has_large_batches(&self) -> bool {
        self.batch_bytes > NEAR_BATCH_BYTES
    }

    /// Opens a topic for records. A topic that is opened again keeps its index.
    pub fn destination(&mut self, facts: &TopicFacts) -> Result<Destination, SinkError> {
        let TopicFacts { max_bytes, is_compacted, partitions, .. } = *facts;
        if max_bytes < self.batch_bytes {
            return Err(SinkError::BatchesTooLarge(max_bytes));
        }
        let topic = self.open_topic(&facts.name, partitions as usize)?;
        let max_bytes = max_bytes.min(MAX_RECORD_BYTES);
        Ok(Destination { topic, max_bytes, is_compacted, partitions, key_partitions: partitions })
    }

    /// Opens the topic that holds the checkpoint, of which only the first partition is used.
    pub(crate) fn open_state_topic(&mut self, name: &str) -> Result<TopicIndex, SinkError> {
        self.state_topic = Some(name.into());
        self.open_topic(name, 1)
    }

    fn open_topic(&mut self, name: &str, partitions: usize) -> Result<TopicIndex, SinkError> {
        if let Some(&index) = self.indexes.get(name) {
            return Ok(index);
        }
        let index = self.handles.open(name).map_err(|code| failed(name, code))?;
        self.topics.push(OpenTopic { name: name.into(), partitions });
        self.indexes.insert(name.into(), index);
        Ok(index)
    }

    /// The names of the topics that were sent to since the last call.
    pub fn take_written(&mut self) -> impl Iterator<Item = &str> {
        let topics = self.written.drain().filter_map(|index| self.topics.get(index.0 as usize));
        topics.map(|topic| topic.name.as_str())
    }

    /// Whether each source transaction must be committed alone, to find a record that was rejected.
    /// Only an isolating producer reports a rejection as [`SinkError::Unfit`].
    #[inline]
    pub fn is_isolating(&self) -> bool {
        self.isolated_commits.load(Relaxed) > 0
    }

    /// Sends the buffer's complete records within the open transaction, or a new one, and drops them
    /// from the buffer. It waits only while too many records are unacknowledged.
    pub fn send(&mut self, buffer: &mut RecordBuffer) -> Result<(), SinkError> {
        if self.settings.framings == Framings::default() {
            return self.send_as_they_are(buffer);
        }
        let mut framed = std::mem::take(&mut self.framed);
        framed.fill_with_framed(buffer.complete()?, self.settings.framings)?;
        self.send_as_they_are(&mut framed)?;
        self.framed = framed;
        buffer.drop_complete();
        Ok(())
    }

    fn send_as_they_are(&mut self, buffer: &mut RecordBuffer) -> Result<(), SinkError> {
        let records = buffer.complete()?;
        if records.is_empty() {
            return Ok(());
        }
        self.begin_call()?;
        if self.open_since.is_none() {
            self.client.begin().map_err(|error| self.explain("beginning", error.cause))?;
            self.open_since = Some(Instant::now());
        }
        for run in records.runs() {
            self.produce(run)?;
        }
        self.in_flight.push(Sent {
            records: records.len(),
            bytes: records.size(),
            batched_bytes: records.key_and_value_size(),
        });
        buffer.drop_complete();
        self.wait_while(InFlight::is_full)?;
        self.finished = None;
        Ok(())
    }

    /// Returns once every record that was sent is acknowledged. The transaction stays open.
    pub fn flush(&mut self) -> Result<(), SinkError> {
        if self.open_since.is_none() {
            return Ok(());
        }
        self.begin_call()?;
        self.wait_while(InFlight::drains_without_flush)?;
        let mut wait = LoggedWait::for_acknowledgements();
        while !self.client.flush(Duration::from_millis(10)) {
            self.check_deliveries(&mut wait)?;
        }
        self.check_deliveries(&mut wait)?;
        self.in_flight.clear();
        self.finished = None;
        Ok(())
    }

    /// Commits the open transaction, if there is one. After an error the outcome is unknown, and only
    /// the stored checkpoint can tell it.
    pub fn commit(&mut self) -> Result<(), SinkError> {
        let Some(since) = self.open_since else { return Ok(()) };
        self.flush()?;
        self.begin_call()?;
        let mut wait = LoggedWait::for_acknowledgements();
        while let Err(error) = self.client.commit(ATTEMPT_TIMEOUT) {
            if !error.is_retriable || since.elapsed() >= self.transaction_timeout + REQUEST_TIMEOUT
            {
                return Err(self.explain("committing", error.cause));
            }
            wait.warn_if_due(|| failed("committing", error.cause));
        }
        self.open_since = None;
        self.finished = (self.client.take_end_requests() > 1)
            .then_some("the last commit was sent more than once, which needs a new producer");
        if self.is_isolating() {
            self.isolated_commits.fetch_sub(1, Relaxed);
        }
        Ok(())
    }

    /// Aborts the open transaction, so that readers need not wait for it to time out. The producer
    /// is then finished.
    pub fn abort(&mut self) {
        self.finished = Some(HAS_FAILED);
        if self.open_since.take().is_none() {
            return;
        }
        self.client.drain(ABORT_TIMEOUT);
        if let Err(error) = self.client.abort(ABORT_TIMEOUT) {
            tracing::debug!("the broker is left to abort the open transaction: {}", error.cause);
        }
    }

    /// Reads what librdkafka has reported. Call it now and then while the producer is idle, or the
    /// reports pile up in memory.
    pub fn poll(&self) {
        self.client.poll(Duration::ZERO);
        self.client.context().log_connection_error();
    }

    /// Fails once the certificates are replaced, so that the session's clients are all made again.
    pub fn check_certificates(&self) -> Result<(), SinkError> {
        match self.settings.security.tls.has_replaced(&self.tls) {
            true => Err(SinkError::Unavailable("Kafka: its certificates were replaced".into())),
            false => Ok(()),
        }
    }

    /// Fails if the producer is finished. Otherwise it is finished until the caller succeeds.
    fn begin_call(&mut self) -> Result<(), SinkError> {
        match self.finished.replace(HAS_FAILED) {
            Some(reason) => Err(unavailable("sending", reason)),
            None => Ok(()),
        }
    }

    fn produce(&mut self, run: Run<'_>) -> Result<(), SinkError> {
        let Run { topic, is_bare, records } = run;
        let Some(OpenTopic { name, partitions }) = self.topics.get(topic.0 as usize) else {
            return Err(SinkError::Internal("a record's topic was not opened by this producer"));
        };
        self.written.insert(topic);
        self.in_flight.add_to_topic(topic.0, *partitions, records.key_and_value_size());
        let queued = match is_bare {
            true => self.handles.produce_bare(topic, records),
            false => self.handles.produce_each(topic, records),
        };
        queued.map_err(|code| match is_denial(code) {
            true => Acl::Topic("Write", name).missing(),
            false => self.explain(&format!("sending to {name}"), code.into()),
        })
    }

    /// The wait is bounded, since each record fails at its own time-out.
    fn wait_while(&mut self, condition: impl Fn(&InFlight) -> bool) -> Result<(), SinkError> {
        let mut wait = LoggedWait::for_acknowledgements();
        loop {
            self.check_deliveries(&mut wait)?;
            self.in_flight.shrink_to(self.client.waiting());
            if !condition(&self.in_flight) {
                return Ok(());
            } else if self.in_flight.drains_without_flush() {
                self.client.poll(Duration::from_millis(1));
            } else {
                self.client.flush(Duration::from_millis(10));
            }
        }
    }

    /// Fails if a record was not delivered.
    fn check_deliveries(&self, wait: &mut LoggedWait) -> Result<(), SinkError> {
        self.poll();
        if self.client.context().reports().failed_batch.is_some() {
            let error = ClientError { code: Code::Fail, text: "a record was refused".into() };
            return Err(self.explain("delivering", error));
        }
        wait.warn_if_due(|| unavailable("delivering", "the brokers have not acknowledged all"));
        Ok(())
    }

    /// Finds the first cause of a failure, of which `error` may be only a consequence.
    fn explain(&self, doing: &str, error: ClientError) -> SinkError {
        self.client.drain(LAST_REPORTS_TIMEOUT);
        self.poll();
        let mut reports = self.client.context().reports();
        let (denied_topic, failed_batch) =
            (reports.denied_topic.take(), reports.failed_batch.take());
        drop(reports);
        let is_id_denied = error.code == Code::TransactionalIdAuthorizationFailed
            || self.client.fatal_error().is_some_and(is_denial);
        if let Some(topic) = denied_topic {
            Acl::Topic("Write", &topic).missing()
        } else if is_id_denied {
            Acl::TransactionalId("Write", &self.transactional_id).missing()
        } else if let Some(batch) = failed_batch {
            self.handle_failed_batch(&batch)
        } else {
            failed(doing, error)
        }
    }

    /// The error for a failed batch. A first rejection also makes the next producer isolate.
    fn handle_failed_batch(&self, batch: &FailedBatch) -> SinkError {
        if let Some(refuses_codec) = self.refuses_codec.as_ref().filter(|_| batch.blames_codec()) {
            refuses_codec.store(true, Relaxed);
            let cause = "the brokers refuse the codec of producer.override.compression.type, so \
                         batches are no longer compressed";
            return unavailable(&format!("writing to {}", batch.topic), cause);
        }
        let is_state = self.state_topic.as_ref() == Some(&batch.topic);
        let rejection = match batch.cause(self.batch_bytes, is_state) {
            Cause::Transient => return batch.transient_error(),
            Cause::BatchTooLarge(bytes) => return SinkError::BatchesTooLarge(bytes),
            Cause::RecordTooLarge if is_state => {
                return state_too_large(&self.settings, &self.client.base, batch);
            }
            Cause::Rejected(reason) if is_state => return batch.state_rejected_error(reason),
            Cause::RecordTooLarge => batch.too_large_error(),
            Cause::Rejected(reason) => batch.rejected_error(reason),
        };
        if self.is_isolating() {
            return rejection;
        }
        self.isolated_commits.store(ISOLATED_COMMITS, Relaxed);
        SinkError::Unavailable(format!(
            "Kafka: {rejection}. Each transaction is now committed alone, to find it"
        ))
    }
}
