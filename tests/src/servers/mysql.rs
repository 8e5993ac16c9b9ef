//! A MySQL server that meets rowcast's prerequisites.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, bail};

use super::{Backend, Keep, free_port};
use crate::process::{Process, Scratch, run};
use crate::sql::Session;
use crate::{cache, install};

/// The account that rowcast uses. It has only the grants that the manual names.
pub const USER: &str = "rowcast";
pub const PASSWORD: &str = "pw-Zq7Secret";
pub const GRANTS: &str = "SELECT, RELOAD, LOCK TABLES, REPLICATION SLAVE, REPLICATION CLIENT";

const FLAGS: &[&str] = &[
    "--gtid-mode=ON",
    "--enforce-gtid-consistency=ON",
    "--binlog-row-metadata=FULL",
    "--character-set-server=utf8mb4",
    "--collation-server=utf8mb4_0900_ai_ci",
    "--max-allowed-packet=1G",
    "--mysqlx=OFF",
    // No test crashes the machine, so nothing needs to reach the disk.
    "--sync-binlog=0",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-flush-method=nosync",
    "--innodb-doublewrite=OFF",
    "--innodb-use-native-aio=OFF",
];

pub struct Mysql {
    pub port: u16,
    _keep: Keep,
}

impl Mysql {
    /// Starts an empty server. `flags` override the defaults.
    pub fn start(flags: &[&str]) -> Result<Self> {
        let flags = [FLAGS, flags].concat();
        let server = match Backend::chosen()? {
            Backend::Local => Self::start_local(&flags)?,
            #[cfg(feature = "docker")]
            Backend::Docker => super::docker::mysql(version()?, &flags)?,
        };
        Session::open(server.port)?.run(&format!(
            "CREATE USER {USER} IDENTIFIED WITH caching_sha2_password BY '{PASSWORD}';
             GRANT {GRANTS} ON *.* TO {USER}"
        ));
        Ok(server)
    }

    pub(super) fn at(port: u16, keep: Keep) -> Self {
        Self { port, _keep: keep }
    }

    fn start_local(flags: &[&str]) -> Result<Self> {
        let version = version()?;
        let prefix =
            install::conda(&format!("mysql-{version}"), &[&format!("mysql-server={version}")])?;
        let scratch = Scratch::new()?;
        let data = scratch.join("data");
        run(Command::new("cp").arg("-R").arg(empty_data(&prefix, version)?).arg(&data))?;
        let port = free_port();
        let mut process = Process::spawn(
            mysqld(&prefix, &data)?
                .args(["--bind-address=127.0.0.1", &format!("--port={port}")])
                .arg(format!("--socket={}", scratch.join("socket").display()))
                .args(flags),
        )?;
        process.wait_until("MySQL to start", |_| Session::open(port).is_ok())?;
        Ok(Self::at(port, Box::new((process, scratch))))
    }

    /// A new session as root.
    pub fn session(&self) -> Session {
        Session::open(self.port).expect("a connection to MySQL")
    }
}

fn version() -> Result<&'static str> {
    Ok(match env::var("MYSQL_VERSION").unwrap_or_default().as_str() {
        "8.0" => "8.0.33",
        "8.4" | "" => "8.4.2",
        "9" => "9.6.0",
        other => bail!("MYSQL_VERSION is `{other}`, but must be 8.0, 8.4 or 9"),
    })
}

fn mysqld(prefix: &Path, data: &Path) -> Result<Command> {
    let mut command = Command::new(prefix.join("bin/mysqld"));
    command.arg("--no-defaults").arg(format!("--datadir={}", data.display()));
    if run(Command::new("id").arg("-u"))?.trim() == "0" {
        command.arg("--user=root");
    }
    Ok(command)
}

/// An initialised data directory. Copying one is several times quicker than making one.
fn empty_data(prefix: &Path, version: &str) -> Result<PathBuf> {
    cache::entry(&format!("mysql-{version}-data"), |dir| {
        run(mysqld(prefix, dir)?.args(["--initialize-insecure", "--innodb-redo-log-capacity=8M"]))?;
        // Without this file, each copy makes up a server_uuid of its own.
        Ok(fs::remove_file(dir.join("auto.cnf"))?)
    })
}
