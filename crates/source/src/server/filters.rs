//! Reads the server's binlog filter and replication filters.

use rowcast_engine::mysql::{ChannelFilters, ServerFilters, SourceError};

use super::replication::Channel;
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
        let channels = self.channels()?;
        let channels = channels.iter().map(|channel| channel_filters(channel, folds_names));
        Ok(ServerFilters::new(binlog, channels.collect(), folds_names))
    }
}

fn channel_filters(channel: &Channel, folds_names: bool) -> ChannelFilters {
    let text = |column| {
        let text = channel.get(column);
        if folds_names { text.to_lowercase() } else { text.into() }
    };
    let items = |column| {
        text(column).split(',').filter(|item| !item.is_empty()).map(String::from).collect()
    };
    ChannelFilters {
        name: [channel.get("channel_name"), channel.get("connection_name")].concat(),
        do_db: items("replicate_do_db"),
        ignore_db: items("replicate_ignore_db"),
        do_table: items("replicate_do_table"),
        ignore_table: items("replicate_ignore_table"),
        wild_do_table: items("replicate_wild_do_table"),
        wild_ignore_table: items("replicate_wild_ignore_table"),
        rewrite_db: text("replicate_rewrite_db"),
    }
}
