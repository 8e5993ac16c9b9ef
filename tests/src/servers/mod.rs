//! MySQL, Kafka and a schema registry, on loopback.

pub mod broker;
pub mod connect;
#[cfg(feature = "docker")]
mod docker;
pub mod gateway;
pub mod kafka;
pub mod kafka_tools;
mod launch;
pub mod mysql;
mod mysqld;
pub mod registry;
pub mod secured_kafka;
mod version;

use std::sync::{Arc, LazyLock};
use std::{env, thread};

use anyhow::{Context, Result, bail};

pub use self::kafka::Kafka;
pub use self::launch::{Tuning, free_port};
pub use self::mysql::Mysql;
pub use self::registry::Registry;
pub use self::version::Version;

/// The three servers that a connector needs.
#[derive(Clone)]
pub struct Servers {
    pub mysql: Arc<Mysql>,
    pub kafka: Arc<Kafka>,
    pub registry: Arc<Registry>,
}

impl Servers {
    /// Fetches what [`Self::start`] needs, for a process that will have no network.
    pub fn install() -> Result<()> {
        crate::install::java()?;
        mysqld::install(Version::chosen()?)?;
        broker::install()?;
        registry::install().map(drop)
    }

    /// Starts all three, or reuses those that `ROWCAST_SERVERS` names.
    pub fn start(tuning: Tuning) -> Result<Self> {
        Self::start_with(tuning, Mysql::start)
    }

    /// The same, with a MySQL server that `start_mysql` starts.
    pub fn start_with(tuning: Tuning, start_mysql: fn(&[&str]) -> Result<Mysql>) -> Result<Self> {
        if let Ok(ports) = env::var("ROWCAST_SERVERS") {
            return Self::reuse(&ports).context("ROWCAST_SERVERS must be as `servers` printed it");
        }
        thread::scope(|scope| {
            let kafka = scope.spawn(|| Kafka::start(tuning));
            let registry = scope.spawn(Registry::start);
            Ok(Self {
                mysql: start_mysql(&[])?.into(),
                kafka: kafka.join().expect("starting Kafka")?.into(),
                registry: registry.join().expect("starting the registry")?.into(),
            })
        })
    }

    /// The servers that all tests of this process share.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Result<Servers>> =
            LazyLock::new(|| Servers::start(Tuning::QuickStart));
        SHARED.as_ref().unwrap_or_else(|error| panic!("{error:#}"))
    }

    /// The shared broker and registry, with a stock MySQL that is shared too.
    pub fn shared_stock() -> &'static Self {
        static SHARED: LazyLock<Servers> = LazyLock::new(|| {
            Servers::shared().with_mysql(Mysql::start_stock(&[]).expect("a stock MySQL"))
        });
        &SHARED
    }

    pub fn with_mysql(&self, mysql: impl Into<Arc<Mysql>>) -> Self {
        Self { mysql: mysql.into(), ..self.clone() }
    }

    fn reuse(ports: &str) -> Result<Self> {
        let ports: Vec<u16> = ports.split(',').map(str::parse).collect::<Result<_, _>>()?;
        let [mysql, kafka, registry] = ports[..] else {
            bail!("expected three ports");
        };
        Ok(Self {
            mysql: Mysql::at(mysql, Version::chosen()?, Box::new(())).into(),
            kafka: Kafka::at(kafka, Box::new(())).into(),
            registry: Registry::at(registry, Box::new(())).into(),
        })
    }

    /// The value of `ROWCAST_SERVERS` that reuses these servers.
    pub fn ports(&self) -> String {
        format!("{},{},{}", self.mysql.port, self.kafka.port, self.registry.port)
    }
}
