//! The settings that all of a connector's Kafka clients share, and the creation of those clients.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::KafkaError;
use rowcast_engine::settings::Reloading;
use rowcast_records::framing::Framings;

use super::bearer::AnyClient;
use super::context::Context;
use super::security::{Sasl, Security};
use crate::error::SinkError;

/// The highest limit on a record's size that librdkafka accepts.
pub(super) const MAX_RECORD_BYTES: usize = 1_000_000_000;

/// How to reach a cluster.
#[derive(Clone)]
pub struct KafkaSettings {
    pub bootstrap_servers: String,
    pub client_id: String,
    pub connect_timeout: Duration,
    pub security: Security,
    /// How the records on the cluster name their Avro schemas.
    pub framings: Framings,
}

impl KafkaSettings {
    /// The start of a command that runs a Kafka tool, such as `kafka-acls`, on this cluster.
    pub fn tool(&self, name: &str) -> String {
        let is_secured = self.security.uses_tls || self.security.sasl.is_some();
        format!(
            "{name}.sh --bootstrap-server {}{}",
            rowcast_engine::printable::shell_word(&self.bootstrap_servers),
            if is_secured { " --command-config admin.properties" } else { "" }
        )
    }

    /// A client that `make` creates now, and again whenever the certificates are replaced.
    pub(super) fn lasting_client<C: Send + Sync + 'static>(
        &self,
        make: impl Fn(&Self) -> Result<Arc<C>, SinkError> + Send + Sync + 'static,
    ) -> Result<Reloading<C>, SinkError> {
        let settings = self.clone();
        self.security.tls.map(move |_| make(&settings))
    }

    /// Creates a client of any kind, with `settings` on top of the shared ones.
    pub(super) fn client<C>(&self, settings: &[(&str, &str)]) -> Result<Arc<C>, SinkError>
    where
        C: FromClientConfigAndContext<Context> + AnyClient + 'static,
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
            .set_log_level(RDKafkaLogLevel::Warning);
        let tls = self.security.tls.get();
        for (name, value) in self.security.settings(&tls).iter().chain(settings) {
            config.set(*name, *value);
        }
        let client: C = config.create_with_context(Context::default()).map_err(|error| {
            SinkError::Refused(match error {
                // The error's own message quotes the value, which may be a password.
                KafkaError::ClientConfig(_, _, name, _) => format!("Kafka's client refuses {name}"),
                error => format!("Kafka's client refuses its settings: {error}"),
            })
        })?;
        let client = Arc::new(client);
        if let Some(Sasl::Bearer(bearer)) = &self.security.sasl {
            bearer.add_client(client.clone())?;
        }
        Ok(client)
    }
}
