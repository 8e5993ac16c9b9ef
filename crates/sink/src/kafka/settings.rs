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

/// As a shell takes it.
pub fn shell_quoted(text: &str) -> String {
    let is_plain =
        text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-:,".contains(&byte));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

impl KafkaSettings {
    /// One of Kafka's own tools, as far as its arguments that all have in common.
    pub fn tool(&self, name: &str) -> String {
        let is_secured = self.security.tls.is_some() || self.security.sasl.is_some();
        format!(
            "{name}.sh --bootstrap-server {}{}",
            shell_quoted(&self.bootstrap_servers),
            if is_secured { " --command-config admin.properties" } else { "" }
        )
    }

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
