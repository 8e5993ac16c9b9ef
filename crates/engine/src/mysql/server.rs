//! The state of a server's binlog: positions in it, the transactions it holds, and its retention.

use std::time::Duration;

use rowcast_decoder::GtidSet;

/// A place in one server's binlog. Positions are ordered as the log is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogPosition {
    file_number: u64,
    offset: u64,
}

impl LogPosition {
    /// `file` is a name such as `binlog.000042`. MySQL numbers its files from 1. A stream has an
    /// empty file name until its first event, and a name with no number comes before every file.
    pub fn new(file: &str, offset: u64) -> Self {
        const BEFORE_FIRST_FILE: u64 = 0;
        let file_number = file.rsplit('.').next().and_then(|suffix| suffix.parse().ok());
        Self { file_number: file_number.unwrap_or(BEFORE_FIRST_FILE), offset }
    }
}

/// A server's identity and GTID sets at one moment.
#[derive(Clone, Debug)]
pub struct ServerState {
    /// `server_uuid`.
    pub uuid: String,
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
    /// Every transaction that the server can have sent to a replica.
    pub fn logged(&self) -> GtidSet {
        let mut logged = self.executed.clone();
        logged.insert_all(&self.owned);
        logged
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
    pub fix: &'static str,
}
