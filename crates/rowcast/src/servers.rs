//! Reaching the three servers, and saying all that is wrong with them at once.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread;

use rowcast_casting::TableName;
use rowcast_decoder::GtidSet;
use rowcast_sink::{Cluster, Registry};
use rowcast_source::{Described, Mysql, Request, SourceError};

use crate::config::Config;
use crate::failure::Failure;

/// Fails with every unmet prerequisite of running.
pub fn check_all(config: &Config) -> Result<Cluster, Failure> {
    let registry = config.rules.format.registry();
    thread::scope(|scope| {
        let others = [
            scope.spawn(|| check_mysql(config)),
            scope.spawn(|| Ok(registry.map_or(Ok(()), Registry::check)?)),
        ];
        let cluster = Cluster::connect(&config.kafka);
        let failures = others.into_iter().filter_map(|check| match check.join() {
            Ok(outcome) => outcome.err(),
            Err(panic) => std::panic::resume_unwind(panic),
        });
        let mut problems: Vec<_> = failures.map(|failure| failure.to_string()).collect();
        problems.extend(cluster.as_ref().err().map(ToString::to_string));
        cluster.ok().filter(|_| problems.is_empty()).ok_or(Failure::Refused(problems))
    })
}

fn check_mysql(config: &Config) -> Result<(), Failure> {
    let mut mysql = connect_mysql(config)?;
    let (tables, shadows) = sorted_tables(config, &mut mysql)?;
    if tables.is_empty() {
        tracing::warn!("no table that the account can see matches the filters");
    }
    for name in shadows {
        tracing::warn!(
            "{name} is named like a shadow table, so it is left out unless table.ignore.shadow is false"
        );
    }
    let mut unmet = unmet_prerequisites(&mut mysql, &tables)?;
    unmet.extend(crate::planning::mask_problems(config, &mut mysql, &tables)?);
    if unmet.is_empty() { Ok(()) } else { Err(Failure::Refused(unmet)) }
}

/// The captured tables, and those that Debezium would capture besides.
pub fn sorted_tables(
    config: &Config,
    mysql: &mut Mysql,
) -> Result<(BTreeSet<TableName>, BTreeSet<TableName>), Failure> {
    let (captured, mut others): (_, BTreeSet<_>) =
        mysql.tables()?.into_iter().partition(|name| config.rules.captures(name));
    others.retain(|name| config.rules.is_debeziums_alone(name));
    Ok((captured, others))
}

pub fn unmet_prerequisites(
    mysql: &mut Mysql,
    captured: &BTreeSet<TableName>,
) -> Result<Vec<String>, Failure> {
    let databases: BTreeSet<_> = captured.iter().map(|name| name.database.as_str()).collect();
    let unmet = mysql.unmet_prerequisites(&Vec::from_iter(databases))?;
    Ok(unmet.iter().map(|problem| format!("MySQL: {problem}")).collect())
}

/// For a first connection, where any failure is the user's to fix.
pub fn connect_mysql(config: &Config) -> Result<Mysql, Failure> {
    Mysql::connect(&config.mysql).map_err(|error| {
        let settings = match error {
            SourceError::Denied(_) => "database.user, database.password and database.ssl.*",
            _ => "database.hostname and database.port",
        };
        Failure::refused(format!(
            "cannot connect to {}: {error}. Fix: check {settings}",
            config.mysql
        ))
    })
}

pub fn captured_tables(config: &Config, mysql: &mut Mysql) -> Result<BTreeSet<TableName>, Failure> {
    Ok(mysql.tables()?.into_iter().filter(|name| config.rules.captures(name)).collect())
}

/// The captured table that `spelt` names. Either half of a name may itself hold a dot.
pub fn find_table(config: &Config, mysql: &mut Mysql, spelt: &str) -> Result<TableName, Failure> {
    let named: Vec<_> =
        mysql.tables()?.into_iter().filter(|name| name.to_string() == spelt).collect();
    let problem = match named.as_slice() {
        [name] if config.rules.captures(name) => return Ok(name.clone()),
        [_] => "is not captured. Fix: change the database and table lists",
        [] => "does not exist, or the account has no grant on it. A table is named as db.table",
        _ => "is the name of more than one table",
    };
    Err(Failure::refused(format!("{spelt} {problem}")))
}

pub fn describe(mysql: &mut Mysql, name: &TableName) -> Result<Described, Failure> {
    mysql.describe(name).map_err(|error| unreadable(name, error))
}

/// For the first `max_rows` of a table, with the columns that its records have, once the server
/// with this UUID shows all that is `visible`.
pub fn first_rows(
    config: &Config,
    name: &TableName,
    (server_uuid, visible): (String, GtidSet),
    max_rows: usize,
) -> Request {
    let rules = config.rules.clone();
    Request {
        table: name.clone(),
        visible,
        server_uuid,
        filter: None,
        columns: Arc::new(move |table, index| rules.columns.are_read(table, index)),
        progress: None,
        max_rows,
        max_bytes: config.snapshots.chunk_bytes,
    }
}

/// Names the table that could not be read.
pub fn unreadable(name: &TableName, error: SourceError) -> Failure {
    match error {
        SourceError::Denied(_) => {
            Failure::refused(format!("cannot read {name}: {error}. Fix: GRANT SELECT on it"))
        }
        _ => Failure::refused(format!("cannot read {name}: {error}")),
    }
}
