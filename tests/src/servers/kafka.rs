//! One Apache Kafka node, as broker and controller.

use std::fs;
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::producer::{BaseProducer, Producer};

use super::{Backend, Keep, Tuning, free_port};
use crate::process::{Process, Scratch, run};
use crate::{cache, install, wait};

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
    _keep: Keep,
}

impl Kafka {
    pub fn start(tuning: Tuning) -> Result<Self> {
        let kafka = match Backend::chosen()? {
            Backend::Local => Self::start_local(tuning)?,
            #[cfg(feature = "docker")]
            Backend::Docker => super::docker::kafka()?,
        };
        // The first transactional producer waits for the broker to create its transaction log.
        let producer: BaseProducer = kafka.client().set("transactional.id", "first").create()?;
        wait::poll("Kafka's transaction coordinator", wait::PATIENCE, || {
            Ok(producer.init_transactions(Duration::from_secs(5)).ok())
        })?;
        Ok(kafka)
    }

    pub(super) fn at(port: u16, keep: Keep) -> Self {
        Self { port, _keep: keep }
    }

    fn start_local(tuning: Tuning) -> Result<Self> {
        let jars = cache::entry(&format!("kafka-{VERSION}"), |dir| {
            install::jars(dir, &[&format!("org.apache.kafka:kafka_2.13:{VERSION}"), LOGGER], &[])
        })?;
        let java = |tuning: Tuning| -> Result<Command> {
            let mut java = install::java()?;
            java.args(tuning.jvm_options())
                .args(["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp"])
                .arg(jars.join("*"));
            Ok(java)
        };

        let scratch = Scratch::new()?;
        let (port, controller) = (free_port(), free_port());
        let listeners = format!("PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}");
        let mut properties = format!(
            "listeners={listeners}\nadvertised.listeners={listeners}\n\
             controller.quorum.bootstrap.servers=127.0.0.1:{controller}\nlog.dirs={}\n",
            scratch.join("data").display()
        );
        properties.extend(SETTINGS.iter().map(|(key, value)| format!("{key}={value}\n")));
        let file = scratch.join("server.properties");
        fs::write(&file, properties)?;

        run(java(Tuning::QuickStart)?
            .args(["kafka.tools.StorageTool", "format", "--standalone"])
            .args(["-t", "cm93Y2FzdC1oYXJuZXNzIQ", "-c"])
            .arg(&file))?;
        let mut process = Process::spawn(java(tuning)?.arg("kafka.Kafka").arg(&file))?;
        process
            .wait_until("Kafka to start", |_| TcpStream::connect(("127.0.0.1", port)).is_ok())?;
        Ok(Self::at(port, Box::new((process, scratch))))
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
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
