//! The connection to a cluster, for all that happens outside a transaction.
//!
//! Other files add the requests: about topics, partitions' ends, groups and ACLs.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::client::Client;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::types::RDKafkaErrorCode as Code;
use rowcast_engine::settings::Reloading;

use super::context::Context;
use super::errors::{code_of, unavailable};
use super::retry::{LoggedWait, REQUEST_TIMEOUT};
use super::settings::{KafkaSettings, MAX_RECORD_BYTES};
use crate::error::SinkError;

/// A connection to a Kafka cluster, which threads may share. Clones share it too.
#[derive(Clone)]
pub struct Cluster {
    pub(super) settings: KafkaSettings,
    /// It has no transactions. Its client also makes the admin requests.
    producer: Reloading<BaseProducer<Context>>,
    /// Held during a write, since a delivery report does not say which write it belongs to.
    writing: Arc<Mutex<()>>,
    /// The tuning of new topics that the brokers have refused, which is not asked for again.
    pub(super) refused_tuning: Arc<Mutex<Vec<(String, String)>>>,
    /// For how many more commits a transactional producer is isolating. It is kept here because the
    /// producer that sets it is finished, and the next producer obeys it.
    pub(super) isolated_commits: Arc<AtomicU32>,
    /// Whether the brokers have refused a compressed batch, so that later producers do not compress.
    pub(super) refuses_codec: Arc<AtomicBool>,
}

/// Keeps a client alive during a request, though the cluster may replace it meanwhile.
pub(super) struct ClientInUse(Arc<BaseProducer<Context>>);

impl Deref for ClientInUse {
    type Target = Client<Context>;

    fn deref(&self) -> &Self::Target {
        self.0.client()
    }
}

impl Cluster {
    /// Fails unless a broker answers.
    pub fn connect(settings: &KafkaSettings) -> Result<Self, SinkError> {
        let producer = settings.lasting_client(|settings| {
            settings.client(&[
                ("linger.ms", "0"),
                ("message.timeout.ms", &REQUEST_TIMEOUT.as_millis().to_string()),
                // Only the topic's own limit counts.
                ("message.max.bytes", &MAX_RECORD_BYTES.to_string()),
                // This client also asks for high watermarks.
                ("isolation.level", "read_uncommitted"),
            ])
        })?;
        let cluster = Self {
            settings: settings.clone(),
            producer,
            writing: Arc::default(),
            refused_tuning: Arc::default(),
            isolated_commits: Arc::default(),
            refuses_codec: Arc::default(),
        };
        let start = Instant::now();
        while cluster.client().fetch_cluster_id(Duration::from_millis(200)).is_none() {
            let client = cluster.client();
            let reports = client.context().reports();
            let error = reports.connection_error.as_ref();
            let code = error.map(|error| error.code);
            // Every broker would refuse the same login, so there is no point in waiting.
            if code.is_some_and(is_login_refusal) || start.elapsed() >= settings.connect_timeout {
                return Err(SinkError::Unavailable(format!(
                    "Kafka: no broker of bootstrap.servers ({}) answers: {}. Fix: check {}",
                    settings.bootstrap_servers,
                    error.map_or("timed out", |error| &error.text),
                    settings_to_check(code, settings.security.uses_tls),
                )));
            }
        }
        Ok(cluster)
    }

    pub fn id(&self) -> Option<String> {
        self.client().fetch_cluster_id(Duration::ZERO)
    }

    /// Reads what librdkafka has reported. Every request does so too. A process that may make no
    /// request for long must call this now and then, or the reports pile up in memory.
    pub fn poll(&self) {
        self.client();
    }

    /// The client to make a request with.
    pub(super) fn client(&self) -> ClientInUse {
        let producer = self.producer.get();
        for _ in 0..producer.in_flight_count() {
            producer.poll(Duration::ZERO);
        }
        ClientInUse(producer)
    }

    /// Writes one record to a topic's first partition, and returns its offset.
    pub(super) fn write(
        &self,
        topic: &str,
        key: Option<&str>,
        value: Option<&[u8]>,
    ) -> Result<i64, Code> {
        let mut wait = LoggedWait::begin();
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let mut record = BaseRecord::to(topic).partition(0);
        (record.key, record.payload) = (key, value);
        let producer = self.producer.get();
        producer.send(record).map_err(|(error, _)| code_of(&error))?;
        // A report always comes, at the latest when the record times out.
        loop {
            producer.poll(Duration::from_millis(1));
            if let Some(outcome) = producer.context().reports().delivery.take() {
                return outcome;
            }
            wait.warn_if_due(|| unavailable(&format!("writing to {topic}"), "no answer"));
        }
    }
}

fn is_login_refusal(code: Code) -> bool {
    matches!(code, Code::Authentication | Code::UnsupportedSASLMechanism | Code::IllegalSASLState)
}

/// The settings that can cause a connection to fail with this code.
fn settings_to_check(code: Option<Code>, uses_tls: bool) -> &'static str {
    match code {
        // A listener that has no SASL at all fails the login too.
        Some(code) if is_login_refusal(code) => {
            "sasl.mechanism and sasl.jaas.config, and that security.protocol suits the listener"
        }
        // A listener that has no TLS at all can fail the handshake too.
        Some(Code::SSL) => {
            "ssl.truststore.*, ssl.keystore.* and the broker's host name, and that security.protocol suits the listener"
        }
        // Under TLS 1.3 a broker refuses our certificate only after the handshake, or just hangs up.
        Some(Code::BrokerTransportFailure) if uses_tls => {
            "bootstrap.servers, security.protocol and ssl.keystore.*"
        }
        _ => "bootstrap.servers and security.protocol",
    }
}
