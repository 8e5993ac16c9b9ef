//! The state of a server's binlog: positions in it, the transactions it holds, and its retention.

use std::time::Duration;

use rowcast_decoder::{DomainPosition, Flavor, GtidSet, LogPosition};

use super::transaction_set::TransactionSet;

/// Where each binlog file has its first event.
pub const FIRST_OFFSET: u64 = 4;

/// Who made a server, and which release it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ServerKind {
    pub flavor: Flavor,
    /// The major, minor and patch numbers.
    pub version: (u16, u16, u16),
}

/// How far a MariaDB server has come in each domain. Both were read before the binlog's end.
#[derive(Clone, Debug, Default)]
pub struct ServerDomains {
    /// `gtid_binlog_pos`.
    pub logged: DomainPosition,
    /// `gtid_slave_pos`.
    pub applied: DomainPosition,
}

/// A server's identity, and how far its binlog has come.
#[derive(Clone, Debug)]
pub struct ServerState {
    pub kind: ServerKind,
    /// `server_uuid`. MariaDB has none, and is known as `SERVER_ID@HOST:PORT`.
    pub uuid: String,
    /// `None` unless the server is MariaDB. Its sets of MySQL's GTIDs are all empty.
    pub domains: Option<ServerDomains>,
    /// Whether `gtid_mode` is `ON`, so that every new transaction has one of MySQL's GTIDs.
    pub has_gtids: bool,
    /// The file that is being written, and the binlog's end. The GTID sets were read after them.
    pub file: String,
    pub end: LogPosition,
    /// `gtid_executed`.
    pub executed: GtidSet,
    /// `gtid_owned`: the transactions that have their GTID and are not yet visible. A
    /// semi-synchronous source has logged and sent them, and waits for a replica's acknowledgement.
    pub owned: GtidSet,
    /// `gtid_purged`.
    pub purged: GtidSet,
    /// Whether `lower_case_table_names` is set, so that DDL may spell a name in any case.
    pub folds_names: bool,
    /// The server's clock, in seconds since 1970.
    pub now_seconds: u32,
}

impl ServerState {
    /// Whether this MariaDB server has the `server_id` of the one that was known as `uuid`.
    pub fn has_server_id_of(&self, uuid: &str) -> bool {
        self.uuid.split('@').next() == uuid.split('@').next()
    }

    /// Every transaction that the server can have sent to a replica.
    pub fn logged(&self) -> TransactionSet {
        let mut logged = self.executed.clone();
        logged.insert_all(&self.owned);
        TransactionSet::from(logged).with_places_before(self.end)
    }

    /// Every transaction that a query can have seen, but for one whose GTID is still owned.
    pub fn visible(&self) -> TransactionSet {
        TransactionSet::from(self.executed.clone()).with_places_before(self.end)
    }

    /// What a stream that starts now has behind it.
    pub fn present(&self) -> TransactionSet {
        if self.has_gtids { self.executed.clone().into() } else { self.logged() }
    }
}

/// How long a server keeps its binlog files.
#[derive(Clone, Debug)]
pub struct Retention {
    /// How long a file is kept after its last write. `None` if files are kept for good, or if the
    /// account may not read the setting.
    pub length: Option<Duration>,
    /// Whether the account may not read the setting.
    pub is_hidden: bool,
    /// The SQL that sets the retention to a week.
    pub fix: String,
}
