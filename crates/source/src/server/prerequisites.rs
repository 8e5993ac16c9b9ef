//! Checks the settings and grants that rowcast needs, and reports all that are missing at once.

use rowcast_engine::mysql::SourceError;

use super::hosting::Hosting;
use super::variables::Variables;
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

/// MariaDB 12 splits a rows event that is larger than a threshold. At this, its highest value, it splits
/// only an event that no earlier release could have sent.
const HIGHEST_FRAGMENT_THRESHOLD: u64 = 1 << 30;

impl Mysql {
    /// A sentence for each setting that would let rowcast do more, with the way to change it.
    pub fn optional_settings(&mut self) -> Result<Vec<String>, SourceError> {
        let (variables, dialect) = (self.variables()?, self.dialect());
        let advice = |(name, best, gain): (&str, &str, &str)| {
            let present =
                Some(variables.get(name)).filter(|it| *it != best && variables.has(name))?;
            let how = Hosting::of(&variables).fix(dialect, name, present, best);
            Some(format!("{name} is {present}, which works. With {best}, {gain}. Fix: {how}"))
        };
        Ok(OPTIONAL_VARIABLES.into_iter().filter_map(advice).collect())
    }

    /// Every unmet prerequisite, each with its fix. `databases` are the databases that have
    /// captured tables.
    pub fn unmet_prerequisites(&mut self, databases: &[&str]) -> Result<Vec<String>, SourceError> {
        let (variables, dialect) = (self.variables()?, self.dialect());
        let variable = |name: &str| variables.get(name);
        let differs = |name: &str, present: &str, wanted: &str| {
            let fix = Hosting::of(&variables).fix(dialect, name, present, wanted);
            format!("{name} is {present}, and must be {wanted}. Fix: {fix}")
        };
        if !dialect.is_supported() {
            return Ok(vec![format!(
                "the server is version {}, and rowcast needs MySQL 5.7 or MariaDB 10.5, or a later release",
                variable("version")
            )]);
        }
        let mut unmet = unsupported_log_forms(&variables);
        for (name, wanted) in VARIABLES {
            if variable(name) != wanted {
                unmet.push(differs(name, variable(name), wanted));
            }
        }

        let account = self.account()?;
        let lacks = |grant: &str| {
            format!("the account lacks {grant}. Fix: GRANT {grant} ON *.* TO {account};")
        };
        let grants: Vec<String> = self.query("SHOW GRANTS")?;
        // Trying a statement that needs the grant also covers MySQL's roles. MariaDB lists those of its roles.
        let may_replicate = match dialect.show_replicas() {
            Some(statement) => permitted(self.execute(statement))?.is_some(),
            None => grants.iter().any(|grant| allows_replication(grant)),
        };
        if !may_replicate {
            unmet.push(lacks("REPLICATION SLAVE"));
        }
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
        if self.has_hidden_channels()? {
            unmet.push(lacks("SLAVE MONITOR"));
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

/// Whether a line of `SHOW GRANTS` lets the account read the binlog.
fn allows_replication(grant: &str) -> bool {
    let granted = grant.strip_prefix("GRANT ").and_then(|it| it.split_once(" ON *.* TO "));
    granted.is_some_and(|(list, _)| {
        list.split(", ")
            .any(|it| matches!(it, "ALL PRIVILEGES" | "REPLICATION SLAVE" | "REPLICATION REPLICA"))
    })
}

/// The forms of binlog that came with MariaDB 12, and that rowcast cannot read.
fn unsupported_log_forms(variables: &Variables) -> Vec<String> {
    let (engine, threshold) = ("binlog_storage_engine", "binlog_row_event_fragment_threshold");
    let mut problems = Vec::new();
    if variables.has(engine) && !variables.get(engine).is_empty() {
        problems.push(format!(
            "{engine} is {}, and a binlog that is kept in a storage engine is not supported. Fix: take {engine} \
             out of the server's option file, and restart the server",
            variables.get(engine)
        ));
    }
    if variables.get(threshold).parse().is_ok_and(|bytes: u64| bytes < HIGHEST_FRAGMENT_THRESHOLD) {
        problems.push(format!(
            "{threshold} is {}, and rows events that are split into parts are not supported. Fix: \
             SET GLOBAL {threshold} = {HIGHEST_FRAGMENT_THRESHOLD};",
            variables.get(threshold)
        ));
    }
    problems
}

/// Turns a refusal for lack of a grant into `None`.
fn permitted<T>(result: Result<T, SourceError>) -> Result<Option<T>, SourceError> {
    match result {
        Err(SourceError::Denied(_)) => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_new_forms_of_mariadb_12_are_refused_by_name() {
        for (name, value, is_refused) in [
            ("binlog_storage_engine", "", false),
            ("binlog_storage_engine", "innodb", true),
            ("binlog_row_event_fragment_threshold", "1073741824", false),
            ("binlog_row_event_fragment_threshold", "1024", true),
        ] {
            let problems = unsupported_log_forms(&Variables([(name.into(), value.into())].into()));
            assert_eq!(
                problems.iter().filter(|it| it.starts_with(name)).count(),
                usize::from(is_refused)
            );
            assert_eq!(problems.len(), usize::from(is_refused));
        }
    }
}
