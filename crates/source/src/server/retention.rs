//! Reads how long the server keeps its binlog files.

use std::time::Duration;

use rowcast_engine::mysql::{Retention, SourceError};

use super::hosting::Hosting;
use crate::client::Mysql;

impl Mysql {
    /// The binlog's retention, which Amazon's servers keep in a table and others in variables.
    pub fn retention(&mut self) -> Result<Retention, SourceError> {
        let variables = self.variables()?;
        if Hosting::of(&variables) != Hosting::SelfManaged {
            let fix = "CALL mysql.rds_set_configuration('binlog retention hours', 168);";
            let length = self.rds_retention()?;
            return Ok(Retention { length, is_hidden: length.is_none(), fix: fix.into() });
        }
        let number = |name| variables.get(name).parse::<u64>().ok().filter(|&number| number > 0);
        let days = number("expire_logs_days");
        let seconds = number("binlog_expire_logs_seconds").or(days.map(|days| days * 86_400));
        let purges = variables.get("binlog_expire_logs_auto_purge") != "OFF";
        Ok(Retention {
            length: seconds.filter(|_| purges).map(Duration::from_secs),
            is_hidden: false,
            fix: self.dialect().set_for_good(&[match days {
                None if variables.has("binlog_expire_logs_seconds") => {
                    ("binlog_expire_logs_seconds", "604800")
                }
                _ => ("expire_logs_days", "7"),
            }]),
        })
    }

    /// `None` if the account may not read the setting.
    fn rds_retention(&mut self) -> Result<Option<Duration>, SourceError> {
        let sql = "SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'";
        match self.query::<Option<String>>(sql) {
            Err(SourceError::Denied(_) | SourceError::NoSuchTable(_)) => Ok(None),
            rows => Ok(rows?.pop().map(|hours| {
                // When the setting is NULL, RDS purges a file as soon as it can.
                let hours: u32 = hours.and_then(|hours| hours.parse().ok()).unwrap_or(0);
                Duration::from_hours(hours.into())
            })),
        }
    }
}
