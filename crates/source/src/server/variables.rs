//! The global variables that the prerequisites and the binlog's retention depend on.

use std::collections::HashMap;

use rowcast_engine::mysql::SourceError;

use crate::client::Mysql;

pub(super) struct Variables(pub HashMap<String, String>);

impl Variables {
    /// The variable's value, or `unset` if this server has no such variable.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("unset", String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }
}

impl Mysql {
    pub(super) fn variables(&mut self) -> Result<Variables, SourceError> {
        let rows = self.query(
            "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'log_bin', 'gtid_mode', 'binlog_format', \
             'binlog_row_image', 'binlog_row_metadata', 'log_replica_updates', 'log_slave_updates', 'basedir', \
             'aurora_version', 'binlog_expire_logs_seconds', 'binlog_expire_logs_auto_purge', 'expire_logs_days', \
             'binlog_storage_engine', 'binlog_row_event_fragment_threshold')",
        )?;
        Ok(Variables(rows.into_iter().collect()))
    }
}
