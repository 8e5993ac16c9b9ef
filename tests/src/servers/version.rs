//! The database servers that the tests know, and how each is started and spoken to.

use std::{env, fmt};

use anyhow::{Context, Result};

/// One release of MySQL or MariaDB.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Version {
    /// The value of `MYSQL_VERSION` that chooses it.
    pub name: &'static str,
    pub is_mariadb: bool,
    /// The patch number of MariaDB is the least that Debian has had.
    pub number: (u16, u16, u16),
}

const COMMON_FLAGS: &[&str] = &[
    "--character-set-server=utf8mb4",
    "--max-allowed-packet=1G",
    // No test crashes the machine, so nothing needs to reach the disk.
    "--sync-binlog=0",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-doublewrite=OFF",
    "--innodb-use-native-aio=OFF",
];

const MYSQL_FLAGS: &[&str] =
    &["--collation-server=utf8mb4_0900_ai_ci", "--mysqlx=OFF", "--innodb-flush-method=nosync"];

/// Neither MySQL 5.7 nor MariaDB writes a binlog unless it is told to.
const MYSQL_5_7_FLAGS: &[&str] = &[
    "--log-bin=binlog",
    "--server-id=1",
    "--log-slave-updates",
    "--innodb-log-file-size=16M",
    "--innodb-flush-method=nosync",
    "--explicit-defaults-for-timestamp",
];

const MARIADB_FLAGS: &[&str] = &[
    "--log-bin=binlog",
    "--server-id=1",
    "--log-slave-updates",
    "--binlog-format=ROW",
    "--innodb-log-file-size=16M",
    "--skip-name-resolve",
    "--debug-no-sync",
];

impl Version {
    pub const MYSQL_5_7: Self = Self { name: "5.7", is_mariadb: false, number: (5, 7, 20) };
    pub const MYSQL_8_0: Self = Self { name: "8.0", is_mariadb: false, number: (8, 0, 33) };
    pub const MYSQL_8_4: Self = Self { name: "8.4", is_mariadb: false, number: (8, 4, 2) };
    /// It is the first that logs its cascades.
    pub const MYSQL_9: Self = Self { name: "9", is_mariadb: false, number: (9, 6, 0) };
    pub const MARIADB_10_11: Self =
        Self { name: "mariadb-10.11", is_mariadb: true, number: (10, 11, 0) };
    pub const MARIADB_11_8: Self =
        Self { name: "mariadb-11.8", is_mariadb: true, number: (11, 8, 0) };

    const ALL: [Self; 6] = [
        Self::MYSQL_5_7,
        Self::MYSQL_8_0,
        Self::MYSQL_8_4,
        Self::MYSQL_9,
        Self::MARIADB_10_11,
        Self::MARIADB_11_8,
    ];

    /// The one that `MYSQL_VERSION` names.
    pub fn chosen() -> Result<Self> {
        let name = env::var("MYSQL_VERSION").ok().filter(|name| !name.is_empty());
        name.map_or(Ok(Self::MYSQL_8_4), |name| Self::named(&name))
    }

    pub fn named(name: &str) -> Result<Self> {
        let names = || Self::ALL.map(|version| version.name).join(", ");
        let found = Self::ALL.into_iter().find(|version| version.name == name);
        found.with_context(|| format!("there is no server `{name}`: choose one of {}", names()))
    }

    /// Whether it is MySQL 8 or later.
    pub fn is_modern(self) -> bool {
        !self.is_mariadb && self != Self::MYSQL_5_7
    }

    /// The release as conda-forge and Docker Hub name it.
    pub fn release(self) -> String {
        let (major, minor, patch) = self.number;
        match self.is_mariadb {
            true => format!("{major}.{minor}"),
            false => format!("{major}.{minor}.{patch}"),
        }
    }

    pub(super) fn flags(self) -> Vec<&'static str> {
        let own = match self {
            Self { is_mariadb: true, .. } => MARIADB_FLAGS,
            Self::MYSQL_5_7 => MYSQL_5_7_FLAGS,
            _ => MYSQL_FLAGS,
        };
        [COMMON_FLAGS, own].concat()
    }

    /// The flags that make it log GTIDs and full row metadata, as far as it can.
    pub(super) fn prepared_flags(self) -> &'static [&'static str] {
        match self {
            Self { is_mariadb: true, .. } => &["--binlog-row-metadata=FULL"],
            Self::MYSQL_5_7 => &["--gtid-mode=ON", "--enforce-gtid-consistency=ON"],
            _ => &["--gtid-mode=ON", "--enforce-gtid-consistency=ON", "--binlog-row-metadata=FULL"],
        }
    }

    /// These are the defaults, but that the newest MySQL 9 turns GTIDs on.
    pub(super) fn stock_flags(self) -> &'static [&'static str] {
        if self.is_mariadb { &[] } else { &["--gtid-mode=OFF", "--enforce-gtid-consistency=OFF"] }
    }

    /// The clause of `CREATE USER` that the password follows.
    pub fn identified_by(self) -> &'static str {
        if self.is_modern() { "IDENTIFIED WITH caching_sha2_password BY" } else { "IDENTIFIED BY" }
    }

    /// The column of `information_schema` with a collation's whole name. MariaDB's newest collations have a
    /// name without a charset too.
    pub fn collation_name(self) -> &'static str {
        if self.is_mariadb { "full_collation_name" } else { "collation_name" }
    }

    /// The word for a replica in statements such as `STOP REPLICA`.
    pub fn replica(self) -> &'static str {
        if self == Self::MYSQL_5_7 { "SLAVE" } else { "REPLICA" }
    }

    /// The statement that deletes the binlog and forgets its GTIDs.
    pub fn reset_binlog(self) -> &'static str {
        match self.is_mariadb || self.number < (8, 2, 0) {
            true => "RESET MASTER",
            false => "RESET BINARY LOGS AND GTIDS",
        }
    }

    /// The statements that make it a replica, by GTIDs, of the server on `port`.
    pub(super) fn follow(self, port: u16) -> String {
        let source = format!("HOST = '127.0.0.1', $_PORT = {port}, $_USER = 'root'");
        let retry = "$_CONNECT_RETRY = 1";
        let (change, word) = match self {
            Self { is_mariadb: true, .. } => (
                format!(
                    "SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos;
                     CHANGE MASTER TO $_{source}, {retry}, $_USE_GTID = slave_pos, $_SSL = 0"
                ),
                "MASTER",
            ),
            Self::MYSQL_5_7 => {
                (format!("CHANGE MASTER TO $_{source}, {retry}, $_AUTO_POSITION = 1"), "MASTER")
            }
            _ => (
                format!(
                    "CHANGE REPLICATION SOURCE TO $_{source}, {retry}, $_AUTO_POSITION = 1,
                       $_RETRY_COUNT = 1000"
                ),
                "SOURCE",
            ),
        };
        format!("{}; START {}", change.replace('$', word), self.replica())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if self.is_mariadb { "MariaDB" } else { "MySQL" }, self.release())
    }
}
