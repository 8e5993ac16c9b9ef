//! A connector's settings, and the `rowcast` commands that take them.

use std::collections::BTreeMap;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::names::unique_name;
use crate::process::TempDir;
use crate::records::{Decoder, Record};
use crate::run::{Run, Running};
use crate::secret::PASSWORD;
use crate::servers::{Servers, mysql};
use crate::topics::Topics;

/// A connector's settings, by name.
pub type Settings = BTreeMap<String, String>;

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("a workspace above this package")
}

/// `ROWCAST_BIN`, or else the binary that cargo built under `profile`.
pub fn binary(profile: &str) -> PathBuf {
    let path = env::var_os("ROWCAST_BIN").map(PathBuf::from).unwrap_or_else(|| {
        let target = env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into());
        Path::new(&target).join(profile).join("rowcast")
    });
    path::absolute(workspace().join(path)).expect("a path")
}

pub fn require_release_binary() -> Result<()> {
    let binary = binary("release");
    ensure!(binary.exists(), "there is no {}: run `cargo build --release`", binary.display());
    Ok(())
}

/// A connector's settings, with the servers and the binary that run it.
#[derive(Clone)]
pub struct Connector {
    pub name: String,
    pub settings: Settings,
    pub servers: Servers,
    pub binary: PathBuf,
    pub log_level: &'static str,
    /// Whether rowcast sees this machine's certificate authorities. No test needs them, and to parse
    /// them for each connection takes most of a short run's time.
    has_system_authorities: bool,
    files: Arc<TempDir>,
}

impl Connector {
    /// A connector that streams `database` and takes no snapshot. It logs at the level `trace`, so
    /// that any leak shows.
    pub fn new(servers: &Servers, name: &str, database: &str) -> Self {
        let connector = Self {
            name: name.into(),
            settings: Settings::new(),
            servers: servers.clone(),
            binary: binary("debug"),
            log_level: "trace",
            has_system_authorities: false,
            files: TempDir::new().expect("a temporary directory").into(),
        };
        connector.with(&[
            ("database.hostname", "127.0.0.1"),
            ("database.port", &servers.mysql.port.to_string()),
            ("database.user", mysql::USER),
            ("database.password", PASSWORD),
            ("database.include.list", database),
            ("topic.prefix", name),
            ("snapshot.mode", "no_data"),
            ("bootstrap.servers", &servers.kafka.address()),
            ("schema.registry.url", &servers.registry.url()),
        ])
    }

    /// The release binary with its default log level and `snapshot.mode`, as a user would run it.
    pub fn released(servers: &Servers, name: &str, database: &str) -> Self {
        let connector = Self::new(servers, name, database).with_snapshot();
        Self {
            binary: binary("release"),
            log_level: "info",
            has_system_authorities: true,
            ..connector
        }
    }

    /// The same connector with the default `snapshot.mode`, which publishes the rows that it finds.
    pub fn with_snapshot(mut self) -> Self {
        self.settings.remove("snapshot.mode");
        self
    }

    pub fn set(&mut self, key: &str, value: &str) {
        self.settings.insert(key.into(), value.into());
    }

    /// The same connector, with some settings changed.
    pub fn with(&self, settings: &[(&str, &str)]) -> Self {
        let mut changed = self.clone();
        for (key, value) in settings {
            changed.set(key, value);
        }
        changed
    }

    /// Another connector on the same tables, with a checkpoint and topics of its own.
    pub fn duplicate(&self, settings: &[(&str, &str)]) -> Self {
        let name = unique_name("d");
        let mut duplicate = self.with(&[("topic.prefix", &name)]).with(settings);
        duplicate.name = name;
        duplicate
    }

    /// Writes a file that lasts as long as the connector.
    pub fn write(&self, name: &str, contents: &str) -> PathBuf {
        let path = self.files.join(&format!("{}-{name}", unique_name("")));
        fs::write(&path, contents).expect("a writable temporary directory");
        path
    }

    /// The settings as Kafka Connect's JSON.
    pub fn file(&self) -> PathBuf {
        self.write("connector.json", &self.json())
    }

    pub fn json(&self) -> String {
        format!("{:#}\n", json!({"name": self.name, "config": self.settings}))
    }

    /// `rowcast SUBCOMMAND FILE ARGUMENTS`, run from outside the checkout.
    pub fn command(&self, subcommand: &str, file: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command
            .args(["--log-level", self.log_level])
            .args(subcommand.split(' '))
            .arg(file)
            .args(arguments)
            .current_dir(self.files.path());
        if !self.has_system_authorities {
            command.env("SSL_CERT_FILE", "/dev/null").env("SSL_CERT_DIR", self.files.path());
        }
        command
    }

    pub fn spawn(&self, subcommand: &str, arguments: &[&str]) -> Running {
        Running::spawn(&mut self.command(subcommand, &self.file(), arguments))
    }

    #[track_caller]
    pub fn cli(&self, subcommand: &str, arguments: &[&str]) -> Run {
        self.spawn(subcommand, arguments).finish()
    }

    /// `run --until-caught-up`, however it ends.
    #[track_caller]
    pub fn run(&self) -> Run {
        self.cli("run", &["--until-caught-up"])
    }

    #[track_caller]
    pub fn catch_up(&self) -> Run {
        self.run().succeeds()
    }

    /// Starts `run`, and waits until it streams.
    #[track_caller]
    pub fn stream(&self) -> Running {
        let mut running = self.spawn("run", &[]);
        running.until("the stream to begin", |process| process.stderr().contains("streaming from"));
        running
    }

    /// Expects a halt, and the same one on the next run, with no value in either or in the status.
    #[track_caller]
    pub fn halts(&self, code: &str, names: &[&str]) -> Run {
        let first = self.run().halts(code, names);
        self.offsets();
        self.run().halts(code, names);
        first
    }

    #[track_caller]
    pub fn offsets(&self) -> Value {
        self.cli("offsets show", &[]).succeeds().json()
    }

    /// The report of `verify --json`, which must agree with its exit status.
    #[track_caller]
    pub fn verify(&self, arguments: &[&str]) -> Value {
        let run = self.cli("verify", &[arguments, &["--json"]].concat());
        assert!(matches!(run.code, Some(0 | 1)), "verify ended with {run}");
        let report = run.json();
        assert_eq!(report["equal"], run.code == Some(0), "{report}, and yet {run}");
        report
    }

    /// The GTID set in the checkpoint.
    #[track_caller]
    pub fn checkpoint(&self) -> String {
        self.offsets()["checkpoint"]["gtid_set"].as_str().expect("a checkpoint").into()
    }

    /// Each `db.table` that is flagged `needs_resync`, in order.
    #[track_caller]
    pub fn flagged_tables(&self) -> Vec<String> {
        let offsets = self.offsets();
        let tables = offsets["tables"].as_object().expect("a map of tables");
        let flagged = tables.iter().filter(|(_, state)| state["needs_resync"].is_string());
        let mut names: Vec<_> = flagged.map(|(name, _)| name.clone()).collect();
        names.sort();
        names
    }

    pub fn topics(&self) -> Topics {
        Topics::new(&self.servers.kafka)
    }

    /// The names of its row topics.
    pub fn topic_names(&self) -> Vec<String> {
        self.topics().starting_with(&format!("{}.", self.settings["topic.prefix"]))
    }

    /// The committed records of one topic, each partition's in order.
    pub fn records(&self, topic: &str) -> Vec<Record> {
        let mut decoder = Decoder::new(&self.servers.registry);
        let mut records = Vec::new();
        self.topics().scan(topic, |message| records.push(decoder.decode(message)));
        records
    }
}
