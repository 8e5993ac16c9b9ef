//! Kafka's own command-line tools, for running a printed fix as an operator would.

use std::fs;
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
    let jars = cache::entry(&format!("kafka-tools-{VERSION}"), |dir| {
        install::jars(dir, &[&format!("org.apache.kafka:kafka-tools:{VERSION}"), LOGGER], &[])
    })?;
    let files = TempDir::new()?;
    fs::write(files.join("admin.properties"), login)?;
    run(Command::new("bash")
        .args(["-euc", &format!("{SCRIPTS}{command}")])
        .env("JAVA", install::java()?.get_program())
        .env("JARS", jars)
        .current_dir(files.path()))?;
    Ok(())
}
