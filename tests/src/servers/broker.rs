//! One local Apache Kafka process, as broker and controller.

use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::Tuning;
use crate::process::{Daemon, TempDir, run};
use crate::{cache, install};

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

/// A broker's process, which can be killed and started again.
pub struct Broker {
    pub daemon: Daemon,
    pub(super) data: PathBuf,
    port: u16,
    _files: TempDir,
}

/// What sets one broker apart from another.
pub struct Setup<'a> {
    pub tuning: Tuning,
    /// A port that clients connect to.
    pub port: u16,
    /// Lines of `server.properties`, which override the usual ones.
    pub properties: String,
    pub format_flags: &'a [&'a str],
    pub jvm_flags: &'a [&'a str],
}

/// Returns the directory of the broker's jars.
pub(super) fn install() -> Result<PathBuf> {
    cache::entry(&format!("kafka-{VERSION}"), |dir| {
        install::jars(dir, &[&format!("org.apache.kafka:kafka_2.13:{VERSION}"), LOGGER], &[])
    })
}

impl Broker {
    /// Returns at once, since the nodes of a cluster start only together.
    pub fn launch(setup: &Setup<'_>) -> Result<Self> {
        let jars = install()?;
        let java = |tuning: Tuning| -> Result<Command> {
            let mut java = install::java()?;
            java.args(tuning.jvm_options())
                .args(setup.jvm_flags)
                .args(["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp"])
                .arg(jars.join("*"));
            Ok(java)
        };
        let files = TempDir::new()?;
        let defaults: String =
            SETTINGS.iter().map(|(key, value)| format!("{key}={value}\n")).collect();
        let (file, data) = (files.join("server.properties"), files.join("data"));
        fs::write(&file, format!("{defaults}log.dirs={}\n{}\n", data.display(), setup.properties))?;
        run(java(Tuning::QuickStart)?
            .args(["kafka.tools.StorageTool", "format", "-t", "cm93Y2FzdC1oYXJuZXNzIQ", "-c"])
            .arg(&file)
            .args(setup.format_flags))?;
        let mut command = java(setup.tuning)?;
        command.arg("kafka.Kafka").arg(&file);
        Ok(Self { daemon: Daemon::start(command)?, data, port: setup.port, _files: files })
    }

    pub fn await_listening(&self) -> Result<()> {
        self.daemon
            .wait_until("Kafka to start", || TcpStream::connect(("127.0.0.1", self.port)).is_ok())
    }
}
