//! What the benchmark needs of a connector, and rowcast in that shape.

use anyhow::{Context, Result};
use rowcast_tests::connector::Connector;
use rowcast_tests::process::Process;
use rowcast_tests::run::Running;
use rowcast_tests::servers::Servers;

/// What a contender may tune itself for. rowcast keeps its defaults.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    Rate,
    LargeRows,
    Latency,
}

/// A topic prefix, and a database.
pub type Names<'a> = (&'a str, &'a str);

pub trait Contender {
    fn name(&self) -> &'static str;

    /// Stores a position at the binlog's end, and leaves it stopped.
    fn prepare(&mut self, servers: &Servers, names: Names<'_>, aim: Aim) -> Result<()>;

    /// Starts it from its position, and returns the process that does the work.
    fn resume(&mut self) -> Result<&mut Process>;

    /// Starts a new connector that copies the database's rows, and returns the same.
    fn copy(&mut self, servers: &Servers, names: Names<'_>) -> Result<&mut Process>;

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

    /// Changes a setting of the connector that is prepared.
    pub fn set(&mut self, key: &str, value: &str) {
        self.connector.iter_mut().for_each(|connector| connector.set(key, value));
    }
}

impl Contender for Rowcast {
    fn name(&self) -> &'static str {
        "rowcast"
    }

    fn prepare(&mut self, servers: &Servers, (prefix, database): Names<'_>, _: Aim) -> Result<()> {
        let connector =
            Self::connector(servers, prefix, database).with(&[("snapshot.mode", "no_data")]);
        self.connector.insert(connector).catch_up();
        Ok(())
    }

    fn resume(&mut self) -> Result<&mut Process> {
        let running = self.connector.as_ref().context("not prepared")?.spawn("run", &[]);
        Ok(&mut self.running.insert(running).process)
    }

    fn copy(&mut self, servers: &Servers, (prefix, database): Names<'_>) -> Result<&mut Process> {
        self.connector = Some(Self::connector(servers, prefix, database));
        self.resume()
    }

    fn stop(&mut self) -> Result<()> {
        self.running.take().context("not running")?.stop_with("TERM").succeeds();
        Ok(())
    }
}
