//! How far the server has come: its GTID sets, the end of its binlog, and its XA transactions.

use mysql_async::Row;
use rowcast_decoder::GtidSet;
use rowcast_engine::mysql::{LogPosition, ServerState, SourceError};

use super::gtids::{gtid_set, owned_gtids};
use crate::client::{Mysql, field};

/// How many waits of three seconds a committing transaction is given to become visible. Together
/// they outlast a semi-synchronous source's default time-out.
const COMMIT_WAITS: usize = 5;

impl Mysql {
    /// The server's identity and GTID sets, as they are now.
    pub fn state(&mut self) -> Result<ServerState, SourceError> {
        // A GTID moves from owned to executed, so reading them in this order cannot miss it.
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

    /// The end of the binlog. Every change that a query can have seen lies before it. The same is
    /// not true of `gtid_executed`: rows become visible a moment before their GTID does.
    pub fn log_end(&mut self) -> Result<LogPosition, SourceError> {
        let status = self.log_status()?.ok_or_else(SourceError::unexpected_reply)?;
        let offset =
            field(&status, "Position").parse().map_err(|_| SourceError::unexpected_reply())?;
        Ok(LogPosition::new(&field(&status, "File"), offset))
    }

    /// Waits a few seconds for all of `set` to be visible on the server, and returns whether it is.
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

    /// The status of each replication channel.
    pub(super) fn replica_status(&mut self) -> Result<Vec<Row>, SourceError> {
        let is_old = self.version < (8, 0, 22);
        self.query(if is_old { "SHOW SLAVE STATUS" } else { "SHOW REPLICA STATUS" })
    }

    /// The prepared XA transactions, spelt as the binlog spells them. `None` if the account lacks
    /// `XA_RECOVER_ADMIN`.
    pub fn prepared_xids(&mut self) -> Result<Option<Vec<String>>, SourceError> {
        let rows: Vec<(i64, usize, usize, Vec<u8>)> = match self.query("XA RECOVER") {
            Err(SourceError::Denied(_) | SourceError::Rejected(_)) => return Ok(None),
            rows => rows?,
        };
        let xids = rows.into_iter().map(|(format, global_length, _, data)| {
            let (global, branch) = data.split_at(global_length.min(data.len()));
            format!("X'{}',X'{}',{format}", hex::encode(global), hex::encode(branch))
        });
        Ok(Some(xids.collect()))
    }

    /// The binlog's current file, offset and filters. `None` if the binlog is off.
    pub(super) fn log_status(&mut self) -> Result<Option<Row>, SourceError> {
        let sql =
            if self.version >= (8, 2, 0) { "SHOW BINARY LOG STATUS" } else { "SHOW MASTER STATUS" };
        Ok(self.query(sql)?.pop())
    }
}
