//! What the server and the account must offer, all checked in one go.

use std::collections::HashMap;

use crate::client::field;
use crate::{Mysql, SourceError};

const VARIABLES: [(&str, &str, &str); 5] = [
    (
        "log_bin",
        "ON",
        "start the server without --skip-log-bin (on RDS, turn on automated backups)",
    ),
    (
        "gtid_mode",
        "ON",
        "SET PERSIST enforce_gtid_consistency = ON; then SET PERSIST gtid_mode to OFF_PERMISSIVE, ON_PERMISSIVE and ON, in turn",
    ),
    ("binlog_format", "ROW", "SET PERSIST binlog_format = ROW;"),
    ("binlog_row_image", "FULL", "SET PERSIST binlog_row_image = FULL;"),
    ("binlog_row_metadata", "FULL", "SET PERSIST binlog_row_metadata = FULL;"),
];

impl Mysql {
    /// Every unmet prerequisite, each with its fix. `databases` are those with captured tables.
    pub fn unmet_prerequisites(&mut self, databases: &[&str]) -> Result<Vec<String>, SourceError> {
        let variables: HashMap<String, String> = self
            .query(
                "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'log_bin', 'gtid_mode', 'binlog_format', \
                 'binlog_row_image', 'binlog_row_metadata', 'log_replica_updates', 'log_slave_updates')",
            )?
            .into_iter()
            .collect();
        let variable = |name: &str| variables.get(name).map_or("unset", String::as_str);
        if self.version() < (8, 0, 1) || variable("version").contains("MariaDB") {
            return Ok(vec![format!(
                "the server is version {}, and rowcast needs MySQL 8.0 or later",
                variable("version")
            )]);
        }
        let mut unmet = Vec::new();
        for (name, wanted, fix) in VARIABLES {
            if variable(name) != wanted {
                unmet.push(format!(
                    "{name} is {}, and must be {wanted}. Fix: {fix}",
                    variable(name)
                ));
            }
        }

        let account = self.account()?;
        let lacks = |grant: &str| {
            format!("the account lacks {grant}. Fix: GRANT {grant} ON *.* TO {account};")
        };
        // Trying a statement that needs the grant also covers roles.
        let replicas =
            if self.version() >= (8, 0, 22) { "SHOW REPLICAS" } else { "SHOW SLAVE HOSTS" };
        if permitted(self.execute(replicas))?.is_none() {
            unmet.push(lacks("REPLICATION SLAVE"));
        }
        let grants: Vec<String> = self.query("SHOW GRANTS")?;
        if !grants
            .iter()
            .any(|grant| grant.starts_with("GRANT SELECT") || grant.starts_with("GRANT ALL"))
        {
            unmet.push(lacks("SELECT"));
        }
        let Some(status) = permitted(self.log_status())? else {
            unmet.push(lacks("REPLICATION CLIENT"));
            return Ok(unmet);
        };

        if let Some(status) = status {
            let (only, ignored) =
                (field(&status, "Binlog_Do_DB"), field(&status, "Binlog_Ignore_DB"));
            for database in databases {
                let listed = |list: &str| list.split(',').any(|name| name == *database);
                if if only.is_empty() { listed(&ignored) } else { !listed(&only) } {
                    unmet.push(format!(
                        "the binlog leaves out database {database}. Fix: change binlog-do-db or binlog-ignore-db, or exclude it"
                    ));
                }
            }
        }
        let logs_updates =
            ["log_replica_updates", "log_slave_updates"].map(variable).contains(&"ON");
        if !logs_updates && self.is_replica()? {
            unmet.push("log_replica_updates is OFF on a replica, and must be ON. Fix: set it and restart the server".into());
        }
        Ok(unmet)
    }

    /// The account as `GRANT` wants it.
    pub fn account(&mut self) -> Result<String, SourceError> {
        let current: String = self.query_one("SELECT CURRENT_USER()")?;
        let (user, host) = current.rsplit_once('@').unwrap_or((&self.user, "%"));
        Ok(format!("'{}'@'{}'", user.replace('\'', "''"), host.replace('\'', "''")))
    }
}

fn permitted<T>(result: Result<T, SourceError>) -> Result<Option<T>, SourceError> {
    match result {
        Err(SourceError::Denied(_)) => Ok(None),
        other => other.map(Some),
    }
}
