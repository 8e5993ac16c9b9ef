//! Who runs the server, which decides how its settings are changed and how long it keeps binlogs.

use std::collections::HashMap;
use std::time::Duration;

use crate::{Mysql, SourceError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hosting {
    Own,
    Rds,
    Aurora,
}

pub(crate) struct Variables(HashMap<String, String>);

impl Variables {
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("unset", String::as_str)
    }

    pub fn hosting(&self) -> Hosting {
        match self.get("basedir").starts_with("/rdsdbbin/") {
            _ if self.0.contains_key("aurora_version") => Hosting::Aurora,
            true => Hosting::Rds,
            false => Hosting::Own,
        }
    }
}

pub struct Retention {
    /// How long a binlog is kept after its last write. `None` if it is kept for good, or hidden.
    pub length: Option<Duration>,
    /// Whether the account may not read it.
    pub is_hidden: bool,
    /// The SQL that makes it a week.
    pub fix: &'static str,
}

impl Mysql {
    pub(crate) fn variables(&mut self) -> Result<Variables, SourceError> {
        let rows = self.query(
            "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'log_bin', 'gtid_mode', 'binlog_format', \
             'binlog_row_image', 'binlog_row_metadata', 'log_replica_updates', 'log_slave_updates', 'basedir', \
             'aurora_version', 'binlog_expire_logs_seconds', 'binlog_expire_logs_auto_purge', 'expire_logs_days')",
        )?;
        Ok(Variables(rows.into_iter().collect()))
    }

    pub fn retention(&mut self) -> Result<Retention, SourceError> {
        let variables = self.variables()?;
        if variables.hosting() != Hosting::Own {
            let fix = "CALL mysql.rds_set_configuration('binlog retention hours', 168);";
            let length = self.rds_retention()?;
            return Ok(Retention { length, is_hidden: length.is_none(), fix });
        }
        let number = |name| variables.get(name).parse::<u64>().ok().filter(|&it| it > 0);
        let days = number("expire_logs_days");
        let seconds = number("binlog_expire_logs_seconds").or(days.map(|days| days * 86_400));
        let purges = variables.get("binlog_expire_logs_auto_purge") != "OFF";
        Ok(Retention {
            length: seconds.filter(|_| purges).map(Duration::from_secs),
            is_hidden: false,
            fix: match days {
                Some(_) => "SET PERSIST expire_logs_days = 7;",
                None => "SET PERSIST binlog_expire_logs_seconds = 604800;",
            },
        })
    }

    /// With no value, RDS purges as soon as it can.
    fn rds_retention(&mut self) -> Result<Option<Duration>, SourceError> {
        let sql = "SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'";
        match self.query::<Option<String>>(sql) {
            Err(SourceError::Denied(_) | SourceError::NoSuchTable(_)) => Ok(None),
            rows => Ok(rows?.pop().map(|hours| {
                let hours: u32 = hours.and_then(|hours| hours.parse().ok()).unwrap_or(0);
                Duration::from_hours(hours.into())
            })),
        }
    }
}

impl Hosting {
    /// What to run so that `name` goes from its `present` value to the `wanted` one.
    pub(crate) fn fix(self, name: &str, present: &str, wanted: &str) -> String {
        match (self, name) {
            (Self::Own, "log_bin") => "start the server without --skip-log-bin".into(),
            (Self::Own, "log_replica_updates") => {
                "SET PERSIST_ONLY log_slave_updates = ON; -- and restart the server".into()
            }
            (Self::Own, "gtid_mode") => {
                // It moves only one step at a time.
                let steps = ["OFF", "OFF_PERMISSIVE", "ON_PERMISSIVE", "ON"].into_iter();
                let steps = steps.skip_while(|step| *step != present).skip(1);
                let steps: String =
                    steps.map(|step| format!(" SET PERSIST gtid_mode = {step};")).collect();
                format!("SET PERSIST enforce_gtid_consistency = ON;{steps}")
            }
            (Self::Own, _) => format!("SET PERSIST {name} = {wanted};"),
            (Self::Rds, "log_bin") => {
                "aws rds modify-db-instance --db-instance-identifier \"$INSTANCE\" \
                --backup-retention-period 1 --apply-immediately"
                    .into()
            }
            (Self::Aurora, "log_bin") => self.set_parameters(&[("binlog_format", "ROW")]),
            (_, "gtid_mode") => {
                self.set_parameters(&[("enforce_gtid_consistency", "ON"), ("gtid-mode", "ON")])
            }
            _ => self.set_parameters(&[(name, wanted)]),
        }
    }

    fn set_parameters(self, parameters: &[(&str, &str)]) -> String {
        let group =
            if self == Self::Aurora { "db-cluster-parameter-group" } else { "db-parameter-group" };
        let spell = |(name, value): &(&str, &str)| {
            format!(" ParameterName={name},ParameterValue={value},ApplyMethod=pending-reboot")
        };
        let parameters: String = parameters.iter().map(spell).collect();
        format!(
            "aws rds modify-{group} --{group}-name \"$GROUP\" --parameters{parameters} # and reboot"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amazons_servers_are_told_to_change_their_parameter_group() {
        let rds = ("basedir", "/rdsdbbin/mysql-8.4.3.R1/");
        for (variables, start) in [
            (&[("basedir", "/usr/")][..], "SET PERSIST binlog_row_image = FULL;"),
            (&[rds], "aws rds modify-db-parameter-group --db-parameter-group-name"),
            (
                &[rds, ("aurora_version", "3.08.0")],
                "aws rds modify-db-cluster-parameter-group --db-cluster-",
            ),
        ] {
            let pairs = variables.iter().map(|&(name, value)| (name.into(), value.into()));
            let fix =
                Variables(pairs.collect()).hosting().fix("binlog_row_image", "MINIMAL", "FULL");
            assert!(fix.starts_with(start) && fix.contains("FULL"), "{fix}");
        }
    }
}
