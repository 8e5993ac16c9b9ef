//! Checks the MySQL server, the account, the filters, and the stored checkpoint.

use std::collections::BTreeSet;
use std::time::Duration;

use rowcast_casting::TableName;
use rowcast_engine::catalogue;
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::CatalogueColumn;
use rowcast_engine::mysql::Retention;
use rowcast_engine::position::{Position, check_position};
use rowcast_engine::state::{StoredState, TableState};
use rowcast_records::error::UnfitKind;
use rowcast_records::schema::InvalidDates;
use rowcast_source::Mysql;

use super::findings::{Findings, MYSQL, SETTINGS};
use crate::connections::BestEffortState;
use crate::context::Context;
use crate::prerequisites::{grants, hiding, unsupported};
use crate::tables::TableList;

/// An outage over a weekend should not cost a resync.
const ADVISED_RETENTION: Duration = Duration::from_hours(72);

/// `stored` is `None` if the connector's state could not be read. Returns the captured tables, less those
/// that cannot be followed on this server.
pub async fn check(
    context: &Context<'_>,
    mysql: &mut Mysql,
    stored: Option<&StoredState>,
    findings: &mut Findings,
) -> Result<BTreeSet<TableName>, Failure> {
    let TableList { mut captured, shadows } = TableList::read(context.rules, mysql)?;
    findings.captured = captured.iter().cloned().collect();
    for problem in catalogue::unmet_prerequisites(&context.connection, &captured).await? {
        findings.problem(MYSQL, problem);
    }
    for note in mysql.optional_settings()? {
        findings.note(MYSQL, note);
    }
    for problem in grants::problems(context, mysql, &captured).await? {
        findings.problem(MYSQL, problem);
    }
    if !context.rules.accepts_server_filters {
        check_server_filters(mysql, &captured, findings)?;
    }
    for name in shadows {
        findings.warning(
            name,
            "it is named like a shadow table, and so left out. Fix: spell its name out in table.include.list, \
             or set table.ignore.shadow=false",
        );
    }
    check_retention(&mysql.retention()?, findings);
    check_connector_filters(context, mysql, &captured, findings)?;
    if let Some(stored) = stored {
        check_earlier_runs(context, stored, &captured, findings);
        if let Some(checkpoint) = stored.checkpoint.clone() {
            let outcome = check_position(context.io, context.settings, Position::of(checkpoint)?);
            findings.ok_or_report("the checkpoint", outcome.await);
            // The driver closes that check's connections only when it runs, and later reads block it.
            context.io.let_driver_run().await;
        }
    }
    for (name, problem) in unsupported::problems(context.settings, mysql, &captured)? {
        findings.problem(&name, problem);
        captured.remove(&name);
    }
    Ok(captured)
}

/// Checks the server's own binlog and replication filters.
fn check_server_filters(
    mysql: &mut Mysql,
    captured: &BTreeSet<TableName>,
    findings: &mut Findings,
) -> Result<(), Failure> {
    let folds_names = mysql.folds_names()?;
    let filters = mysql.filters(folds_names)?;
    filters.problems(captured).iter().for_each(|text| findings.problem(MYSQL, text));
    filters.warnings().iter().for_each(|text| findings.warning(MYSQL, text));
    Ok(())
}

fn check_retention(Retention { length, is_hidden, fix }: &Retention, findings: &mut Findings) {
    match *length {
        _ if *is_hidden => findings.warning(
            MYSQL,
            "binlog retention cannot be read. Fix: grant SELECT on mysql.rds_configuration",
        ),
        Some(Duration::ZERO) => {
            findings.problem(MYSQL, format!("it purges binlogs as soon as it can. Fix: {fix}"))
        }
        Some(length) if length < ADVISED_RETENTION => {
            let hours = length.as_secs_f64() / 3600.0;
            let text = format!(
                "binlog retention is {hours:.1} hours, and a longer outage would lose the position. Fix: {fix}"
            );
            findings.warning(MYSQL, text);
        }
        _ => {}
    }
}

/// Checks the connector's lists of databases, tables and columns against the catalogue.
fn check_connector_filters(
    context: &Context<'_>,
    mysql: &mut Mysql,
    captured: &BTreeSet<TableName>,
    findings: &mut Findings,
) -> Result<(), Failure> {
    if captured.is_empty() {
        findings.problem(
            SETTINGS,
            "no table that the account can see matches the filters. Fix: correct the database and table lists",
        );
    }
    let columns = mysql.columns(None)?;
    let stored = BestEffortState::new(context.config);
    for column in
        columns.iter().filter(|it| it.has_zero_date_default() && captured.contains(&it.table))
    {
        check_zero_date(context, column, stored.get().tables.get(&column.table), findings);
    }
    let columns: Vec<_> =
        columns.iter().map(|column| (&column.table, column.name.as_str())).collect();
    for (setting, pattern) in context.rules.unmatched(&columns) {
        let text = format!(
            "{pattern} matches nothing that the account can see. Fix: make it match a whole name, which for a \
             table is db.table and for a column db.table.column, or take it out"
        );
        findings.warning(setting, text);
    }
    for problem in hiding::problems(context.rules, mysql, captured, &stored)? {
        findings.problem(SETTINGS, problem);
    }
    Ok(())
}

/// Each row that is inserted without the column gets that date.
fn check_zero_date(
    context: &Context<'_>,
    column: &CatalogueColumn,
    state: Option<&TableState>,
    findings: &mut Findings,
) {
    let (table, name) = (&column.table, &column.name);
    let rule =
        context.rules.column(table, name, &state.map(|it| it.hidden.clone()).unwrap_or_default());
    if rule.included
        && rule.invalid_dates == InvalidDates::Fail
        && !context.rules.withholds(table, state)
    {
        let cause = "its default is the zero date, which no date type of Kafka's can hold".into();
        findings.failure(table, UnfitKind::InvalidDate.at(table, Some(name), cause));
    }
}

/// Reports what earlier runs have left behind: a halt, data that stays hidden, and flags.
fn check_earlier_runs(
    context: &Context<'_>,
    stored: &StoredState,
    captured: &BTreeSet<TableName>,
    findings: &mut Findings,
) {
    if let Some(halt) = &stored.halt {
        findings.warning(
            halt.table.as_deref().unwrap_or("the connector"),
            halt.sentence("its last run halted"),
        );
    }
    for (name, hold) in &stored.holds {
        findings.warning(name, hold.halt.sentence("it is held"));
    }
    for (name, state) in &stored.tables {
        for text in context.rules.inherited(name, &state.hidden) {
            findings.warning(name, text);
        }
    }
    for (name, state) in stored.tables.iter().filter(|(name, _)| captured.contains(name)) {
        check_flag(context, name, state, findings);
    }
}

/// A flag is worth a warning only if it waits for a person.
fn check_flag(
    context: &Context<'_>,
    name: &TableName,
    state: &TableState,
    findings: &mut Findings,
) {
    let Some(flag) = state.phase.flag() else { return };
    let text = format!("it needs_resync: {}", flag.reason);
    let has_resync = state.phase.snapshot().is_some_and(|it| it.cause.or(it.next_resync).is_some());
    match &flag.obstacle {
        Some(obstacle) if !has_resync => {
            findings.warning(name, format!("{text}. The flag stays, because {obstacle}"));
        }
        _ if has_resync || context.settings.snapshots.resyncs_automatically => {
            findings.note(name, format!("{text}. The connector resyncs it when it runs"));
        }
        _ => findings.warning(
            name,
            format!("{text}. Fix: run `rowcast resync` on it, or set resync.automatic=true"),
        ),
    }
}
