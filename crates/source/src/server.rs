//! Where the server stands in its own history.

use mysql_async::Row;
use rowcast_decoder::GtidSet;

use crate::client::field;
use crate::{Mysql, SourceError};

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
    pub purged: GtidSet,
    /// `lower_case_table_names` is not 0, so DDL may spell a name in any case.
    pub folds_names: bool,
}

impl Mysql {
    pub fn state(&mut self) -> Result<ServerState, SourceError> {
        let (uuid, executed, purged, folding): (String, String, String, u8) = self.query_one(
            "SELECT @@server_uuid, @@GLOBAL.gtid_executed, @@GLOBAL.gtid_purged, @@lower_case_table_names",
        )?;
        let set = |text: String| text.parse().map_err(|_| SourceError::unexpected_reply());
        Ok(ServerState {
            uuid,
            executed: set(executed)?,
            purged: set(purged)?,
            folds_names: folding != 0,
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
    pub fn has_executed(&mut self, set: &GtidSet) -> Result<bool, SourceError> {
        let timed_out: Vec<u8> =
            self.query_with("SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 3)", (set.to_string(),))?;
        Ok(timed_out == [0])
    }

    pub fn is_replica(&mut self) -> Result<bool, SourceError> {
        let sql =
            if self.version() >= (8, 0, 22) { "SHOW REPLICA STATUS" } else { "SHOW SLAVE STATUS" };
        Ok(!self.query::<Row>(sql)?.is_empty())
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
