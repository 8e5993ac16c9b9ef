//! What the benchmark needs of a product, and how rowcast gives it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use rowcast_tests::connector::Connector;
use rowcast_tests::process::Process;
use rowcast_tests::run::Running;
use rowcast_tests::servers::{Mysql, Servers};

pub const BASELINE: &str = "baseline";
pub const STOCK: &str = "rowcast on a stock MySQL";
pub const DEBEZIUM: &str = "Debezium";

/// What a product may tune itself for. rowcast keeps its defaults.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TunedFor {
    Rate,
    LargeRows,
    Latency,
}

/// A program that is measured: a build of rowcast, or Debezium.
pub trait Product {
    fn name(&self) -> &'static str;

    /// The server that it reads, if that is not the one which the others read.
    fn own_mysql(&self) -> Option<&Mysql> {
        None
    }

    /// Creates a connector with a position at the binlog's end, and leaves it stopped.
    fn prepare(
        &mut self,
        servers: &Servers,
        prefix: &str,
        database: &str,
        tuned_for: TunedFor,
    ) -> Result<()>;

    /// Starts the prepared connector, and returns the process that does the work.
    fn resume(&mut self) -> Result<&mut Process>;

    /// Starts a new connector that snapshots the database, and returns the process that does the
    /// work.
    fn snapshot(&mut self, servers: &Servers, prefix: &str, database: &str)
    -> Result<&mut Process>;

    fn stop(&mut self) -> Result<()>;
}

/// The release build of this checkout, or another `rowcast` binary.
#[derive(Default)]
pub struct Rowcast {
    baseline: Option<PathBuf>,
    stock: Option<Arc<Mysql>>,
    connector: Option<Connector>,
    running: Option<Running>,
}

impl Rowcast {
    pub fn baseline(binary: PathBuf) -> Self {
        Self { baseline: Some(binary), ..Self::default() }
    }

    pub fn on_stock_server() -> Result<Self> {
        Ok(Self { stock: Some(Mysql::start_stock(&[])?.into()), ..Self::default() })
    }

    pub fn connector(servers: &Servers, prefix: &str, database: &str) -> Connector {
        Connector::released(servers, prefix, database).with(&[("database.ssl.mode", "disabled")])
    }

    fn own_connector(&self, servers: &Servers, prefix: &str, database: &str) -> Connector {
        let servers = servers.with_mysql(self.stock.clone().unwrap_or(servers.mysql.clone()));
        let mut connector = Self::connector(&servers, prefix, database);
        connector.binary = self.baseline.clone().unwrap_or(connector.binary);
        connector
    }

    /// Changes a setting of the connector that is prepared.
    pub fn set(&mut self, key: &str, value: &str) {
        self.connector.iter_mut().for_each(|connector| connector.set(key, value));
    }
}

impl Product for Rowcast {
    fn name(&self) -> &'static str {
        match (&self.baseline, &self.stock) {
            (Some(_), _) => BASELINE,
            (_, Some(_)) => STOCK,
            _ => "rowcast",
        }
    }

    fn own_mysql(&self) -> Option<&Mysql> {
        self.stock.as_deref()
    }

    fn prepare(
        &mut self,
        servers: &Servers,
        prefix: &str,
        database: &str,
        _: TunedFor,
    ) -> Result<()> {
        let connector =
            self.own_connector(servers, prefix, database).with(&[("snapshot.mode", "no_data")]);
        self.connector.insert(connector).catch_up();
        Ok(())
    }

    fn resume(&mut self) -> Result<&mut Process> {
        let running = self.connector.as_ref().context("not prepared")?.spawn("run", &[]);
        Ok(&mut self.running.insert(running).process)
    }

    fn snapshot(
        &mut self,
        servers: &Servers,
        prefix: &str,
        database: &str,
    ) -> Result<&mut Process> {
        self.connector = Some(self.own_connector(servers, prefix, database));
        self.resume()
    }

    fn stop(&mut self) -> Result<()> {
        self.running.take().context("not running")?.stop_with("TERM").succeeds();
        Ok(())
    }
}

/// Of `results`, which has one item for each product, the item of the product with this name.
pub fn result_of<'a, T>(
    name: &str,
    products: &[Box<dyn Product>],
    results: &'a [T],
) -> Option<&'a T> {
    results.get(products.iter().position(|product| product.name() == name)?)
}
