//! Keeps what librdkafka reports through callbacks, which run when a client is polled.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::KafkaError;
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{ClientContext, Message};

use super::faults::{REMINDER, is_denial};
use super::rejection::Undelivered;

#[derive(Default)]
pub(super) struct Watcher(Mutex<Reports>);

#[derive(Default)]
pub(super) struct Reports {
    /// The last delivered record's offset, or why it was not delivered.
    pub delivery: Option<Result<i64, Code>>,
    /// The same for a transactional producer: the failed batch that best explains the others.
    pub undelivered: Option<Undelivered>,
    /// Why a connection last failed.
    pub complaint: Option<String>,
    mentioned: Option<Instant>,
    /// A topic that was not let into a transaction.
    pub denied_topic: Option<String>,
}

impl Watcher {
    pub fn reports(&self) -> MutexGuard<'_, Reports> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// librdkafka gives up the records that wait before it reports the batch that made it do so.
    pub fn note_undelivered(&self, batch: Undelivered) {
        let is_consequence =
            |it: &Undelivered| matches!(it.code, Code::PurgeQueue | Code::PurgeInflight);
        let kept = &mut self.reports().undelivered;
        if kept
            .as_ref()
            .is_none_or(|kept| is_consequence(kept) || kept.may_pass() && !batch.may_pass())
        {
            *kept = Some(batch);
        }
    }

    /// A broker that is lost shows in the log even if another takes its place at once.
    pub fn mention_complaint(&self) {
        let mut reports = self.reports();
        if let Some(complaint) = reports.complaint.take()
            && reports.mentioned.is_none_or(|last| last.elapsed() >= REMINDER)
        {
            reports.mentioned = Some(Instant::now());
            tracing::warn!("Kafka: {complaint}");
        }
    }
}

impl ClientContext for Watcher {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        match facility {
            "CONFWARN" => return,
            // The error that follows does not name the topic.
            "ADDPARTS" if is_denial(&message) && message.contains('"') => {
                self.reports().denied_topic = message.split('"').nth(1).map(String::from);
            }
            _ => {}
        }
        tracing::debug!("librdkafka: {message}");
    }

    fn error(&self, _: KafkaError, reason: &str) {
        tracing::debug!("librdkafka: {reason}");
        if !reason.contains("brokers are down") {
            self.reports().complaint = Some(reason.into());
        }
    }
}

impl ConsumerContext for Watcher {}

impl ProducerContext for Watcher {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        // The first failure is the cause of those that follow.
        self.reports().delivery.get_or_insert_with(|| match result {
            Ok(record) => Ok(record.offset()),
            Err((error, _)) => Err(error.rdkafka_error_code().unwrap_or(Code::Fail)),
        });
    }
}
