//! The connection to a cluster, and what is done on it outside any transaction.

use std::fmt::Display;
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::admin::AdminClient;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message};

use crate::SinkError;

/// How long a request that should be quick may take.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct KafkaSettings {
    pub bootstrap_servers: String,
    pub client_id: String,
    pub connect_timeout: Duration,
}

pub struct Cluster {
    pub(super) settings: KafkaSettings,
    pub(super) plain: BaseProducer<Watcher>,
    pub(super) admin: AdminClient<Watcher>,
}

/// Keeps what librdkafka reports through callbacks.
#[derive(Default)]
pub(super) struct Watcher {
    /// The last delivered record's offset, or why it was not delivered.
    delivery: Mutex<Option<Result<i64, String>>>,
    complaint: Mutex<Option<String>>,
}

impl KafkaSettings {
    pub(super) fn client<C: FromClientConfigAndContext<Watcher>>(
        &self,
        settings: &[(&str, &str)],
    ) -> Result<C, SinkError> {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &self.bootstrap_servers)
            .set("client.id", &self.client_id)
            .set("allow.auto.create.topics", "false")
            .set("socket.nagle.disable", "true")
            .set("socket.keepalive.enable", "true")
            .set("enable.metrics.push", "false")
            .set("enable.sparse.connections", "true")
            .set("reconnect.backoff.max.ms", "2000")
            .set("retry.backoff.ms", "20")
            .set("topic.metadata.refresh.fast.interval.ms", "20")
            .set_log_level(RDKafkaLogLevel::Warning);
        for (name, value) in settings {
            config.set(*name, *value);
        }
        let refused =
            |error| SinkError::Refused(format!("Kafka's client refuses a setting: {error}"));
        config.create_with_context(Watcher::default()).map_err(refused)
    }
}

impl Cluster {
    /// Fails unless a broker answers.
    pub fn connect(settings: &KafkaSettings) -> Result<Self, SinkError> {
        let timeout = PATIENCE.as_millis().to_string();
        let plain: BaseProducer<Watcher> = settings.client(&[
            ("linger.ms", "0"),
            ("message.timeout.ms", &timeout),
            // This client also asks for high watermarks.
            ("isolation.level", "read_uncommitted"),
        ])?;
        let admin = settings.client(&[])?;
        if plain.client().fetch_cluster_id(settings.connect_timeout).is_none() {
            plain.poll(Duration::from_millis(10));
            let complaint = taken(&plain.context().complaint).unwrap_or("timed out".into());
            return Err(SinkError::Unavailable(format!(
                "Kafka: no broker of bootstrap.servers ({}) answers: {complaint}",
                settings.bootstrap_servers
            )));
        }
        Ok(Self { settings: settings.clone(), plain, admin })
    }

    /// Writes one record to a topic's first partition, and returns its offset.
    pub(crate) fn append(&self, topic: &str, key: &str, value: &[u8]) -> Result<i64, SinkError> {
        let doing = format!("writing to {topic}");
        let record = BaseRecord::to(topic).partition(0).key(key).payload(value);
        self.plain.send(record).map_err(|(error, _)| failed(&doing, error))?;
        // The record's own time-out ends this.
        loop {
            self.plain.poll(Duration::from_millis(1));
            if let Some(outcome) = self.plain.context().delivery() {
                return outcome.map_err(|cause| failed(&doing, cause));
            }
        }
    }

    /// Where a partition starts, and where it ends with open transactions counted.
    pub(super) fn watermarks(&self, topic: &str, partition: i32) -> Result<(i64, i64), SinkError> {
        // A new topic's partitions take a moment to get leaders.
        let ask = || self.plain.client().fetch_watermarks(topic, partition, PATIENCE);
        persist(PATIENCE, ask)
            .map_err(|error| failed(&format!("reading the end of {topic}"), error))
    }
}

/// Tries until `attempt` succeeds or the time is up.
pub(super) fn persist<T, E>(limit: Duration, attempt: impl Fn() -> Result<T, E>) -> Result<T, E> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(_) if start.elapsed() < limit => {
                thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(2), PATIENCE / 60));
            }
            outcome => return outcome,
        }
    }
}

pub(super) fn failed(doing: &str, cause: impl Display) -> SinkError {
    let message = format!("Kafka: {doing}: {cause}");
    match message.to_lowercase().contains("authorization failed") {
        true => SinkError::Refused(message),
        false => SinkError::Unavailable(message),
    }
}

fn taken<T>(slot: &Mutex<Option<T>>) -> Option<T> {
    slot.lock().unwrap_or_else(PoisonError::into_inner).take()
}

impl Watcher {
    pub fn delivery(&self) -> Option<Result<i64, String>> {
        taken(&self.delivery)
    }
}

impl ClientContext for Watcher {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        if facility != "CONFWARN" {
            tracing::debug!("librdkafka: {message}");
        }
    }

    fn error(&self, _: KafkaError, reason: &str) {
        tracing::debug!("librdkafka: {reason}");
        if !reason.contains("brokers are down") {
            *self.complaint.lock().unwrap_or_else(PoisonError::into_inner) = Some(reason.into());
        }
    }
}

impl ConsumerContext for Watcher {}

impl ProducerContext for Watcher {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let mut slot = self.delivery.lock().unwrap_or_else(PoisonError::into_inner);
        // The first failure is the cause of those that follow.
        slot.get_or_insert_with(|| match result {
            Ok(record) => Ok(record.offset()),
            Err((error, record)) => Err(format!("{error} (topic {})", record.topic())),
        });
    }
}
