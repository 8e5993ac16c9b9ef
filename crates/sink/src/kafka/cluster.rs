//! The connection to a cluster, and what is done on it outside any transaction.

use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rdkafka::admin::AdminClient;
use rdkafka::client::Client;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::types::RDKafkaErrorCode as Code;

use super::KafkaSettings;
use super::creation::Setting;
use super::faults::{Acl, PATIENCE, REMINDER, Stall, failed, persist};
use super::publisher::MAX_RECORD_BYTES;
use super::rejection::{Undelivered, Verdict};
use super::watcher::Watcher;
use crate::SinkError;
use crate::auth::is_tls_refusal;

pub struct Cluster {
    pub(super) settings: KafkaSettings,
    plain: Arc<BaseProducer<Watcher>>,
    /// Made only once a topic must be given more partitions.
    admin: OnceLock<Arc<AdminClient<Watcher>>>,
    /// The tuning that the brokers have refused, which is not asked for again.
    pub(super) refused_tuning: Mutex<Vec<Setting>>,
    /// For how many more commits a publisher is isolating. A publisher sets it for its successors.
    pub(super) isolated_commits: Arc<AtomicU32>,
}

impl Cluster {
    /// Fails unless a broker answers.
    pub fn connect(settings: &KafkaSettings) -> Result<Self, SinkError> {
        let timeout = PATIENCE.as_millis().to_string();
        let plain: Arc<BaseProducer<Watcher>> = settings.client(&[
            ("linger.ms", "0"),
            ("message.timeout.ms", &timeout),
            // Only the topic's own limit counts.
            ("message.max.bytes", &MAX_RECORD_BYTES.to_string()),
            // This client also asks for high watermarks.
            ("isolation.level", "read_uncommitted"),
        ])?;
        let cluster = Self {
            settings: settings.clone(),
            plain,
            admin: OnceLock::new(),
            refused_tuning: Mutex::default(),
            isolated_commits: Arc::default(),
        };
        let start = Instant::now();
        while cluster.client().fetch_cluster_id(Duration::from_millis(200)).is_none() {
            let complaint = cluster.client().context().reports().complaint.clone();
            let (advice, is_final) = advice(complaint.as_deref().unwrap_or_default());
            if is_final || start.elapsed() >= settings.connect_timeout {
                return Err(SinkError::Unavailable(format!(
                    "Kafka: no broker of bootstrap.servers ({}) answers: {}. Fix: check {advice}",
                    settings.bootstrap_servers,
                    complaint.as_deref().unwrap_or("timed out"),
                )));
            }
        }
        Ok(cluster)
    }

    pub fn id(&self) -> Option<String> {
        self.client().fetch_cluster_id(Duration::ZERO)
    }

    /// The client for questions. What it has reported is taken in first, or that would pile up.
    pub(super) fn client(&self) -> &Client<Watcher> {
        for _ in 0..self.plain.in_flight_count() {
            self.plain.poll(Duration::ZERO);
        }
        self.plain.client()
    }

    /// Call it now and then, in a process that may ask nothing of the cluster for long.
    pub fn attend(&self) {
        self.client();
    }

    pub(super) fn admin(&self) -> Result<&AdminClient<Watcher>, SinkError> {
        if let Some(admin) = self.admin.get() {
            return Ok(admin);
        }
        let admin = self.settings.client(&[])?;
        Ok(self.admin.get_or_init(|| admin))
    }

    /// Writes one record of state to a topic's first partition, and returns its offset.
    pub(crate) fn append(
        &self,
        topic: &str,
        key: &str,
        value: Option<&[u8]>,
    ) -> Result<i64, SinkError> {
        self.deliver(topic, Some(key), value).map_err(|code| match code {
            Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => {
                let bytes = key.len() + value.map_or(0, <[u8]>::len);
                self.settings.state_too_large(self.client(), topic, bytes)
            }
            code => {
                let batch = Undelivered { topic: topic.into(), code, records: 1, bytes: 0 };
                match batch.verdict(0, true) {
                    Verdict::Rejected(reason) => batch.state_rejected(reason),
                    _ => batch.passing(),
                }
            }
        })
    }

    pub(super) fn deliver(
        &self,
        topic: &str,
        key: Option<&str>,
        value: Option<&[u8]>,
    ) -> Result<i64, Code> {
        let doing = format!("writing to {topic}");
        let mut record = BaseRecord::to(topic).partition(0);
        (record.key, record.payload) = (key, value);
        self.plain
            .send(record)
            .map_err(|(error, _)| error.rdkafka_error_code().unwrap_or(Code::Fail))?;
        let mut stall = Stall::begin();
        // The record's own time-out ends this.
        loop {
            self.plain.poll(Duration::from_millis(1));
            if let Some(outcome) = self.plain.context().reports().delivery.take() {
                return outcome;
            }
            stall.mention(|| failed(&doing, "no answer").to_string());
        }
    }

    /// Where a topic's first partition ends, with no second try.
    pub(crate) fn end_within(&self, topic: &str, wait: Duration) -> Result<i64, SinkError> {
        let marks = self.client().fetch_watermarks(topic, 0, wait);
        Ok(marks.map_err(|error| failed(&format!("reading the end of {topic}"), error))?.1)
    }

    /// Where a partition starts, and where it ends with open transactions counted.
    pub(super) fn watermarks(&self, topic: &str, partition: i32) -> Result<(i64, i64), SinkError> {
        let doing = format!("reading the end of {topic}");
        // A new topic's partitions take a moment to get leaders.
        persist(PATIENCE, || {
            let marks = self.client().fetch_watermarks(topic, partition, REMINDER);
            marks.map_err(|error| Acl::Topic("Describe", topic).failed(&doing, error))
        })
    }
}

/// The settings that a failure to connect points to, and whether every broker would repeat it.
fn advice(complaint: &str) -> (&'static str, bool) {
    const HUNG_UP: [&str; 3] = ["Disconnected", "Broken pipe", "Connection reset"];
    if complaint.contains("SASL authentication error") || complaint.contains("SASL mechanism") {
        ("sasl.mechanism and sasl.jaas.config", true)
    } else if is_tls_refusal(complaint) {
        ("ssl.truststore.*, ssl.keystore.* and the broker's host name", false)
    } else if complaint.contains("ssl://") && HUNG_UP.iter().any(|it| complaint.contains(it)) {
        // A broker's hanging up can overtake the alert that refuses our certificate.
        ("bootstrap.servers, security.protocol and ssl.keystore.*", false)
    } else {
        ("bootstrap.servers and security.protocol", false)
    }
}
