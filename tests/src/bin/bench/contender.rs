//! What the benchmark needs of a connector, and rowcast in that shape.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rowcast_tests::connector::{self, Connector};
use rowcast_tests::process::Process;
use rowcast_tests::run::Running;
use rowcast_tests::servers::Servers;

pub trait Contender {
    fn name(&self) -> &'static str;

    /// Stores a position at the binlog's end, for a connector on `database`, and leaves it stopped.
    fn prepare(&mut self, servers: &Servers, prefix: &str, database: &str) -> Result<()>;

    /// Starts it from its position, and returns the process that does the work.
    fn resume(&mut self) -> Result<&mut Process>;

    fn stop(&mut self) -> Result<()>;
}

pub struct Rowcast {
    binary: PathBuf,
    connector: Option<Connector>,
    running: Option<Running>,
}

impl Rowcast {
    pub fn new() -> Result<Self> {
        let binary = connector::binary("release");
        ensure!(binary.exists(), "there is no {}: run `cargo build --release`", binary.display());
        Ok(Self { binary, connector: None, running: None })
    }
}

impl Contender for Rowcast {
    fn name(&self) -> &'static str {
        "rowcast (Avro)"
    }

    fn prepare(&mut self, servers: &Servers, prefix: &str, database: &str) -> Result<()> {
        let mut connector =
            Connector::new(servers, prefix, database).with(&[("database.ssl.mode", "disabled")]);
        connector.binary = self.binary.clone();
        connector.log_level = "info";
        connector.catch_up();
        self.connector = Some(connector);
        Ok(())
    }

    fn resume(&mut self) -> Result<&mut Process> {
        let running = self.connector.as_ref().context("not prepared")?.spawn("run", &[]);
        Ok(&mut self.running.insert(running).process)
    }

    fn stop(&mut self) -> Result<()> {
        self.running.take().context("not running")?.stop_with("TERM").succeeds();
        Ok(())
    }
}
