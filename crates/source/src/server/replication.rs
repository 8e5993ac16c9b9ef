//! The channels through which the server replicates from others.

use std::collections::HashMap;

use mysql_common::row::Row;
use rowcast_engine::mysql::SourceError;

use crate::client::{Mysql, field};

/// The facts of one channel, each under the lower-case name that `SHOW REPLICA STATUS` gives it.
pub(super) struct Channel(HashMap<String, String>);

impl Channel {
    /// It is empty if this server has no such fact.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    fn of(status: &Row) -> Self {
        let names = status.columns_ref().iter().map(|column| column.name_str());
        Self(names.map(|name| (name.to_lowercase(), field(status, &name))).collect())
    }
}

impl Mysql {
    /// Whether the server can get transactions from another. The channels of Group Replication are
    /// not among those that `SHOW REPLICA STATUS` lists.
    pub fn is_replica(&mut self) -> Result<bool, SourceError> {
        let group: Vec<Row> =
            self.query("SHOW GLOBAL VARIABLES LIKE 'group_replication_group_name'")?;
        Ok(group.iter().any(|row| !field(row, "Value").is_empty()) || !self.channels()?.is_empty())
    }

    /// On MariaDB, `REPLICATION CLIENT` does not let an account list the channels. It then gets the
    /// default one, if that is running or has been set up. Until a restart, this is also so of a replica
    /// that was promoted, which only `SLAVE MONITOR` can tell from one that is stopped.
    pub(super) fn channels(&mut self) -> Result<Vec<Channel>, SourceError> {
        match self.query(self.dialect().show_replica_status()) {
            Err(SourceError::Denied(_)) if self.dialect().is_mariadb() => {
                let channel = Channel(self.replication_variables()?);
                let is_set_up =
                    channel.get("slave_heartbeat_period").parse().is_ok_and(|it: f64| it > 0.0);
                Ok(Vec::from_iter(
                    (is_set_up || channel.get("slaves_running") != "0").then_some(channel),
                ))
            }
            statuses => Ok(statuses?.iter().map(Channel::of).collect()),
        }
    }

    /// Whether several channels are running, of which the account can see only one.
    pub(super) fn has_hidden_channels(&mut self) -> Result<bool, SourceError> {
        let is_many = |channel: &Channel| !matches!(channel.get("slaves_running"), "" | "0" | "1");
        Ok(self.channels()?.iter().any(is_many))
    }
}
