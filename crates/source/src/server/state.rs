//! How far the server has come: its GTID sets, the end of its binlog, and its XA transactions.

use mysql_common::row::Row;
use rowcast_engine::mysql::{LogPosition, ServerState, SourceError};

use super::gtids::{gtid_set, owned_gtids};
use crate::client::{Mysql, field, typed};

impl Mysql {
    /// The server's identity, the end of its binlog and its GTID sets, as they are now.
    pub fn state(&mut self) -> Result<ServerState, SourceError> {
        let dialect = self.dialect();
        let domains = dialect.is_mariadb().then(|| self.domains()).transpose()?;
        let [mode, owned, executed, purged] =
            ["gtid_mode", "gtid_owned", "gtid_executed", "gtid_purged"]
                .map(|it| dialect.gtid_variable(it));
        // A GTID is owned before it is logged, and moves from owned to executed. So reading them in
        // this order misses none that lies before the end.
        let sql = format!(
            "SELECT {mode} AS mode; {}; SELECT {}, {owned}, {executed}, {purged}, @@lower_case_table_names, \
             UNIX_TIMESTAMP()",
            dialect.show_log_status(),
            dialect.identity()
        );
        let unexpected = |_| SourceError::unexpected_reply();
        let [mode, status, rest]: [Row; 3] = self.query(&sql)?.try_into().map_err(unexpected)?;
        let (uuid, owned, executed, purged, folding, now_seconds): (
            _,
            String,
            String,
            String,
            u8,
            _,
        ) = typed(rest)?;
        Ok(ServerState {
            kind: dialect.0,
            uuid,
            domains,
            has_gtids: field(&mode, "mode") == "ON",
            file: field(&status, "File"),
            end: end_of(&status)?,
            executed: gtid_set(&executed)?,
            owned: owned_gtids(&owned),
            purged: gtid_set(&purged)?,
            folds_names: folding != 0,
            now_seconds,
        })
    }

    /// Whether the server ignores the letter case of tables' names. Unlike the state, it needs no grant.
    pub fn folds_names(&mut self) -> Result<bool, SourceError> {
        Ok(self.query_one::<u8>("SELECT @@lower_case_table_names")? != 0)
    }

    /// The end of the binlog. Every change that a query can have seen lies before it. The same is
    /// not true of `gtid_executed`: rows become visible a moment before their GTID does.
    pub fn log_end(&mut self) -> Result<LogPosition, SourceError> {
        Ok(self.file_and_end()?.1)
    }

    pub(super) fn file_and_end(&mut self) -> Result<(String, LogPosition), SourceError> {
        let status = self.log_status()?.ok_or_else(SourceError::unexpected_reply)?;
        Ok((field(&status, "File"), end_of(&status)?))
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
        Ok(self.query(self.dialect().show_log_status())?.pop())
    }
}

/// The end of the binlog, from a row of its status.
pub(crate) fn end_of(status: &Row) -> Result<LogPosition, SourceError> {
    let offset = field(status, "Position").parse().map_err(|_| SourceError::unexpected_reply())?;
    Ok(LogPosition::new(&field(status, "File"), offset))
}
