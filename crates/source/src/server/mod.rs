//! Where the server stands in its own history.

mod binlogs;
mod filters;

use mysql_async::Row;
use rowcast_decoder::GtidSet;

pub use self::filters::ServerFilters;
use crate::client::field;
use crate::{Mysql, SourceError};

/// How many waits of three seconds a committing transaction is given to become visible. Together
/// they outlast a semi-synchronous source's default time-out.
const COMMIT_WAITS: usize = 5;

/// A place in one server's binlog, ordered as the log is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogPosition {
    file_number: u64,
    offset: u64,
}

impl LogPosition {
    pub fn new(file: &str, offset: u64) -> Self {
        let file_number = file.rsplit('.').next().and_then(|suffix| suffix.parse().ok());
        Self { file_number: file_number.unwrap_or(0), offset }
    }
}

#[derive(Clone, Debug)]
pub struct ServerState {
    pub uuid: String,
    pub executed: GtidSet,
    /// Transactions that have their GTID and are not yet visible. A semi-synchronous source has
    /// logged and sent them, and waits for a replica's acknowledgement.
    pub owned: GtidSet,
    pub purged: GtidSet,
    /// `lower_case_table_names` is not 0, so DDL may spell a name in any case.
    pub folds_names: bool,
    /// The server's clock, in seconds since 1970.
    pub now_seconds: u32,
}

impl ServerState {
    /// Every transaction that a dump can have been given.
    pub fn logged(&self) -> GtidSet {
        let mut logged = self.executed.clone();
        logged.insert_all(&self.owned);
        logged
    }
}

impl Mysql {
    pub fn state(&mut self) -> Result<ServerState, SourceError> {
        // A GTID moves from owned to executed, so in this order it is seen in at least one.
        let (uuid, owned, executed, purged, folding, now_seconds): (_, String, String, String, u8, _) =
            self.query_one(
                "SELECT @@server_uuid, @@GLOBAL.gtid_owned, @@GLOBAL.gtid_executed, @@GLOBAL.gtid_purged, \
                 @@lower_case_table_names, UNIX_TIMESTAMP()",
            )?;
        Ok(ServerState {
            uuid,
            executed: gtid_set(&executed)?,
            owned: owned_gtids(&owned),
            purged: gtid_set(&purged)?,
            folds_names: folding != 0,
            now_seconds,
        })
    }

    /// The end of the binlog. Whatever a query could see by now lies before it, which is not true
    /// of `gtid_executed`: rows become visible a moment before their GTID does.
    pub fn log_end(&mut self) -> Result<LogPosition, SourceError> {
        let status = self.log_status()?.ok_or_else(SourceError::unexpected_reply)?;
        let offset =
            field(&status, "Position").parse().map_err(|_| SourceError::unexpected_reply())?;
        Ok(LogPosition::new(&field(&status, "File"), offset))
    }

    /// Waits a few seconds for the server to have made all of `set` visible, and says if it has.
    /// It waits longer for transactions that the server is committing.
    pub fn has_executed(&mut self, set: &GtidSet) -> Result<bool, SourceError> {
        for _ in 0..COMMIT_WAITS {
            if self.query_one::<u8>(&format!("SELECT WAIT_FOR_EXECUTED_GTID_SET('{set}', 3)"))? == 0
            {
                return Ok(true);
            }
            if !self.state()?.logged().contains_all(set) {
                break;
            }
        }
        Ok(false)
    }

    /// Whether the server can get transactions from another. The channels of Group Replication are
    /// not among those that `SHOW REPLICA STATUS` lists.
    pub fn is_replica(&mut self) -> Result<bool, SourceError> {
        let group: Vec<Row> =
            self.query("SHOW GLOBAL VARIABLES LIKE 'group_replication_group_name'")?;
        Ok(group.iter().any(|row| !field(row, "Value").is_empty())
            || !self.replica_status()?.is_empty())
    }

    /// A row for each channel.
    fn replica_status(&mut self) -> Result<Vec<Row>, SourceError> {
        let is_old = self.version() < (8, 0, 22);
        self.query(if is_old { "SHOW SLAVE STATUS" } else { "SHOW REPLICA STATUS" })
    }

    /// The prepared XA transactions, spelt as the binlog spells them. `None` if the account lacks
    /// `XA_RECOVER_ADMIN`.
    pub fn prepared_xids(&mut self) -> Result<Option<Vec<String>>, SourceError> {
        let rows: Vec<(i64, usize, usize, Vec<u8>)> = match self.query("XA RECOVER") {
            Err(SourceError::Denied(_) | SourceError::Rejected(_)) => return Ok(None),
            rows => rows?,
        };
        let spell = |(format, global_length, _, data): (i64, usize, usize, Vec<u8>)| {
            let (global, branch) = data.split_at(global_length.min(data.len()));
            format!("X'{}',X'{}',{format}", hex::encode(global), hex::encode(branch))
        };
        Ok(Some(rows.into_iter().map(spell).collect()))
    }

    pub(crate) fn log_status(&mut self) -> Result<Option<Row>, SourceError> {
        let sql = if self.version() >= (8, 2, 0) {
            "SHOW BINARY LOG STATUS"
        } else {
            "SHOW MASTER STATUS"
        };
        Ok(self.query(sql)?.pop())
    }
}

fn gtid_set(text: &str) -> Result<GtidSet, SourceError> {
    text.parse().map_err(|_| SourceError::unexpected_reply())
}

/// `gtid_owned` has `UUID[:TAG]:NUMBER#THREAD:NUMBER#THREAD` for each source. MySQL 8.4 puts nothing
/// between two sources, so a UUID can follow a thread's number directly.
pub(crate) fn owned_gtids(text: &str) -> GtidSet {
    const UUID_LENGTH: usize = 36;
    let (mut owned, mut uuid, mut source) = (GtidSet::new(), "", String::new());
    for part in text.split(':') {
        let number = part.split_once('#').map(|(number, _)| number);
        let gtid = number.and_then(|number| format!("{source}:{number}").parse().ok());
        gtid.iter().for_each(|gtid| owned.insert(gtid));
        match part.len().checked_sub(UUID_LENGTH).and_then(|start| part.get(start..)) {
            Some(next) if next.contains('-') => (uuid, source) = (next, next.into()),
            _ if number.is_none() => source = format!("{uuid}:{part}"),
            _ => {}
        }
    }
    owned
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn owned_gtids_are_read_with_or_without_a_comma_between_sources() {
        let (a, b) =
            ("3e11fa47-71ca-11e1-9e33-c80aa9429562", "fe11fa47-71ca-11e1-9e33-c80aa9429562");
        for (text, expected) in [
            (String::new(), String::new()),
            (format!("{a}:4#13:3#11{a}:x:2#12{b}:9#7"), format!("{a}:3-4:x:2,{b}:9")),
            (format!("{a}:4#13,\n{b}:9#7"), format!("{a}:4,{b}:9")),
        ] {
            assert_eq!(owned_gtids(&text).to_string(), expected);
        }
    }
}
