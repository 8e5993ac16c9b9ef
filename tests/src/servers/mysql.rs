//! A MySQL server: a *prepared* one with GTIDs and full row metadata, or a *stock* one with neither.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, bail};

use super::launch::{Backend, KeepAlive, free_port};
use crate::process::{Daemon, TempDir, run};
use crate::secret::PASSWORD;
use crate::sql::Session;
use crate::{cache, install};

/// The account that rowcast uses. It has only the grants that the manual names.
pub const USER: &str = "rowcast";
pub const GRANTS: &str = "SELECT, RELOAD, LOCK TABLES, REPLICATION SLAVE, REPLICATION CLIENT";

const NEWEST: &str = "9.6.0";

/// The grants of the account on a stock server, which are the fewest that the manual names.
const STOCK_GRANTS: &str = "SELECT, REPLICATION SLAVE, REPLICATION CLIENT";

const PREPARED: &[&str] =
    &["--gtid-mode=ON", "--enforce-gtid-consistency=ON", "--binlog-row-metadata=FULL"];

/// These are the defaults, but that the newest MySQL 9 turns GTIDs on.
const STOCK: &[&str] = &["--gtid-mode=OFF", "--enforce-gtid-consistency=OFF"];

const FLAGS: &[&str] = &[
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

pub const SURVIVES_KILL: &str = "--innodb-flush-log-at-trx-commit=2";

/// A running MySQL server.
pub struct Mysql {
    pub port: u16,
    /// The process and its files. `None` unless this process started the server.
    local: Option<Local>,
    _keep_alive: KeepAlive,
}

struct Local {
    daemon: Daemon,
    files: TempDir,
    flags: Vec<String>,
}

/// Returns the prefix that the server is installed under.
pub(super) fn install(version: &str) -> Result<PathBuf> {
    install::conda(&format!("mysql-{version}"), &[&format!("mysql-server={version}")])
}

impl Mysql {
    /// The flag that [`Self::first_binlog`] needs.
    pub const READABLE_BINLOG: &str = "--secure-file-priv=";

    /// Starts an empty, prepared server. `flags` override the defaults.
    pub fn start(flags: &[&str]) -> Result<Self> {
        Self::start_version(version()?, &[PREPARED, flags].concat(), GRANTS)
    }

    /// Starts an empty server that logs what MySQL logs as it is installed.
    pub fn start_stock(flags: &[&str]) -> Result<Self> {
        Self::start_version(version()?, &[STOCK, flags].concat(), STOCK_GRANTS)
    }

    /// Starts a server that logs its cascades, whatever `MYSQL_VERSION` says.
    pub fn start_newest() -> Result<Self> {
        Self::start_version(NEWEST, PREPARED, GRANTS)
    }

    fn start_version(version: &'static str, flags: &[&str], grants: &str) -> Result<Self> {
        let flags = [FLAGS, flags].concat();
        let server = match Backend::chosen()? {
            Backend::Local => Self::start_local(version, &flags, None)?,
            #[cfg(feature = "docker")]
            Backend::Docker => {
                let (port, container) = super::docker::mysql(version, &flags)?;
                Self::at(port, container)
            }
        };
        Session::open(server.port)?.run(&format!(
            "CREATE USER {USER} IDENTIFIED WITH caching_sha2_password BY '{PASSWORD}';
             GRANT {grants} ON *.* TO {USER}"
        ));
        Ok(server)
    }

    pub(super) fn at(port: u16, keep: KeepAlive) -> Self {
        Self { port, local: None, _keep_alive: keep }
    }

    fn start_local(version: &str, flags: &[&str], backup: Option<PathBuf>) -> Result<Self> {
        let prefix = install(version)?;
        let scratch = TempDir::new()?;
        let data = scratch.join("data");
        run(Command::new("cp")
            .arg("-R")
            .arg(backup.map_or_else(|| empty_data(&prefix, version), Ok)?)
            .arg(&data))?;
        let port = free_port();
        let mut command = mysqld(&prefix, &data)?;
        command
            .args(["--bind-address=127.0.0.1", &format!("--port={port}")])
            .arg(format!("--socket={}", scratch.join("socket").display()))
            .args(flags);
        let flags = flags.iter().map(|&flag| flag.into()).collect();
        let local = Local { daemon: Daemon::start(command)?, files: scratch, flags };
        let server = Self { local: Some(local), ..Self::at(port, Box::new(())) };
        server.await_sessions().map(|()| server)
    }

    /// A primary and its replica. Either can be killed and lose nothing.
    pub fn start_pair(replica_flags: &[&str]) -> Result<[Self; 2]> {
        let primary = Self::start(&[SURVIVES_KILL, "--server-id=1"])?;
        let replica = Self::start(&[&[SURVIVES_KILL, "--server-id=2"], replica_flags].concat())?;
        // Each server has logged the creation of its own account.
        primary.forget_binlog();
        replica.forget_binlog();
        replica.follow(&primary);
        Ok([primary, replica])
    }

    pub fn forget_binlog(&self) {
        let mut session = self.session();
        let is_old = session.version() < (8, 2, 0);
        session.run(if is_old { "RESET MASTER" } else { "RESET BINARY LOGS AND GTIDS" });
    }

    /// The bytes of the oldest binlog file, which must be the one that the server is writing.
    pub fn first_binlog(&self) -> Result<Vec<u8>> {
        let mut session = self.session();
        let listed = session.rows("SHOW BINARY LOGS").remove(0);
        // Closing the file clears a flag in its first event, and adds a rotate event, which is left out.
        session.run("FLUSH BINARY LOGS");
        let file = format!("SELECT HEX(LOAD_FILE(CONCAT(@@datadir, '{}')))", listed[0]);
        let mut bytes = hex::decode(session.value(&file))?;
        bytes.truncate(listed[1].parse()?);
        Ok(bytes)
    }

    pub fn follow(&self, primary: &Self) {
        self.session().run(&format!(
            "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {}, SOURCE_USER = 'root',
               SOURCE_AUTO_POSITION = 1, SOURCE_CONNECT_RETRY = 1, SOURCE_RETRY_COUNT = 1000;
             START REPLICA",
            primary.port
        ));
    }

    pub fn catches_up_with(&self, primary: &Self) -> bool {
        let executed = primary.session().value("SELECT @@gtid_executed");
        self.session().value(&format!("SELECT WAIT_FOR_EXECUTED_GTID_SET('{executed}', 100)"))
            == "0"
    }

    /// Another server from a cold backup of this one, with the same `server_uuid`. This one restarts.
    pub fn restored_copy(&self) -> Result<Self> {
        self.session().run("FLUSH ENGINE LOGS");
        self.kill();
        let Local { files, flags, .. } = self.local();
        let flags = Vec::from_iter(flags.iter().map(String::as_str));
        let copy = Self::start_local(version()?, &flags, Some(files.join("data")))?;
        self.restart().map(|()| copy)
    }

    pub fn kill(&self) {
        self.local().daemon.kill();
    }

    pub fn restart(&self) -> Result<()> {
        self.local().daemon.restart().and_then(|()| self.await_sessions())
    }

    fn local(&self) -> &Local {
        self.local.as_ref().expect("a server of the test's own, and SERVERS=local")
    }

    fn await_sessions(&self) -> Result<()> {
        self.local().daemon.wait_until("MySQL to start", || Session::open(self.port).is_ok())
    }

    /// A new session as root.
    pub fn session(&self) -> Session {
        Session::open(self.port).expect("a connection to MySQL")
    }
}

pub(super) fn version() -> Result<&'static str> {
    Ok(match env::var("MYSQL_VERSION").unwrap_or_default().as_str() {
        "8.0" => "8.0.33",
        "8.4" | "" => "8.4.2",
        "9" => NEWEST,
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
