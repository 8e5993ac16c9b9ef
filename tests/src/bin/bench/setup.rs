//! How a product is set up for one measurement.

use std::time::Duration;

use anyhow::{Context, Result};
use rowcast_tests::servers::Servers;
use rowcast_tests::servers::kafka::FAR_HOST;

#[derive(Clone, Copy)]
pub struct Setup {
    pub tuned_for: TunedFor,
    pub records: Records,
    /// The server that is reached over the link, and the link's round trip.
    pub far: Option<(Server, Duration)>,
}

/// What Debezium is tuned for. rowcast keeps its defaults.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TunedFor {
    Rate,
    LargeRows,
    Latency,
}

/// What the products write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Records {
    /// rowcast writes its own Avro, and Debezium writes JSON with no schemas and no headers.
    Fastest,
    /// Both write Debezium's records with its headers, as JSON with no schemas.
    Debeziums,
    /// Both write Avro.
    Avro,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Server {
    Mysql,
    Kafka,
    Registry,
}

impl Setup {
    pub const USUAL: Self =
        Self { tuned_for: TunedFor::Rate, records: Records::Fastest, far: None };

    pub const fn with_far(self, server: Server, milliseconds: u64) -> Self {
        Self { far: Some((server, Duration::from_millis(milliseconds))), ..self }
    }

    pub fn is_far(&self, server: Server) -> bool {
        self.far.is_some_and(|(far, _)| far == server)
    }

    pub fn round_trip(&self) -> Duration {
        self.far.map_or(Duration::ZERO, |(_, round_trip)| round_trip)
    }

    /// The batch size that rowcast chooses, which the bare producer is given too.
    pub fn batch_bytes(&self) -> usize {
        if self.is_far(Server::Kafka) { 6_000_000 } else { 1_000_000 }
    }

    pub fn host(&self, server: Server) -> &'static str {
        if self.is_far(server) { FAR_HOST } else { "127.0.0.1" }
    }

    pub fn bootstrap_servers(&self, servers: &Servers) -> Result<String> {
        if !self.is_far(Server::Kafka) {
            return Ok(servers.kafka.address());
        }
        let port = servers.kafka.far_port.context("this needs a broker of the benchmark's own")?;
        Ok(format!("{FAR_HOST}:{port}"))
    }
}
