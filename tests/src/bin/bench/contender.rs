//! What the benchmark needs of a connector, and rowcast in that shape.

use anyhow::{Context, Result};
use rowcast_tests::connector::Connector;
use rowcast_tests::process::Process;
use rowcast_tests::run::Running;
use rowcast_tests::servers::Servers;

pub trait Contender {
    fn name(&self) -> &'static str;

    /// Stores a position at the binlog's end, for a connector on `database`, and leaves it stopped.
    fn prepare(&mut self, servers: &Servers, prefix: &str, database: &str) -> Result<()>;

    /// Starts it from its position, and returns the process that does the work.
    fn resume(&mut self) -> Result<&mut Process>;

    /// Starts a new connector that copies the rows of `database`, and returns the same.
    fn copy(&mut self, servers: &Servers, prefix: &str, database: &str) -> Result<&mut Process>;

    fn stop(&mut self) -> Result<()>;
}

#[derive(Default)]
pub struct Rowcast {
    connector: Option<Connector>,
    running: Option<Running>,
}

impl Rowcast {
    pub fn connector(servers: &Servers, prefix: &str, database: &str) -> Connector {
        Connector::released(servers, prefix, database).with(&[("database.ssl.mode", "disabled")])
    }
}

impl Contender for Rowcast {
    fn name(&self) -> &'static str {
        "rowcast (Avro)"
    }

    fn prepare(&mut self, servers: &Servers, prefix: &str, database: &str) -> Result<()> {
        self.connector.insert(Self::connector(servers, prefix, database)).catch_up();
        Ok(())
    }

    fn resume(&mut self) -> Result<&mut Process> {
        let running = self.connector.as_ref().context("not prepared")?.spawn("run", &[]);
        Ok(&mut self.running.insert(running).process)
    }

    fn copy(&mut self, servers: &Servers, prefix: &str, database: &str) -> Result<&mut Process> {
        self.connector = Some(Self::connector(servers, prefix, database));
        self.resume()
    }

    fn stop(&mut self) -> Result<()> {
        self.running.take().context("not running")?.stop_with("TERM").succeeds();
        Ok(())
    }
}
