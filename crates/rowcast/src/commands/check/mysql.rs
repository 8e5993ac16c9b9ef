//! The server, the account, the filters, and the stored position.

use std::collections::BTreeSet;
use std::time::Duration;

use rowcast_casting::TableName;
use rowcast_sink::Stored;
use rowcast_source::{Cascade, Mysql, Retention};

use super::Severity::{Problem, Warning};
use super::{Findings, MYSQL};
use crate::config::Config;
use crate::failure::Failure;
use crate::halt::Code;
use crate::task::{self, Position};
use crate::{planning, servers};

/// An outage over a weekend should not cost a resync.
const ADVISED_RETENTION: Duration = Duration::from_hours(72);

/// Returns the captured tables.
pub fn examine(
    config: &Config,
    mysql: &mut Mysql,
    stored: Option<&Stored>,
    findings: &mut Findings,
) -> Result<BTreeSet<TableName>, Failure> {
    let (captured, shadows) = servers::sorted_tables(config, mysql)?;
    for problem in servers::unmet_prerequisites(mysql, &captured)? {
        findings.add(Problem, MYSQL, problem);
    }
    for problem in servers::denied_names(config, mysql, &captured)? {
        findings.add(Problem, MYSQL, problem);
    }
    server_filters(config, mysql, &captured, findings)?;
    for name in shadows {
        findings.add(
            Warning,
            name,
            "it is named like a shadow table, and so left out. Fix: spell its name out in table.include.list, \
             or set table.ignore.shadow=false",
        );
    }
    retention(&mysql.retention()?, findings);
    filters(config, mysql, &captured, findings)?;
    for Cascade { child, parent } in mysql.unlogged_cascades()? {
        if captured.contains(&child) {
            findings.add(Warning, &child, format!(
                "a foreign key cascades from {parent}, and this server does not log what that changes. Fix: run \
                 `rowcast resync` on it after such changes, or make them in the application, or use MySQL 9.6"
            ));
        }
    }
    if let Some(stored) = stored {
        past(config, stored, &captured, findings);
        let position = stored.checkpoint.clone().map(Position::of).transpose()?;
        let resumed = position.map(|position| task::check_position(config, mysql, position));
        findings.attempt("the checkpoint", resumed.transpose());
    }
    Ok(captured)
}

fn server_filters(
    config: &Config,
    mysql: &mut Mysql,
    captured: &BTreeSet<TableName>,
    findings: &mut Findings,
) -> Result<(), Failure> {
    if !config.rules.accepts_server_filters {
        let folds_names = mysql.state()?.folds_names;
        let filters = mysql.filters(folds_names)?;
        filters.problems(captured).iter().for_each(|text| findings.add(Problem, MYSQL, text));
        filters.warnings().iter().for_each(|text| findings.add(Warning, MYSQL, text));
    }
    Ok(())
}

fn retention(Retention { length, is_hidden, fix }: &Retention, findings: &mut Findings) {
    match *length {
        _ if *is_hidden => findings.add(Warning, MYSQL, "binlog retention cannot be read. Fix: grant SELECT on mysql.rds_configuration"),
        Some(Duration::ZERO) => findings.add(Problem, MYSQL, format!("it purges binlogs as soon as it can. Fix: {fix}")),
        Some(length) if length < ADVISED_RETENTION => findings.add(Warning, MYSQL, format!(
            "binlog retention is {:.1} hours, and a longer outage would lose the position. Fix: {fix}",
            length.as_secs_f64() / 3600.0
        )),
        _ => {}
    }
}

fn filters(
    config: &Config,
    mysql: &mut Mysql,
    captured: &BTreeSet<TableName>,
    findings: &mut Findings,
) -> Result<(), Failure> {
    if captured.is_empty() {
        let text = "no table that the account can see matches the filters. Fix: correct the database and table lists";
        findings.add(Problem, "settings", text);
    }
    let columns = mysql.columns(None)?;
    let columns: Vec<_> =
        columns.iter().map(|column| (&column.table, column.name.as_str())).collect();
    for (setting, pattern) in config.rules.unmatched(&columns) {
        findings.add(Warning, setting, format!(
            "{pattern} matches nothing that the account can see. Fix: make it match a whole name, which for a \
             table is db.table and for a column db.table.column, or take it out"
        ));
    }
    for problem in planning::hiding_problems(config, mysql, captured)? {
        findings.add(Problem, "settings", problem);
    }
    Ok(())
}

fn past(config: &Config, stored: &Stored, captured: &BTreeSet<TableName>, findings: &mut Findings) {
    if let Some(halt) = &stored.halt {
        let text = format!(
            "its last run halted with {}. Fix: {}",
            halt.code,
            Code::named(&halt.code).way_on()
        );
        findings.add(Warning, "the connector", text);
    }
    for (name, state) in &stored.tables {
        for text in config.rules.inherited(name, &state.hidden) {
            findings.add(Warning, name, text);
        }
    }
    for (name, state) in stored.tables.iter().filter(|(name, _)| captured.contains(name)) {
        if let Some(reason) = &state.needs_resync {
            findings.add(
                Warning,
                name,
                format!("it needs_resync: {reason}. Fix: run `rowcast resync` on it"),
            );
        }
    }
}
