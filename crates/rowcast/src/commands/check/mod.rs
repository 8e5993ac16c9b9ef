//! `rowcast check`. It changes nothing, and checks all that it can of whichever servers answer.

mod data;
mod findings;
mod kafka;
mod mysql;
mod tables;
mod topics;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rowcast_casting::TableName;
use rowcast_sink::{Cluster, Reader, Registry, Stored, TableState};
use rowcast_source::Mysql;

use self::findings::{Findings, Severity};
use super::connect_kafka;
use super::offsets::{self, Offset};
use crate::cli::Check;
use crate::config::Config;
use crate::failure::Failure;
use crate::servers;
use crate::task::Position;

const MYSQL: &str = "MySQL";
const KAFKA: &str = "Kafka";

type Kafka<'a> = (&'a Cluster, &'a Reader);

pub fn run(config: Result<Config, Failure>, options: &Check) -> Result<(), Failure> {
    let mut findings = Findings::default();
    if let Some(config) = findings.attempt("settings", config) {
        examine(&config, options, &mut findings);
    }
    findings.report(options.json, options.strict)
}

fn examine(config: &Config, options: &Check, findings: &mut Findings) {
    let registry = config.rules.format.registry().map_or(Ok(()), Registry::check);
    let has_schemas = findings.attempt("the registry", registry).is_some();
    let connected = findings.attempt(KAFKA, connect_kafka(config));
    let kafka = connected.as_ref().map(|(cluster, reader)| (cluster, reader));
    let stored = kafka.and_then(|kafka| {
        let stored = kafka::own_topics(config, kafka, findings);
        findings.attempt(KAFKA, stored).flatten()
    });

    let Some(mut mysql) = findings.attempt(MYSQL, servers::connect_mysql(config)) else { return };
    let captured = mysql::examine(config, &mut mysql, stored.as_ref(), findings);
    let Some(captured) = findings.attempt(MYSQL, captured) else { return };
    if !has_schemas {
        findings.add(
            Severity::Note,
            "the registry",
            "schemas and data are checked once it answers",
        );
    }
    let is_first_start = stored.as_ref().is_some_and(Stored::is_first_start);
    let stored = stored.unwrap_or_default();
    let mut topics = kafka.map(|(cluster, _)| {
        kafka::Topics::new(config, cluster, is_first_start && !options.take_over)
    });
    tables::collisions(config, &captured, findings);
    for name in &captured {
        let state = stored.tables.get(name);
        if config.rules.withholds(name, state) {
            continue;
        }
        let Some((described, plan)) = tables::examine(config, &mut mysql, (name, state), findings)
        else {
            continue;
        };
        let room =
            topics.as_mut().and_then(|topics| topics.examine_table((&plan, state), findings));
        if let Some((cluster, _)) = kafka.filter(|_| has_schemas) {
            findings.attempt(name, tables::new_key(config, cluster, (&plan, state), &captured));
        }
        if has_schemas && tables::schemas(config, &plan, state, findings) && options.data {
            let examined = data::examine(config, &mut mysql, (&described, &plan), room, findings);
            findings.attempt(name, examined);
        }
    }
    topics.into_iter().for_each(|topics| topics.finish(findings));
    if let Some(kafka) = kafka.filter(|_| options.take_over && has_schemas) {
        let compared = take_over(
            config,
            (&mut mysql, kafka),
            (&captured, &stored),
            options.offsets.as_deref(),
            findings,
        );
        findings.attempt("the take-over", compared);
    }
}

fn take_over(
    config: &Config,
    (mysql, kafka): (&mut Mysql, Kafka<'_>),
    (captured, stored): (&BTreeSet<TableName>, &Stored),
    offsets: Option<&Path>,
    findings: &mut Findings,
) -> Result<(), Failure> {
    let states = topics::compare(config, (mysql, kafka), captured, findings)?;
    values::differences(config, mysql, captured, findings)?;
    let offset = offsets.map(|file| Offset::read(config, file)).transpose()?;
    let note = check_binlog(config, (mysql, kafka), (offset, &states), stored)?;
    findings.add(Severity::Note, "the binlog", note);
    Ok(())
}

fn check_binlog(
    config: &Config,
    (mysql, kafka): (&mut Mysql, Kafka<'_>),
    (offset, states): (Option<Offset>, &BTreeMap<TableName, TableState>),
    stored: &Stored,
) -> Result<String, Failure> {
    let server = mysql.state()?;
    let (position, doubt) = match (offset, stored.checkpoint.clone()) {
        (Some(offset), _) => offsets::locate(config, (&server, kafka), &offset, states)?,
        (None, Some(checkpoint)) => (Position::of(checkpoint)?, None),
        (None, None) => {
            return Ok(
                "it is not checked. For that, name the file with Debezium's offset too".into()
            );
        }
    };
    offsets::check_readable(config, &server, &position.done)?;
    Ok(format!("after [{}] it has full metadata. {}", position.done, doubt.unwrap_or_default())
        .trim()
        .into())
}
