//! One Apache Kafka node, as broker and controller.

use std::time::Duration;

use anyhow::Result;
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::producer::{BaseProducer, Producer};

use super::broker::{Broker, Setup};
use super::{Backend, Keep, Tuning, free_port};
use crate::wait;

pub(super) const VERSION: &str = "4.4.0";
pub const LOGGER: &str = "org.slf4j:slf4j-simple:1.7.36";

pub(super) const SETTINGS: &[(&str, &str)] = &[
    ("process.roles", "broker,controller"),
    ("node.id", "1"),
    ("controller.listener.names", "CONTROLLER"),
    ("offsets.topic.replication.factor", "1"),
    ("offsets.topic.num.partitions", "1"),
    ("transaction.state.log.replication.factor", "1"),
    ("transaction.state.log.min.isr", "1"),
    ("transaction.state.log.num.partitions", "1"),
    ("group.initial.rebalance.delay.ms", "0"),
    ("log.cleaner.dedupe.buffer.size", "16777216"),
    // By default a transaction may outlive its time-out by ten seconds, which would hide faults.
    ("transaction.abort.timed.out.transaction.cleanup.interval.ms", "250"),
];

pub struct Kafka {
    pub port: u16,
    /// A port that it advertises and leaves to a relay, and the one that the relay must lead to.
    pub relayed: Option<(u16, u16)>,
    other_ports: Vec<u16>,
    _keep: Keep,
}

impl Kafka {
    pub fn start(tuning: Tuning) -> Result<Self> {
        let kafka = match Backend::chosen()? {
            Backend::Local => Self::start_local(tuning)?,
            #[cfg(feature = "docker")]
            Backend::Docker => super::docker::kafka()?,
        };
        kafka.once_ready()
    }

    /// Brokers that the caller keeps alive.
    pub fn ready_at(ports: &[u16]) -> Result<Self> {
        Self { other_ports: ports[1..].into(), ..Self::at(ports[0], Box::new(())) }.once_ready()
    }

    /// The first transactional producer waits for the broker to create its transaction log.
    fn once_ready(self) -> Result<Self> {
        let producer: BaseProducer = self.client().set("transactional.id", "first").create()?;
        wait::poll("Kafka's transaction coordinator", wait::PATIENCE, || {
            Ok(producer.init_transactions(Duration::from_secs(5)).ok())
        })?;
        Ok(self)
    }

    pub(super) fn at(port: u16, keep: Keep) -> Self {
        Self { port, relayed: None, other_ports: Vec::new(), _keep: keep }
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
