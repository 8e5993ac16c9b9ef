//! Debezium under Kafka Connect, exactly once, in the fastest set-up that we have found.
//!
//! It writes JSON with no schemas, since with Apicurio's Avro converter it runs at under half the
//! rate. The worker stays up throughout, so that what its JVM has compiled is kept.

use std::fs;

use anyhow::{Result, ensure};
use rowcast_tests::process::{Process, Scratch};
use rowcast_tests::servers::{Servers, free_port, kafka, mysql};
use rowcast_tests::{cache, connector, http, install, wait};
use serde_json::{Value, json};

use crate::contender::Contender;

const DEBEZIUM: &str = "3.6.1.Final";
/// Debezium 3.6 needs a class that Connect 4.4 no longer has.
const CONNECT: &str = "4.3.1";

pub struct Debezium {
    worker: Process,
    url: String,
    connector: String,
    _files: Scratch,
}

impl Debezium {
    pub fn start(servers: &Servers) -> Result<Self> {
        let jars = cache::entry(&format!("connect-{CONNECT}"), |dir| {
            let [runtime, json] = ["runtime", "json"]
                .map(|part| format!("org.apache.kafka:connect-{part}:{CONNECT}"));
            install::jars(dir, &[&runtime, &json, kafka::LOGGER], &[])
        })?;
        let plugins = cache::entry(&format!("debezium-{DEBEZIUM}"), |dir| {
            let artifact = format!("io.debezium:debezium-connector-mysql:{DEBEZIUM}");
            install::jars(&dir.join("mysql"), &[&artifact], &["org.apache.kafka", "org.slf4j"])
        })?;

        let url = format!("http://127.0.0.1:{}", free_port());
        let group = connector::unique_name("connect");
        let mut properties = format!(
            "bootstrap.servers={}\ngroup.id={group}\nlisteners={url}\nplugin.path={}\n\
             plugin.discovery=service_load\nexactly.once.source.support=enabled\n\
             offset.storage.partitions=1\nstatus.storage.partitions=1\n\
             producer.batch.size=1000000\nproducer.linger.ms=10\n",
            servers.kafka.address(),
            plugins.display()
        );
        for store in ["config", "offset", "status"] {
            properties += &format!(
                "{store}.storage.topic={group}-{store}\n{store}.storage.replication.factor=1\n"
            );
        }
        for part in ["key", "value"] {
            properties += &format!(
                "{part}.converter=org.apache.kafka.connect.json.JsonConverter\n{part}.converter.schemas.enable=false\n"
            );
        }
        let files = Scratch::new()?;
        fs::write(files.join("worker.properties"), properties)?;
        let mut worker = Process::spawn(
            install::java()?
                .args(["-Xms2g", "-Xmx2g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp"])
                .arg(jars.join("*"))
                .arg("org.apache.kafka.connect.cli.ConnectDistributed")
                .arg(files.join("worker.properties")),
        )?;
        worker.wait_until("Connect to start", |_| {
            http::call("GET", &format!("{url}/health"), None).is_ok()
        })?;
        Ok(Self { worker, url, connector: String::new(), _files: files })
    }

    fn create(
        &mut self,
        servers: &Servers,
        prefix: &str,
        database: &str,
        snapshot_mode: &str,
    ) -> Result<()> {
        self.connector = prefix.into();
        let config = json!({
            "connector.class": "io.debezium.connector.mysql.MySqlConnector",
            "exactly.once.support": "required",
            "database.hostname": "127.0.0.1",
            "database.port": servers.mysql.port.to_string(),
            "database.user": mysql::USER,
            "database.password": mysql::PASSWORD,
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
            "poll.interval.ms": "10",
            "extended.headers.enabled": "false",
        });
        self.call("PUT", "config", Some(&config))?;
        Ok(())
    }

    /// Connect refuses requests for a moment while it rebalances.
    fn call(&self, method: &str, route: &str, body: Option<&Value>) -> Result<Value> {
        let url = format!("{}/connectors/{}/{route}", self.url, self.connector);
        wait::poll(&url, wait::PATIENCE, || Ok(http::call(method, &url, body).ok()))
            .or_else(|_| http::call(method, &url, body))
    }

    fn wait_for(&self, what: &str, route: &str, holds: impl Fn(&Value) -> bool) -> Result<()> {
        wait::poll(what, wait::PATIENCE, || {
            let status = self.call("GET", "status", None)?;
            ensure!(
                status["tasks"][0]["state"] != "FAILED",
                "Debezium failed: {}",
                status["tasks"][0]["trace"]
            );
            Ok(holds(&self.call("GET", route, None)?).then_some(()))
        })
    }
}

impl Contender for Debezium {
    fn name(&self) -> &'static str {
        "Debezium 3.6.1 (JSON)"
    }

    fn prepare(&mut self, servers: &Servers, prefix: &str, database: &str) -> Result<()> {
        self.create(servers, prefix, database, "no_data")?;
        // It stores a position only with a record, and one from its copy of the schema would make
        // it copy again. So change the schema until a streamed record has been committed.
        let mut session = servers.mysql.session();
        wait::poll("Debezium to store a position", wait::PATIENCE, || {
            self.wait_for("Debezium to run", "status", |status| {
                status["tasks"][0]["state"] == "RUNNING"
            })?;
            let offset = &self.call("GET", "offsets", None)?["offsets"][0]["offset"];
            if offset["snapshot"].is_null() && offset["file"].is_string() {
                return Ok(Some(()));
            }
            session.run(&format!("ALTER DATABASE {database} CHARSET utf8mb4"));
            Ok(None)
        })?;
        self.stop()
    }

    fn resume(&mut self) -> Result<&mut Process> {
        self.call("PUT", "resume", None)?;
        Ok(&mut self.worker)
    }

    fn copy(&mut self, servers: &Servers, prefix: &str, database: &str) -> Result<&mut Process> {
        self.create(servers, prefix, database, "initial")?;
        Ok(&mut self.worker)
    }

    fn stop(&mut self) -> Result<()> {
        self.call("PUT", "stop", None)?;
        self.wait_for("Debezium to stop", "status", |status| {
            status["connector"]["state"] == "STOPPED" && status["tasks"] == json!([])
        })
    }
}
