//! Reaching the three servers, and saying all that is wrong with them at once.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread;

use rowcast_casting::TableName;
use rowcast_decoder::GtidSet;
use rowcast_sink::{Cluster, Isolation, Reader, Registry, Stored};
use rowcast_source::{Described, Mysql, Request, SourceError, quoted_table};

use crate::config::Config;
use crate::failure::Failure;
use crate::ledger::is_alike;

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
            "{name} is named like a shadow table, so it is left out unless table.include.list spells its name out"
        );
    }
    for name in config.rules.overruled_tables() {
        tracing::warn!(
            "{name} is in table.include.list, but its database is left out, and so is the table"
        );
    }
    let mut unmet = unmet_prerequisites(&mut mysql, &tables)?;
    unmet.extend(crate::planning::hiding_problems(config, &mut mysql, &tables)?);
    let denied = denied_names(config, &mut mysql, &tables)?;
    // Later on, one table must not stop the others. Its copy is then put off, and status shows that.
    if !denied.is_empty() && peek_at_state(config).is_first_start() {
        unmet.extend(denied);
    } else {
        denied.iter().for_each(|problem| tracing::warn!("{problem}"));
    }
    if unmet.is_empty() { Ok(()) } else { Err(Failure::Refused(unmet)) }
}

/// What the connector has stored, or nothing if Kafka does not answer. It does not wait for a
/// transaction that a killed process left open, so it may show what that one never committed.
pub fn peek_at_state(config: &Config) -> Stored {
    let loaded = Cluster::connect(&config.kafka).and_then(|cluster| {
        config.store.load(&cluster, &Reader::new(&config.kafka, Isolation::Uncommitted)?)
    });
    loaded.map(|(stored, _)| stored).unwrap_or_default()
}

/// The tables that the settings name, and that the catalogue hides for want of a grant.
pub fn denied_tables(
    config: &Config,
    mysql: &mut Mysql,
    visible: &BTreeSet<TableName>,
) -> Result<Vec<TableName>, SourceError> {
    if mysql.reads_everything()? {
        return Ok(Vec::new());
    }
    let visible = BTreeSet::from_iter(visible.iter().map(|name| name.to_string().to_lowercase()));
    let mut denied = Vec::new();
    for name in config.rules.named_tables() {
        if !visible.contains(&name.to_string().to_lowercase()) && mysql.is_denied(&name)? {
            denied.push(name);
        }
    }
    Ok(denied)
}

/// A problem for each table or database that is to be copied, and that the account cannot see.
pub fn denied_names(
    config: &Config,
    mysql: &mut Mysql,
    visible: &BTreeSet<TableName>,
) -> Result<Vec<String>, Failure> {
    let mut denied = denied_tables(config, mysql, visible)?;
    denied.retain(|name| {
        config.snapshots.copies_unasked(name) && !config.rules.is_signal_table(name)
    });
    let mut names = Vec::from_iter(denied.iter().map(|it| (it.to_string(), quoted_table(it))));
    for database in config.rules.named_databases() {
        if config.snapshots.copies_unasked(&TableName::new(database, ""))
            && !visible.iter().any(|name| is_alike(&name.database, database))
            && mysql.is_database_denied(database)?
        {
            names.push((database.into(), format!("`{}`.*", database.replace('`', "``"))));
        }
    }
    let account = mysql.account()?;
    let problem = |(name, object)| {
        format!(
            "the account may not read {name}, so its rows cannot be copied. Fix: GRANT SELECT ON {object} TO {account}; \
             -- or take it out of the include list"
        )
    };
    Ok(names.into_iter().map(problem).collect())
}

/// The captured tables, and those that are left out only for being named like shadow tables.
pub fn sorted_tables(
    config: &Config,
    mysql: &mut Mysql,
) -> Result<(BTreeSet<TableName>, BTreeSet<TableName>), Failure> {
    let (captured, mut others): (_, BTreeSet<_>) =
        mysql.tables()?.into_iter().partition(|name| config.rules.captures(name));
    others.retain(|name| config.rules.is_taken_for_shadow(name));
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
    let connected = Mysql::connect(&config.mysql);
    connected.map(|mysql| mysql.with_read_options(crate::copy::read_options(config))).map_err(
        |error| {
            let settings = match error {
                SourceError::Denied(_) => "database.user, database.password and database.ssl.*",
                _ => "database.hostname and database.port",
            };
            Failure::refused(format!(
                "cannot connect to {}: {error}. Fix: check {settings}",
                config.mysql
            ))
        },
    )
}

pub fn captured_tables(config: &Config, mysql: &mut Mysql) -> Result<BTreeSet<TableName>, Failure> {
    Ok(mysql.tables()?.into_iter().filter(|name| config.rules.captures(name)).collect())
}

/// The same for a command, which has no ledger to leave out a table that has inherited an exclusion.
pub fn published_tables(
    config: &Config,
    mysql: &mut Mysql,
) -> Result<BTreeSet<TableName>, Failure> {
    let (mut tables, stored) = (captured_tables(config, mysql)?, peek_at_state(config));
    tables.retain(|name| !config.rules.withholds(name, stored.tables.get(name)));
    Ok(tables)
}

/// The captured table that `spelt` names. Either half of a name may itself hold a dot.
pub fn find_table(config: &Config, mysql: &mut Mysql, spelt: &str) -> Result<TableName, Failure> {
    let named: Vec<_> =
        mysql.tables()?.into_iter().filter(|name| name.to_string() == spelt).collect();
    let problem = match named.as_slice() {
        [name] if config.rules.captures(name) => {
            if !config.rules.withholds(name, peek_at_state(config).tables.get(name)) {
                return Ok(name.clone());
            }
            "is not captured, since it was excluded under another name. Fix: name it in hiding.release.list"
        }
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
