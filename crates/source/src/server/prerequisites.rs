//! Checks the settings and grants that rowcast needs, and reports all that are missing at once.

use rowcast_engine::mysql::SourceError;

use super::hosting::Hosting;
use crate::client::{Mysql, field};

/// Global variables, and the value that each must have.
const VARIABLES: [(&str, &str); 3] =
    [("log_bin", "ON"), ("binlog_format", "ROW"), ("binlog_row_image", "FULL")];

/// Global variables that rowcast can do without, each with its best value and what that adds.
const OPTIONAL_VARIABLES: [(&str, &str, &str); 2] = [
    ("gtid_mode", "ON", "the connector could follow a failover to another server"),
    (
        "binlog_row_metadata",
        "FULL",
        "the binlog would name its own columns, so that rowcast would not depend on following DDL",
    ),
];

impl Mysql {
    /// A sentence for each setting that would let rowcast do more, with the way to change it.
    pub fn optional_settings(&mut self) -> Result<Vec<String>, SourceError> {
        let variables = self.variables()?;
        let advice = |(name, best, gain): (&str, &str, &str)| {
            let present = Some(variables.get(name)).filter(|it| *it != best)?;
            let how = Hosting::of(&variables).fix(name, present, best);
            Some(format!("{name} is {present}, which works. With {best}, {gain}. Fix: {how}"))
        };
        Ok(OPTIONAL_VARIABLES.into_iter().filter_map(advice).collect())
    }

    /// Every unmet prerequisite, each with its fix. `databases` are the databases that have
    /// captured tables.
    pub fn unmet_prerequisites(&mut self, databases: &[&str]) -> Result<Vec<String>, SourceError> {
        let variables = self.variables()?;
        let variable = |name: &str| variables.get(name);
        let differs = |name: &str, present: &str, wanted: &str| {
            let fix = Hosting::of(&variables).fix(name, present, wanted);
            format!("{name} is {present}, and must be {wanted}. Fix: {fix}")
        };
        if self.version() < (8, 0, 1) || variable("version").contains("MariaDB") {
            return Ok(vec![format!(
                "the server is version {}, and rowcast needs MySQL 8.0 or later",
                variable("version")
            )]);
        }
        let mut unmet = Vec::new();
        for (name, wanted) in VARIABLES {
            if variable(name) != wanted {
                unmet.push(differs(name, variable(name), wanted));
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
                let is_left_out = if only.is_empty() { listed(&ignored) } else { !listed(&only) };
                if is_left_out {
                    unmet.push(format!(
                        "the binlog leaves out database {database}. Fix: change binlog-do-db or binlog-ignore-db, or exclude it"
                    ));
                }
            }
        }
        let logs_updates =
            ["log_replica_updates", "log_slave_updates"].map(variable).contains(&"ON");
        if !logs_updates && self.is_replica()? {
            unmet.push(differs("log_replica_updates", "OFF on a replica", "ON"));
        }
        Ok(unmet)
    }

    /// The account in the form that `GRANT` takes: `'user'@'host'`.
    pub fn account(&mut self) -> Result<String, SourceError> {
        let current: String = self.query_one("SELECT CURRENT_USER()")?;
        let (user, host) = current.rsplit_once('@').unwrap_or((&self.endpoint().user, "%"));
        Ok(format!("'{}'@'{}'", user.replace('\'', "''"), host.replace('\'', "''")))
    }
}

/// Turns a refusal for lack of a grant into `None`.
fn permitted<T>(result: Result<T, SourceError>) -> Result<Option<T>, SourceError> {
    match result {
        Err(SourceError::Denied(_)) => Ok(None),
        other => other.map(Some),
    }
}
