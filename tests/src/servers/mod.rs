//! MySQL, Kafka and a schema registry, on loopback.

pub mod broker;
pub mod connect;
#[cfg(feature = "docker")]
mod docker;
pub mod gateway;
pub mod kafka;
pub mod kafka_tools;
pub mod mysql;
pub mod registry;
pub mod secured_kafka;

use std::any::Any;
use std::net::TcpListener;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, LazyLock};
use std::{env, thread};

use anyhow::{Context, Result, bail};

pub use self::kafka::Kafka;
pub use self::mysql::Mysql;
pub use self::registry::Registry;

/// Whatever keeps a server alive. Dropping it stops the server.
type Keep = Box<dyn Any + Send + Sync>;

/// What the broker's JVM is set up for.
#[derive(Clone, Copy)]
pub enum Tuning {
    QuickStart,
    Throughput,
}

impl Tuning {
    fn jvm_options(self) -> &'static [&'static str] {
        match self {
            Self::QuickStart => &["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"],
            Self::Throughput => &["-Xms1g", "-Xmx1g", "-XX:+UseParallelGC"],
        }
    }
}

enum Backend {
    Local,
    #[cfg(feature = "docker")]
    Docker,
}

impl Backend {
    fn chosen() -> Result<Self> {
        match env::var("SERVERS").unwrap_or_default().as_str() {
            "" | "local" => Ok(Self::Local),
            #[cfg(feature = "docker")]
            "docker" => Ok(Self::Docker),
            #[cfg(not(feature = "docker"))]
            "docker" => bail!("SERVERS=docker needs `--features rowcast-tests/docker`"),
            other => bail!("SERVERS is `{other}`, but must be `local` or `docker`"),
        }
    }
}

#[derive(Clone)]
pub struct Servers {
    pub mysql: Arc<Mysql>,
    pub kafka: Arc<Kafka>,
    pub registry: Arc<Registry>,
}

impl Servers {
    /// Starts all three, or reuses those that `ROWCAST_SERVERS` names.
    pub fn start(tuning: Tuning) -> Result<Self> {
        if let Ok(ports) = env::var("ROWCAST_SERVERS") {
            return Self::reuse(&ports).context("ROWCAST_SERVERS must be as `servers` printed it");
        }
        thread::scope(|scope| {
            let kafka = scope.spawn(|| Kafka::start(tuning));
            let registry = scope.spawn(Registry::start);
            Ok(Self {
                mysql: Mysql::start(&[])?.into(),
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

    fn reuse(ports: &str) -> Result<Self> {
        let ports: Vec<u16> = ports.split(',').map(str::parse).collect::<Result<_, _>>()?;
        let [mysql, kafka, registry] = ports[..] else {
            bail!("expected three ports");
        };
        Ok(Self {
            mysql: Mysql::at(mysql, Box::new(())).into(),
            kafka: Kafka::at(kafka, Box::new(())).into(),
            registry: Registry::at(registry, Box::new(())).into(),
        })
    }

    /// The value of `ROWCAST_SERVERS` that reuses these servers.
    pub fn ports(&self) -> String {
        format!("{},{},{}", self.mysql.port, self.kafka.port, self.registry.port)
    }
}

/// A port that nothing listens on, and that this process has not handed out lately.
///
/// It lies below the ephemeral range, so no outgoing connection takes it before its server binds.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(rand::random()));
    loop {
        let port = 16384 + NEXT.fetch_add(1, Ordering::Relaxed) % 16384;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}
