//! Reads the server's binlog filter and replication filters.

use mysql_common::row::Row;
use rowcast_engine::mysql::{ChannelFilters, ServerFilters, SourceError};

use crate::client::{Mysql, field};

impl Mysql {
    /// The server's filters. `folds_names` says whether `lower_case_table_names` is set.
    ///
    /// An account without `REPLICATION CLIENT` sees no filter. The check of the prerequisites
    /// reports that missing grant.
    pub fn filters(&mut self, folds_names: bool) -> Result<ServerFilters, SourceError> {
        let status = match self.log_status() {
            Err(SourceError::Denied(_)) => return Ok(ServerFilters::default()),
            status => status?,
        };
        let options = [("Binlog_Do_DB", "binlog-do-db"), ("Binlog_Ignore_DB", "binlog-ignore-db")];
        let binlog = options.into_iter().find_map(|(column, option)| {
            let databases = field(status.as_ref()?, column);
            (!databases.is_empty()).then(|| format!("{option}={databases}"))
        });
        let statuses = self.replica_status()?;
        let channels = statuses.iter().map(|status| channel_filters(status, folds_names));
        Ok(ServerFilters::new(binlog, channels.collect(), folds_names))
    }
}

/// The filters in one row of `SHOW REPLICA STATUS`.
fn channel_filters(status: &Row, folds_names: bool) -> ChannelFilters {
    let text = |column| {
        let text = field(status, column);
        if folds_names { text.to_lowercase() } else { text }
    };
    let items = |column| {
        text(column).split(',').filter(|item| !item.is_empty()).map(String::from).collect()
    };
    ChannelFilters {
        name: field(status, "Channel_Name"),
        do_db: items("Replicate_Do_DB"),
        ignore_db: items("Replicate_Ignore_DB"),
        do_table: items("Replicate_Do_Table"),
        ignore_table: items("Replicate_Ignore_Table"),
        wild_do_table: items("Replicate_Wild_Do_Table"),
        wild_ignore_table: items("Replicate_Wild_Ignore_Table"),
        rewrite_db: text("Replicate_Rewrite_DB"),
    }
}
