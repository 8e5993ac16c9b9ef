//! Debezium under Kafka Connect, exactly once, in the fastest set-up that we have found.
//!
//! It writes JSON with no schemas, since with Apicurio's Avro converter it runs at under half the
//! rate. The worker stays up throughout, so that what its JVM has compiled is kept.

use anyhow::Result;
use rowcast_tests::process::Process;
use rowcast_tests::secret::PASSWORD;
use rowcast_tests::servers::connect::{self, Connect};
use rowcast_tests::servers::{Servers, Tuning, mysql};
use serde_json::json;

use crate::product::{DEBEZIUM, Product, TunedFor};

const WORKER: &str = "plugin.discovery=service_load\nexactly.once.source.support=enabled\n\
    producer.batch.size=1000000\n\
    key.converter.schemas.enable=false\nvalue.converter.schemas.enable=false";

/// A Connect worker, and the name of its latest connector.
pub struct Debezium {
    connect: Connect,
    connector: String,
}

impl Debezium {
    pub fn start(servers: &Servers) -> Result<Self> {
        let connect = Connect::start(&servers.kafka, Tuning::Throughput, WORKER)?;
        Ok(Self { connect, connector: String::new() })
    }

    fn create(
        &mut self,
        servers: &Servers,
        prefix: &str,
        database: &str,
        snapshot_mode: &str,
        tuned_for: TunedFor,
    ) -> Result<()> {
        self.connector = prefix.into();
        let config = json!({
            "connector.class": connect::CLASS,
            "exactly.once.support": "required",
            "database.hostname": "127.0.0.1",
            "database.port": servers.mysql.port.to_string(),
            "database.user": mysql::USER,
            "database.password": PASSWORD,
            "database.ssl.mode": "disabled",
            "driver.allowPublicKeyRetrieval": "true",
            "driver.connectionTimeZone": "UTC",
            "database.server.id": rand::random_range(1_000..1_000_000).to_string(),
            "database.include.list": database,
            "topic.prefix": prefix,
            "snapshot.mode": snapshot_mode,
            "snapshot.locking.mode": "none",
            "schema.history.internal.kafka.bootstrap.servers": servers.kafka.address(),
            "schema.history.internal.kafka.topic": format!("{prefix}-history"),
            "schema.history.internal.store.only.captured.databases.ddl": "true",
            "max.batch.size": "8192",
            "max.queue.size": "32768",
            "poll.interval.ms": if tuned_for == TunedFor::Latency { "1" } else { "10" },
            "producer.override.linger.ms": if tuned_for == TunedFor::Latency { "0" } else { "10" },
            // A full queue of large rows would not fit the heap.
            "max.queue.size.in.bytes": if tuned_for == TunedFor::LargeRows { "67108864" } else { "0" },
            "extended.headers.enabled": "false",
        });
        self.connect.call("PUT", prefix, "config", Some(&config)).map(drop)
    }
}

impl Product for Debezium {
    fn name(&self) -> &'static str {
        DEBEZIUM
    }

    fn prepare(
        &mut self,
        servers: &Servers,
        prefix: &str,
        database: &str,
        tuned_for: TunedFor,
    ) -> Result<()> {
        self.create(servers, prefix, database, "no_data", tuned_for)?;
        // From a position that Debezium stored while it read the schema, it would read the schema
        // again.
        let mut session = servers.mysql.session();
        self.connect.await_stream(prefix, || {
            session.run(&format!("ALTER DATABASE {database} CHARSET utf8mb4"))
        })?;
        self.stop()
    }

    fn resume(&mut self) -> Result<&mut Process> {
        self.connect.call("PUT", &self.connector, "resume", None)?;
        Ok(&mut self.connect.worker)
    }

    fn snapshot(
        &mut self,
        servers: &Servers,
        prefix: &str,
        database: &str,
    ) -> Result<&mut Process> {
        self.create(servers, prefix, database, "initial", TunedFor::Rate)?;
        Ok(&mut self.connect.worker)
    }

    fn stop(&mut self) -> Result<()> {
        self.connect.stop(&self.connector)
    }
}
