//! Who runs the server, which decides how its settings are changed.

use super::variables::Variables;
use crate::dialect::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hosting {
    SelfManaged,
    Rds,
    Aurora,
}

impl Hosting {
    pub fn of(variables: &Variables) -> Self {
        if variables.has("aurora_version") {
            Self::Aurora
        } else if variables.get("basedir").starts_with("/rdsdbbin/") {
            Self::Rds
        } else {
            Self::SelfManaged
        }
    }

    /// What to run so that the variable `name` goes from its `present` value to the `wanted` one.
    pub fn fix(self, dialect: Dialect, name: &str, present: &str, wanted: &str) -> String {
        match (self, name) {
            (Self::SelfManaged, "log_bin") => dialect.how_to_turn_binlog_on().into(),
            (Self::SelfManaged, "log_replica_updates") => {
                dialect.set_at_start("log_slave_updates", "ON")
            }
            (Self::SelfManaged, "gtid_mode") => {
                // `gtid_mode` can change only one step at a time.
                let steps = ["OFF", "OFF_PERMISSIVE", "ON_PERMISSIVE", "ON"].into_iter();
                let steps = steps.skip_while(|step| *step != present).skip(1);
                let steps = steps.map(|step| ("gtid_mode", step));
                dialect.set_for_good(&Vec::from_iter(
                    [("enforce_gtid_consistency", "ON")].into_iter().chain(steps),
                ))
            }
            (Self::SelfManaged, _) => dialect.set_for_good(&[(name, wanted)]),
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

    /// The AWS command that sets these parameters in the server's parameter group.
    fn set_parameters(self, parameters: &[(&str, &str)]) -> String {
        let group =
            if self == Self::Aurora { "db-cluster-parameter-group" } else { "db-parameter-group" };
        let parameters: String = parameters
            .iter()
            .map(|(name, value)| {
                format!(" ParameterName={name},ParameterValue={value},ApplyMethod=pending-reboot")
            })
            .collect();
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
            let fix = Hosting::of(&Variables(pairs.collect())).fix(
                Dialect::of_version("8.4.3"),
                "binlog_row_image",
                "MINIMAL",
                "FULL",
            );
            assert!(fix.starts_with(start) && fix.contains("FULL"), "{fix}");
        }
    }
}
