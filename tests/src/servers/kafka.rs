//! One Apache Kafka node, as broker and controller.

use std::time::Duration;

use anyhow::Result;
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::producer::{BaseProducer, Producer};

use super::broker::{Broker, Setup};
use super::launch::{Backend, KeepAlive, Tuning, free_port};
use crate::wait;

/// A running Kafka cluster.
pub struct Kafka {
    pub port: u16,
    /// A port that the broker advertises and leaves to a relay, and the port that the relay must
    /// lead to.
    pub relayed: Option<(u16, u16)>,
    other_ports: Vec<u16>,
    _keep_alive: KeepAlive,
}

impl Kafka {
    pub fn start(tuning: Tuning) -> Result<Self> {
        let kafka = match Backend::chosen()? {
            Backend::Local => Self::start_local(tuning)?,
            #[cfg(feature = "docker")]
            Backend::Docker => {
                let (port, container) = super::docker::kafka()?;
                Self::at(port, container)
            }
        };
        kafka.once_ready()
    }

    /// Waits for brokers that the caller has started and keeps alive.
    pub fn ready_at(ports: &[u16]) -> Result<Self> {
        Self { other_ports: ports[1..].into(), ..Self::at(ports[0], Box::new(())) }.once_ready()
    }

    /// The first transactional producer waits for the broker to create its transaction log.
    fn once_ready(self) -> Result<Self> {
        let producer: BaseProducer = self.client().set("transactional.id", "first").create()?;
        wait::poll("Kafka's transaction coordinator", wait::TIMEOUT, || {
            Ok(producer.init_transactions(Duration::from_secs(5)).ok())
        })?;
        Ok(self)
    }

    pub(super) fn at(port: u16, keep: KeepAlive) -> Self {
        Self { port, relayed: None, other_ports: Vec::new(), _keep_alive: keep }
    }

    fn start_local(tuning: Tuning) -> Result<Self> {
        let [port, controller, advertised, behind] = [(); 4].map(|()| free_port());
        let listeners = format!("PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}");
        let properties = format!(
            "listeners={listeners},RELAYED://127.0.0.1:{behind}\n\
             advertised.listeners={listeners},RELAYED://127.0.0.1:{advertised}\n\
             listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,RELAYED:PLAINTEXT\n\
             controller.quorum.bootstrap.servers=127.0.0.1:{controller}"
        );
        let broker = Broker::launch(&Setup {
            tuning,
            port,
            properties,
            format_flags: &["--standalone"],
            jvm_flags: &[],
        })?;
        broker.await_listening()?;
        Ok(Self { relayed: Some((advertised, behind)), ..Self::at(port, Box::new(broker)) })
    }

    pub fn address(&self) -> String {
        let ports = [&self.port].into_iter().chain(&self.other_ports);
        ports.map(|port| format!("127.0.0.1:{port}")).collect::<Vec<_>>().join(",")
    }

    /// The settings that any client of this broker starts from.
    pub fn client(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", self.address())
            .set("allow.auto.create.topics", "false")
            .set_log_level(RDKafkaLogLevel::Emerg);
        config
    }
}
