//! Kafka's own command-line tools, for running a printed fix or a Java consumer as an operator would.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::broker::{LOGGER, VERSION};
use crate::process::{TempDir, run};
use crate::{cache, install};

/// Maven has the classes, but not the scripts that start them.
const SCRIPTS: &str = r#"
tool() { "$JAVA" -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp "$JARS/*" "org.apache.kafka.tools.$1" "${@:2}"; }
kafka-acls.sh() { tool AclCommand "$@"; }
kafka-configs.sh() { tool ConfigCommand "$@"; }
"#;

/// Gives `command` to a shell, in a directory where `admin.properties` holds `login`.
pub fn run_in_shell(command: &str, login: &str) -> Result<()> {
    let files = TempDir::new()?;
    fs::write(files.join("admin.properties"), login)?;
    run(Command::new("bash")
        .args(["-euc", &format!("{SCRIPTS}{command}")])
        .env("JAVA", install::java()?.get_program())
        .env("JARS", jars()?)
        .current_dir(files.path()))?;
    Ok(())
}

/// The first `count` records of a topic as the console consumer prints them, with a tab between key and
/// value. It reads both with the deserializer of this release of Apicurio, under these options.
pub fn read_with_apicurio(
    brokers: &str,
    topic: &str,
    count: usize,
    release: &str,
    options: &[(&str, &str)],
) -> Result<String> {
    let apicurio = cache::entry(&format!("apicurio-deserializer-{release}"), |dir| {
        let name = if release.starts_with('2') { "serdes-avro-serde" } else { "avro-serde-kafka" };
        let deserializer = format!("io.apicurio:apicurio-registry-{name}:{release}");
        install::jars(dir, &[&deserializer], &["org.apache.kafka", "org.slf4j"])
    })?;
    let mut java = install::java()?;
    java.args(["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp"])
        .arg(format!("{}/*:{}/*", apicurio.display(), jars()?.display()))
        .args(["org.apache.kafka.tools.consumer.ConsoleConsumer", "--bootstrap-server", brokers])
        .args([
            "--topic",
            topic,
            "--partition",
            "0",
            "--offset",
            "earliest",
            "--timeout-ms",
            "60000",
        ])
        .args(["--max-messages", &count.to_string(), "--formatter-property", "print.key=true"]);
    for side in ["key", "value"] {
        java.args([
            &format!("--{side}-deserializer"),
            "io.apicurio.registry.serde.avro.AvroKafkaDeserializer",
        ]);
        for (name, value) in options {
            java.args(["--formatter-property", &format!("{side}.deserializer.{name}={value}")]);
        }
    }
    run(&mut java)
}

fn jars() -> Result<PathBuf> {
    cache::entry(&format!("kafka-tools-{VERSION}"), |dir| {
        install::jars(dir, &[&format!("org.apache.kafka:kafka-tools:{VERSION}"), LOGGER], &[])
    })
}
