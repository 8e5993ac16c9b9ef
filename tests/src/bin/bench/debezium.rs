//! Debezium under Kafka Connect, exactly once, in the fastest set-up that we have found.
//!
//! Unless it is asked for Avro it writes JSON with no schemas, since with Apicurio's Avro converter
//! it runs at under half the rate. The worker stays up throughout, so that what its JVM has compiled
//! is kept.

use anyhow::Result;
use rowcast_tests::process::Process;
use rowcast_tests::secret::PASSWORD;
use rowcast_tests::servers::connect::{self, Connect};
use rowcast_tests::servers::{Servers, Tuning, mysql};
use serde_json::json;

use crate::product::{DEBEZIUM, Job, Product};
use crate::setup::{Records, Server, TunedFor};

const WORKER: &str = "plugin.discovery=hybrid_warn\nexactly.once.source.support=enabled\n\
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

    fn create(&mut self, job: Job<'_>, snapshot_mode: &str) -> Result<()> {
        let Job { servers, prefix, database, setup } = job;
        let tuned_for = setup.tuned_for;
        self.connector = prefix.into();
        let mut config = json!({
            "connector.class": connect::CLASS,
            "exactly.once.support": "required",
            "database.hostname": setup.host(Server::Mysql),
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
            "extended.headers.enabled": (setup.records == Records::Debeziums).to_string(),
            "topic.creation.default.partitions": "1",
            "topic.creation.default.replication.factor": "1",
        });
        if setup.is_far(Server::Kafka) {
            config["producer.override.bootstrap.servers"] =
                setup.bootstrap_servers(servers)?.into();
            config["producer.override.compression.type"] = "zstd".into();
            config["producer.override.send.buffer.bytes"] = "-1".into();
        }
        if setup.records == Records::Avro {
            config["include.schema.changes"] = "false".into();
            let registry = format!("{}:{}", setup.host(Server::Registry), servers.registry.port);
            for side in ["key", "value"] {
                let settings = connect::avro_converter(side, &registry, "strategy.TopicIdStrategy");
                settings.into_iter().for_each(|(key, value)| config[key] = value.into());
            }
        }
        self.connect.call("PUT", prefix, "config", Some(&config)).map(drop)
    }
}

impl Product for Debezium {
    fn name(&self) -> &str {
        DEBEZIUM
    }

    fn prepare(&mut self, job: Job<'_>) -> Result<()> {
        let Job { servers, prefix, database, .. } = job;
        self.create(job, "no_data")?;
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

    fn snapshot(&mut self, job: Job<'_>) -> Result<&mut Process> {
        self.create(job, "initial")?;
        Ok(&mut self.connect.worker)
    }

    fn stop(&mut self) -> Result<()> {
        self.connect.stop(&self.connector)
    }
}
