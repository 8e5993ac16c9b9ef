//! The server's binlog files, and which transactions each one holds.

use mysql_common::row::Row;
use rowcast_decoder::GtidSet;
use rowcast_engine::mysql::{ServerState, SourceError};

use super::gtids::gtid_set;
use crate::client::{Mysql, field};

impl Mysql {
    /// The names of the binlog files, oldest first.
    pub fn binlog_files(&mut self) -> Result<Vec<String>, SourceError> {
        let rows: Vec<Row> = self.query("SHOW BINARY LOGS")?;
        Ok(rows.iter().map(|row| field(row, "Log_name")).collect())
    }

    /// Every transaction that the server logged before it began `file`, purged or not.
    pub fn logged_before(&mut self, file: &str) -> Result<GtidSet, SourceError> {
        let events: Vec<Row> = self.query_with("SHOW BINLOG EVENTS IN ? LIMIT 2", (file,))?;
        let previous = events.iter().find(|event| field(event, "Event_type") == "Previous_gtids");
        // A server that crashed while it started can leave a file without that event.
        previous.map_or(Ok(GtidSet::new()), |event| gtid_set(&field(event, "Info")))
    }

    /// Whether the file's first transaction has no GTID.
    pub fn starts_anonymous(&mut self, file: &str) -> Result<bool, SourceError> {
        let events: Vec<Row> = self.query_with("SHOW BINLOG EVENTS IN ? LIMIT 3", (file,))?;
        Ok(events.iter().any(|event| field(event, "Event_type") == "Anonymous_Gtid"))
    }

    /// The part of `gtid_purged` that no binlog of this server ever held, since `SET gtid_purged`
    /// put it there.
    pub fn never_logged(&mut self, server: &ServerState) -> Result<GtidSet, SourceError> {
        let oldest = self.binlog_files()?.into_iter().next();
        let logged = self.logged_before(&oldest.ok_or_else(SourceError::unexpected_reply)?)?;
        Ok(server.purged.difference(&logged))
    }

    /// The id of a connection that seems to be restoring a backup: it has `sql_log_bin` off, and it
    /// is active or has run the first lines of mysqldump's output. `None` if there is no such
    /// connection, or if the account may not read `performance_schema`.
    pub fn loading_connection(&mut self) -> Result<Option<u64>, SourceError> {
        let sql = "SELECT processlist_id FROM performance_schema.threads \
            WHERE connection_type IS NOT NULL \
            AND thread_id IN (SELECT thread_id FROM performance_schema.variables_by_thread \
                WHERE variable_name = 'sql_log_bin' AND variable_value = 'OFF') \
            AND (processlist_command = 'Query' OR processlist_time < 10 \
                OR thread_id IN (SELECT thread_id FROM performance_schema.user_variables_by_thread \
                    WHERE variable_name = 'MYSQLDUMP_TEMP_LOG_BIN'))";
        match self.query(sql) {
            Err(error @ SourceError::Unavailable(_)) => Err(error),
            Err(_) => Ok(None),
            Ok(mut ids) => Ok(ids.pop()),
        }
    }
}
