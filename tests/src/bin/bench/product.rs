//! What the benchmark needs of a product, and how rowcast gives it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use rowcast_tests::connector::Connector;
use rowcast_tests::process::Process;
use rowcast_tests::run::Running;
use rowcast_tests::servers::{Mysql, Servers, Version, connect};

use crate::setup::{Records, Server, Setup};

pub const BASELINE: &str = "baseline";
pub const STOCK: &str = "rowcast on a stock MySQL";
pub const MARIADB: &str = "rowcast on MariaDB";
pub const DEBEZIUM: &str = "Debezium";

/// What a connector reads, and where it writes.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub servers: &'a Servers,
    pub prefix: &'a str,
    pub database: &'a str,
    pub setup: Setup,
}

/// A program that is measured: a build of rowcast, or Debezium.
pub trait Product {
    fn name(&self) -> &str;

    /// The server that it reads, if that is not the one which the others read.
    fn own_mysql(&self) -> Option<&Mysql> {
        None
    }

    /// Creates a connector with a position at the binlog's end, and leaves it stopped.
    fn prepare(&mut self, job: Job<'_>) -> Result<()>;

    /// Starts the prepared connector, and returns the process that does the work.
    fn resume(&mut self) -> Result<&mut Process>;

    /// Starts a new connector that snapshots the database, and returns the process that does the
    /// work.
    fn snapshot(&mut self, job: Job<'_>) -> Result<&mut Process>;

    fn stop(&mut self) -> Result<()>;
}

/// The release build of this checkout, or another `rowcast` binary.
#[derive(Default)]
pub struct Rowcast {
    name: Option<String>,
    binary: Option<PathBuf>,
    stock: Option<Arc<Mysql>>,
    settings: Vec<(String, String)>,
    connector: Option<Connector>,
    running: Option<Running>,
}

impl Rowcast {
    pub fn baseline(binary: PathBuf) -> Self {
        Self { name: Some(BASELINE.into()), binary: Some(binary), ..Self::default() }
    }

    pub fn on_stock_server(version: Version) -> Result<Self> {
        let stock = Some(Mysql::stock(version, &[])?.into());
        let name = if version.is_mariadb { MARIADB } else { STOCK };
        Ok(Self { name: Some(name.into()), stock, ..Self::default() })
    }

    /// `settings` are `KEY=VALUE`, separated by commas.
    pub fn variant(settings: &str) -> Option<Self> {
        let pair = |it: &str| it.split_once('=').map(|(key, value)| (key.into(), value.into()));
        Some(Self {
            name: Some(format!("rowcast with {settings}")),
            settings: settings.split(',').map(pair).collect::<Option<_>>()?,
            ..Self::default()
        })
    }

    pub fn connector(servers: &Servers, prefix: &str, database: &str) -> Connector {
        Connector::released(servers, prefix, database).with(&[("database.ssl.mode", "disabled")])
    }

    fn own_connector(&self, job: Job<'_>) -> Result<Connector> {
        const JSON: &str = "org.apache.kafka.connect.json.JsonConverter";
        let Job { servers, prefix, database, setup } = job;
        let servers = servers.with_mysql(self.stock.clone().unwrap_or(servers.mysql.clone()));
        let registry = servers.registry.url().replace("127.0.0.1", setup.host(Server::Registry));
        let mut connector = Self::connector(&servers, prefix, database).with(&[
            ("database.hostname", setup.host(Server::Mysql)),
            ("bootstrap.servers", &setup.bootstrap_servers(&servers)?),
            ("schema.registry.url", &registry),
        ]);
        if setup.records == Records::Debeziums {
            connector = connector.with(&[
                ("connector.class", connect::CLASS),
                ("debezium.version", &connect::release()),
                ("database.connectionTimeZone", "UTC"),
                ("key.converter", JSON),
                ("key.converter.schemas.enable", "false"),
                ("value.converter", JSON),
                ("value.converter.schemas.enable", "false"),
                ("include.schema.changes", "false"),
            ]);
        }
        connector.settings.extend(self.settings.iter().cloned());
        connector.binary = self.binary.clone().unwrap_or(connector.binary);
        Ok(connector)
    }
}

impl Product for Rowcast {
    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("rowcast")
    }

    fn own_mysql(&self) -> Option<&Mysql> {
        self.stock.as_deref()
    }

    fn prepare(&mut self, job: Job<'_>) -> Result<()> {
        let connector = self.own_connector(job)?.with(&[("snapshot.mode", "no_data")]);
        self.connector.insert(connector).catch_up();
        Ok(())
    }

    fn resume(&mut self) -> Result<&mut Process> {
        let running = self.connector.as_ref().context("not prepared")?.spawn("run", &[]);
        Ok(&mut self.running.insert(running).process)
    }

    fn snapshot(&mut self, job: Job<'_>) -> Result<&mut Process> {
        self.connector = Some(self.own_connector(job)?);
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
