//! Collects what librdkafka reports through callbacks, which run when a client is polled.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::KafkaError;
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{ClientContext, Message};

use super::errors::{ClientError, code_of};
use super::rejection::FailedBatch;
use super::retry::WARNING_DELAY;

/// The context that each of our clients has, which receives the client's callbacks.
#[derive(Default)]
pub(super) struct Context(Mutex<Reports>);

/// What the callbacks have reported, until the client's owner takes it.
#[derive(Default)]
pub(super) struct Reports {
    /// For a producer without transactions: its record's offset, or why the record was not delivered.
    pub delivery: Option<Result<i64, Code>>,
    /// For a transactional producer: the failed batch that best explains the other failures.
    pub failed_batch: Option<FailedBatch>,
    /// For a transactional producer: a topic that the ACLs kept out of a transaction.
    pub denied_topic: Option<String>,
    /// The last error that belongs to no request. It nearly always says why a connection failed.
    pub connection_error: Option<ClientError>,
    last_warning: Option<Instant>,
}

impl Context {
    pub fn reports(&self) -> MutexGuard<'_, Reports> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps the batch if it explains more than the batch that is kept. librdkafka purges the waiting
    /// records before it reports the batch whose failure made it do so.
    pub fn report_failed_batch(&self, batch: FailedBatch) {
        let explains_less = |kept: &FailedBatch| {
            matches!(kept.code, Code::PurgeQueue | Code::PurgeInflight)
                || kept.is_transient() && !batch.is_transient()
        };
        let kept = &mut self.reports().failed_batch;
        if kept.as_ref().is_none_or(explains_less) {
            *kept = Some(batch);
        }
    }

    /// Shows a lost broker in the log, even if another broker took its place at once.
    pub fn log_connection_error(&self) {
        let mut reports = self.reports();
        if let Some(error) = reports.connection_error.take()
            && reports.last_warning.is_none_or(|last| last.elapsed() >= WARNING_DELAY)
        {
            reports.last_warning = Some(Instant::now());
            tracing::warn!("Kafka: {error}");
        }
    }
}

impl ClientContext for Context {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, line: &str) {
        match facility {
            // These only say that a setting is for the other kind of client.
            "CONFWARN" => return,
            "ADDPARTS" => {
                if let Some(topic) = denied_topic(line) {
                    self.reports().denied_topic = Some(topic.into());
                }
            }
            _ => {}
        }
        tracing::debug!("librdkafka: {line}");
    }

    fn error(&self, error: KafkaError, text: &str) {
        tracing::debug!("librdkafka: {text}");
        let code = match code_of(&error) {
            Code::Authentication if is_interrupted_handshake(text) => Code::BrokerTransportFailure,
            code => code,
        };
        // This code follows each broker's own error, which says more.
        if code != Code::AllBrokersDown {
            self.reports().connection_error = Some(ClientError { code, text: text.into() });
        }
    }
}

impl ConsumerContext for Context {}

impl ProducerContext for Context {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        // The first failure is the cause of those that follow.
        self.reports().delivery.get_or_insert_with(|| match result {
            Ok(record) => Ok(record.offset()),
            Err((error, _)) => Err(code_of(error)),
        });
    }
}

/// Whether a SASL handshake failed because the broker gave no answer, as when it restarts.
///
/// This has to read text: `rd_kafka_broker_handle_SaslHandshake` reports every failure with the code
/// of a refused login, and keeps the real error only in the message. There librdkafka's own errors
/// start with "Local:", and the broker's with "Broker:".
fn is_interrupted_handshake(text: &str) -> bool {
    text.contains("handshake failed: Local:")
}

/// The topic that a line of librdkafka's log names as denied to a transaction.
///
/// This has to read text: the error that follows has a code but no topic, and a log line has no
/// code. The line is written by `rd_kafka_txn_handle_AddPartitionsToTxn`. If its wording changes,
/// the failure is still a refusal, but one that does not name the topic.
fn denied_topic(line: &str) -> Option<&str> {
    line.strip_suffix("Topic authorization failed")?.split('"').nth(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handshake_that_gets_no_answer_is_no_refused_login() {
        for (cause, expected) in [
            ("Local: Broker transport failure", Code::BrokerTransportFailure),
            ("Local: Timed out", Code::BrokerTransportFailure),
            ("Broker: Unsupported SASL mechanism", Code::Authentication),
        ] {
            let context = Context::default();
            let text = format!("b:9092/1: SASL PLAIN mechanism handshake failed: {cause}");
            context.error(KafkaError::Global(Code::Authentication), &text);
            assert_eq!(context.reports().connection_error.as_ref().unwrap().code, expected);
        }
    }

    #[test]
    fn only_the_partition_that_was_denied_names_the_topic() {
        for (reason, expected) in
            [("Topic authorization failed", Some("p.d.t")), ("Operation not attempted", None)]
        {
            let line = format!(
                r#"[thrd:main]: TxnCoordinator/1: Failed to add partition "p.d.t" [0] to transaction: Broker: {reason}"#
            );
            assert_eq!(denied_topic(&line), expected);
        }
    }
}
