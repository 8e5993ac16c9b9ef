//! One Apache Kafka node, as broker and controller.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::producer::{BaseProducer, Producer};

use super::broker::{Broker, Setup};
use super::launch::{Backend, KeepAlive, Tuning, free_port};
use crate::wait;

/// The address by which the benchmark reaches the servers over a link with a delay.
pub const FAR_HOST: &str = "127.0.0.2";

/// A running Kafka cluster.
pub struct Kafka {
    pub port: u16,
    /// A port that the broker advertises and leaves to a relay, and the port that the relay must
    /// lead to.
    pub relayed: Option<(u16, u16)>,
    /// A port that the broker advertises at [`FAR_HOST`].
    pub far_port: Option<u16>,
    data: Option<PathBuf>,
    other_ports: Vec<u16>,
    _keep_alive: KeepAlive,
}

impl Kafka {
    pub fn start(tuning: Tuning) -> Result<Self> {
        let kafka = match Backend::chosen()? {
            Backend::Local => Self::start_local(tuning, "")?,
            #[cfg(feature = "docker")]
            Backend::Docker => {
                let (port, container) = super::docker::kafka()?;
                Self::at(port, container)
            }
        };
        kafka.once_ready()
    }

    /// Starts a local broker with further lines of `server.properties`.
    pub fn start_with(tuning: Tuning, properties: &str) -> Result<Self> {
        Self::start_local(tuning, properties)?.once_ready()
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
        let other_ports = Vec::new();
        Self { port, relayed: None, far_port: None, data: None, other_ports, _keep_alive: keep }
    }

    fn start_local(tuning: Tuning, further: &str) -> Result<Self> {
        let [port, controller, advertised, behind, far] = [(); 5].map(|()| free_port());
        let listeners = format!("PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}");
        let properties = format!(
            "listeners={listeners},RELAYED://127.0.0.1:{behind},FAR://127.0.0.1:{far}\n\
             advertised.listeners={listeners},RELAYED://127.0.0.1:{advertised},FAR://{FAR_HOST}:{far}\n\
             listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,RELAYED:PLAINTEXT,FAR:PLAINTEXT\n\
             controller.quorum.bootstrap.servers=127.0.0.1:{controller}\n{further}"
        );
        let broker = Broker::launch(&Setup {
            tuning,
            port,
            properties,
            format_flags: &["--standalone"],
            jvm_flags: &[],
        })?;
        broker.await_listening()?;
        let (relayed, data) = (Some((advertised, behind)), Some(broker.data.clone()));
        Ok(Self { relayed, far_port: Some(far), data, ..Self::at(port, Box::new(broker)) })
    }

    /// The size of the batches in a topic's first partition, which is also what was sent to it.
    pub fn stored_bytes(&self, topic: &str) -> Result<u64> {
        let data = self.data.as_ref().context("this needs a broker that this process started")?;
        let mut bytes = 0;
        for file in fs::read_dir(data.join(format!("{topic}-0")))? {
            let file = file?;
            if file.path().extension().is_some_and(|it| it == "log") {
                bytes += file.metadata()?.len();
            }
        }
        Ok(bytes)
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
