//! What all of a connector's Kafka clients have in common.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::KafkaError;

use super::Security;
use super::security::Connection;
use super::watcher::Watcher;
use crate::SinkError;

#[derive(Clone)]
pub struct KafkaSettings {
    pub bootstrap_servers: String,
    pub client_id: String,
    pub connect_timeout: Duration,
    pub security: Security,
}

impl KafkaSettings {
    pub(super) fn client<C>(&self, settings: &[(&str, &str)]) -> Result<Arc<C>, SinkError>
    where
        C: FromClientConfigAndContext<Watcher> + Connection + 'static,
    {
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
            .set_log_level(match C::IS_POLLED {
                _ if settings.iter().any(|(name, _)| *name == "debug") => RDKafkaLogLevel::Debug,
                true => RDKafkaLogLevel::Warning,
                // Its lines would pile up unread.
                false => RDKafkaLogLevel::Emerg,
            });
        for (name, value) in self.security.settings().iter().chain(settings) {
            config.set(*name, *value);
        }
        let client = config.create_with_context(Watcher::default()).map_err(|error| {
            SinkError::Refused(match error {
                // Its own message has the value.
                KafkaError::ClientConfig(_, _, name, _) => format!("Kafka's client refuses {name}"),
                error => format!("Kafka's client refuses its settings: {error}"),
            })
        })?;
        self.security.log_in(client)
    }
}
