//! What starting any server takes: a backend, a port, and options for a JVM.

use std::any::Any;
use std::env;
use std::net::TcpListener;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use anyhow::{Result, bail};

/// Whatever keeps a server alive. Dropping it stops the server.
pub type KeepAlive = Box<dyn Any + Send + Sync>;

/// What the broker's JVM is set up for.
#[derive(Clone, Copy)]
pub enum Tuning {
    QuickStart,
    Throughput,
}

impl Tuning {
    pub(super) fn jvm_options(self) -> &'static [&'static str] {
        match self {
            Self::QuickStart => &["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"],
            Self::Throughput => &["-Xms1g", "-Xmx1g", "-XX:+UseParallelGC"],
        }
    }
}

/// Where servers come from, as the variable `SERVERS` chooses.
pub enum Backend {
    Local,
    #[cfg(feature = "docker")]
    Docker,
}

impl Backend {
    pub(super) fn chosen() -> Result<Self> {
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

/// A port that nothing listens on, and that this process has not handed out lately.
///
/// The port lies below the ephemeral range, so no outgoing connection takes it before its server
/// binds.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(rand::random()));
    loop {
        let port = 16384 + NEXT.fetch_add(1, Ordering::Relaxed) % 16384;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}
