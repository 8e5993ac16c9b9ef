//! A Kafka Connect worker with Debezium, and with Apicurio's Avro converter.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{Kafka, Tuning, broker, free_port};
use crate::process::{Process, TempDir};
use crate::{cache, http, install, names, wait};

/// Debezium 3.6 needs a class that Connect 4.4 no longer has.
const CONNECT: &str = "4.3.1";
const APICURIO: &str = "2.6.13.Final";

pub const CLASS: &str = "io.debezium.connector.mysql.MySqlConnector";

pub const MARIADB_CLASS: &str = "io.debezium.connector.mariadb.MariaDbConnector";

/// A running Kafka Connect worker.
pub struct Connect {
    pub worker: Process,
    pub url: String,
    files: TempDir,
}

/// The release of Debezium that `DEBEZIUM_VERSION` names, as `debezium.version` takes it.
pub fn release() -> String {
    env::var("DEBEZIUM_VERSION").unwrap_or("3.7".into())
}

/// Returns the directories of Connect's jars and of its plug-ins.
pub fn install() -> Result<(PathBuf, PathBuf)> {
    let version = match release().as_str() {
        "3.6" => "3.6.1.Final",
        "3.7" => "3.7.1.Final",
        other => bail!("DEBEZIUM_VERSION is {other}, and must be 3.6 or 3.7"),
    };
    let jars = cache::entry(&format!("connect-with-transforms-{CONNECT}"), |dir| {
        let [runtime, json, transforms] = ["runtime", "json", "transforms"]
            .map(|part| format!("org.apache.kafka:connect-{part}:{CONNECT}"));
        install::jars(dir, &[&runtime, &json, &transforms, broker::LOGGER], &[])
    })?;
    let plugins = cache::entry(&format!("debezium-{version}-with-apicurio-{APICURIO}"), |dir| {
        let provided = ["org.apache.kafka", "org.slf4j"];
        for server in ["mysql", "mariadb"] {
            let debezium = format!("io.debezium:debezium-connector-{server}:{version}");
            install::jars(&dir.join(server), &[&debezium], &provided)?;
        }
        let converter = format!("io.apicurio:apicurio-registry-utils-converter:{APICURIO}");
        install::jars(&dir.join("avro"), &[&converter], &provided)
    })?;
    Ok((jars, plugins))
}

/// The settings that make Apicurio's converter write Confluent's format. `side` is `key` or `value`,
/// and `registry` is the registry's `HOST:PORT`.
pub fn avro_converter(side: &str, registry: &str, strategy: &str) -> Vec<(String, String)> {
    let options = [
        ("url", &*format!("http://{registry}/apis/registry/v2")),
        ("auto-register", "true"),
        ("as-confluent", "true"),
        ("use-id", "contentId"),
        ("headers.enabled", "false"),
        ("artifact-resolver-strategy", &format!("io.apicurio.registry.serde.{strategy}")),
    ]
    .map(|(option, value)| (format!("{side}.converter.apicurio.registry.{option}"), value.into()));
    let class = "io.apicurio.registry.utils.converter.AvroConverter";
    [(format!("{side}.converter"), class.into())].into_iter().chain(options).collect()
}

impl Connect {
    /// `settings` are further lines of the worker's file.
    pub fn start(kafka: &Kafka, tuning: Tuning, settings: &str) -> Result<Self> {
        let (jars, plugins) = install()?;
        let url = format!("http://127.0.0.1:{}", free_port());
        let group = names::unique_name("connect");
        let mut properties = format!(
            "bootstrap.servers={}\ngroup.id={group}\nlisteners={url}\nplugin.path={}\n\
             offset.storage.partitions=1\nstatus.storage.partitions=1\n\
             key.converter=org.apache.kafka.connect.json.JsonConverter\n\
             value.converter=org.apache.kafka.connect.json.JsonConverter\n{settings}\n",
            kafka.address(),
            plugins.display()
        );
        for store in ["config", "offset", "status"] {
            properties += &format!(
                "{store}.storage.topic={group}-{store}\n{store}.storage.replication.factor=1\n"
            );
        }
        let files = TempDir::new()?;
        fs::write(files.join("worker.properties"), properties)?;
        let options = match tuning {
            Tuning::QuickStart => &["-Xmx1500m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"][..],
            Tuning::Throughput => &["-Xms2g", "-Xmx2g"],
        };
        let mut worker = Process::spawn(
            install::java()?
                .args(options)
                .args([
                    "-Duser.timezone=UTC",
                    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                    "-cp",
                ])
                .arg(jars.join("*"))
                .arg("org.apache.kafka.connect.cli.ConnectDistributed")
                .arg(files.join("worker.properties")),
        )?;
        worker.wait_until("Connect to start", |_| {
            http::call("GET", &format!("{url}/health"), None).is_ok()
        })?;
        Ok(Self { worker, url, files })
    }

    pub fn file(&self) -> PathBuf {
        self.files.join("worker.properties")
    }

    /// Calls a route of a connector. It tries again while Connect refuses requests during a
    /// rebalance.
    pub fn call(
        &self,
        method: &str,
        name: &str,
        route: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        let url = format!("{}/connectors/{name}/{route}", self.url);
        wait::poll(&url, wait::TIMEOUT, || match http::call(method, &url, body) {
            Err(error) if error.to_string().contains(": 400: ") => Err(error),
            reply => Ok(reply.ok()),
        })
    }

    /// Waits until `holds` accepts the reply of a connector's route. It fails if the connector's
    /// task fails.
    pub fn wait_for(
        &self,
        what: &str,
        name: &str,
        route: &str,
        mut holds: impl FnMut(&Value) -> bool,
    ) -> Result<()> {
        wait::poll(&format!("{what}, of {name}"), wait::TIMEOUT, || {
            let task = &self.call("GET", name, "status", None)?["tasks"][0];
            ensure!(
                task["state"] != "FAILED",
                "Debezium's {name} failed: {}",
                task["trace"].as_str().unwrap_or_default()
            );
            Ok(holds(&self.call("GET", name, route, None)?).then_some(()))
        })
    }

    /// Waits until the connector's stored offset is a streamed record's. Connect stores an offset
    /// only with a record, so `prompt` must make a change that gives one.
    pub fn await_stream(&self, name: &str, mut prompt: impl FnMut()) -> Result<()> {
        self.wait_for("a stored position", name, "offsets", |reply| {
            let offset = &reply["offsets"][0]["offset"];
            let is_streamed = offset["snapshot"].is_null() && offset["file"].is_string();
            if !is_streamed {
                prompt();
            }
            is_streamed
        })
    }

    pub fn stop(&self, name: &str) -> Result<()> {
        self.call("PUT", name, "stop", None)?;
        self.wait_for("a stop", name, "status", |status| {
            status["connector"]["state"] == "STOPPED" && status["tasks"] == json!([])
        })
    }
}
