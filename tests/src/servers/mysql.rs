//! A MySQL or MariaDB server: a *prepared* one with GTIDs and full row metadata, as far as it has
//! them, or a *stock* one that logs what it logs as it is installed.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use super::launch::{Backend, KeepAlive, free_port};
use super::{Version, mysqld};
use crate::process::{Daemon, TempDir, run};
use crate::secret::PASSWORD;
use crate::sql::Session;

/// The account that rowcast uses. It has only the grants that the manual names.
pub const USER: &str = "rowcast";
pub const GRANTS: &str = "SELECT, RELOAD, LOCK TABLES, REPLICATION SLAVE, REPLICATION CLIENT";

/// The grants of the account on a stock server, which are the fewest that the manual names.
const STOCK_GRANTS: &str = "SELECT, REPLICATION SLAVE, REPLICATION CLIENT";

pub const SURVIVES_KILL: &str = "--innodb-flush-log-at-trx-commit=2";

/// A running MySQL server.
pub struct Mysql {
    pub port: u16,
    pub version: Version,
    /// The process and its files. `None` unless this process started the server.
    local: Option<Local>,
    _keep_alive: KeepAlive,
}

struct Local {
    daemon: Daemon,
    files: TempDir,
    flags: Vec<String>,
}

/// The end of a binlog at some moment, in the terms in which a checkpoint names it.
pub enum BinlogEnd {
    Gtids(String),
    Domains(String),
    Place((String, u64)),
}

impl BinlogEnd {
    /// `checkpoint` is as `offsets show` prints it.
    pub fn is_reached_by(&self, checkpoint: &Value, session: &mut Session) -> bool {
        match self {
            Self::Gtids(executed) => {
                let done = checkpoint["gtid_set"].as_str().unwrap_or_default();
                session.value(&format!("SELECT GTID_SUBSET('{executed}', '{done}')")) == "1"
            }
            Self::Domains(position) => checkpoint["gtid_set"] == *position,
            Self::Place((file, end)) => {
                checkpoint["file"] == *file && checkpoint["position"] == *end
            }
        }
    }
}

impl Mysql {
    /// The flag that [`Self::first_binlog`] needs.
    pub const READABLE_BINLOG: &str = "--secure-file-priv=";

    /// Starts an empty, prepared server of the chosen version. `flags` override the defaults.
    pub fn start(flags: &[&str]) -> Result<Self> {
        Self::prepared(Version::chosen()?, flags)
    }

    /// Starts an empty, stock server of the chosen version.
    pub fn start_stock(flags: &[&str]) -> Result<Self> {
        Self::stock(Version::chosen()?, flags)
    }

    pub fn prepared(version: Version, flags: &[&str]) -> Result<Self> {
        Self::start_with(version, &[version.prepared_flags(), flags].concat(), GRANTS)
    }

    pub fn stock(version: Version, flags: &[&str]) -> Result<Self> {
        Self::start_with(version, &[version.stock_flags(), flags].concat(), STOCK_GRANTS)
    }

    fn start_with(version: Version, flags: &[&str], grants: &str) -> Result<Self> {
        let flags = [&version.flags(), flags].concat();
        let server = match Backend::chosen()? {
            Backend::Local => Self::start_local(version, &flags, mysqld::empty_data(version)?)?,
            #[cfg(feature = "docker")]
            Backend::Docker => {
                let (port, container) = super::docker::mysql(version, &flags)?;
                Self::at(port, version, container)
            }
        };
        Session::open(server.port)?.run(&format!(
            "CREATE USER {USER} {} '{PASSWORD}'; GRANT {grants} ON *.* TO {USER}",
            version.identified_by()
        ));
        Ok(server)
    }

    pub(super) fn at(port: u16, version: Version, keep: KeepAlive) -> Self {
        Self { port, version, local: None, _keep_alive: keep }
    }

    /// Starts on a copy of the data directory `original`.
    fn start_local(version: Version, flags: &[&str], original: PathBuf) -> Result<Self> {
        let scratch = TempDir::new()?;
        let data = scratch.join("data");
        run(Command::new("cp").arg("-R").arg(original).arg(&data))?;
        let port = free_port();
        let mut command = mysqld::command(version, &data)?;
        command
            .args(["--bind-address=127.0.0.1", &format!("--port={port}")])
            .arg(format!("--socket={}", scratch.join("socket").display()))
            // A server that starts deletes the temporary tables in this folder, even those of another.
            .arg(format!("--tmpdir={}", scratch.path().display()))
            .args(flags);
        let flags = flags.iter().map(|&flag| flag.into()).collect();
        let local = Local { daemon: Daemon::start(command)?, files: scratch, flags };
        let server = Self { local: Some(local), ..Self::at(port, version, Box::new(())) };
        server.await_sessions().map(|()| server)
    }

    /// A primary and its replica. Either can be killed and lose nothing.
    pub fn start_pair(version: Version, replica_flags: &[&str]) -> Result<[Self; 2]> {
        let primary = Self::prepared(version, &[SURVIVES_KILL, "--server-id=1"])?;
        let replica_flags = [&[SURVIVES_KILL, "--server-id=2"], replica_flags].concat();
        let replica = Self::prepared(version, &replica_flags)?;
        // Each server has logged the creation of its own account.
        primary.forget_binlog();
        replica.forget_binlog();
        replica.follow(&primary);
        Ok([primary, replica])
    }

    pub fn forget_binlog(&self) {
        self.session().run(self.version.reset_binlog());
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
        self.session().run(&self.version.follow(primary.port));
    }

    /// Where the binlog ends now.
    pub fn end(&self) -> BinlogEnd {
        let mut session = self.session();
        if self.version.is_mariadb {
            return BinlogEnd::Domains(session.value("SELECT @@gtid_binlog_pos"));
        }
        match session.value("SELECT @@GLOBAL.gtid_executed") {
            none if none.is_empty() => BinlogEnd::Place(session.binlog_end()),
            executed => BinlogEnd::Gtids(executed),
        }
    }

    /// Makes a replica forget its primary.
    pub fn promote(&self) {
        self.session().run(&format!("STOP {0}; RESET {0} ALL", self.version.replica()));
    }

    pub fn catches_up_with(&self, primary: &Self) -> bool {
        let (position, wait) = match self.version.is_mariadb {
            true => ("gtid_binlog_pos", "MASTER_GTID_WAIT"),
            false => ("gtid_executed", "WAIT_FOR_EXECUTED_GTID_SET"),
        };
        let position = primary.session().value(&format!("SELECT @@GLOBAL.{position}"));
        self.session().value(&format!("SELECT {wait}('{position}', 100)")) == "0"
    }

    /// Another server from a cold backup of this one, with the same `server_uuid`. This one restarts.
    pub fn restored_copy(&self) -> Result<Self> {
        self.session().run("FLUSH ENGINE LOGS");
        self.kill();
        let Local { files, flags, .. } = self.local();
        let flags = Vec::from_iter(flags.iter().map(String::as_str));
        let copy = Self::start_local(self.version, &flags, files.join("data"))?;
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
