//! `rowcast check`. It changes nothing.

mod topics;
mod values;

use std::collections::BTreeMap;
use std::path::Path;

use rowcast_casting::TableName;
use rowcast_sink::{Cluster, Isolation, Reader, TableState};
use rowcast_source::Mysql;

use super::offsets::{self, Offset};
use super::print;
use crate::config::Config;
use crate::failure::Failure;
use crate::servers;
use crate::task::Position;

#[derive(Default)]
struct Findings {
    /// What would stop rowcast, or move rows to other keys or partitions.
    problems: Vec<String>,
    notes: Vec<String>,
}

impl Findings {
    /// A halt or a refusal is a problem, and the check goes on.
    fn attempt<T>(
        &mut self,
        subject: &str,
        outcome: Result<T, Failure>,
    ) -> Result<Option<T>, Failure> {
        match outcome {
            Err(failure @ (Failure::Halted(_) | Failure::Refused(_))) => {
                self.problems.push(format!("{subject}: {failure}"));
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}

pub fn run(config: &Config, is_take_over: bool, offsets: Option<&Path>) -> Result<(), Failure> {
    let mut findings = Findings::default();
    let offset = offsets.map(|file| Offset::read(config, file)).transpose()?;
    let cluster = servers::check_all(config)?;
    if is_take_over {
        let (mut mysql, reader) =
            (servers::connect_mysql(config)?, Reader::new(&config.kafka, Isolation::Committed)?);
        let (captured, kafka) =
            (servers::captured_tables(config, &mut mysql)?, (&cluster, &reader));
        let states = topics::compare(config, (&mut mysql, kafka), &captured, &mut findings)?;
        let checked = check_binlog(config, (&mut mysql, kafka), (offset, &states));
        let note = findings.attempt("the binlog", checked)?;
        findings.notes.extend(note);
        findings.notes.extend(values::differences(config, &mut mysql, &captured)?);
    }
    findings.notes.iter().try_for_each(print)?;
    if findings.problems.is_empty() {
        print("No problems found.")
    } else {
        Err(Failure::Refused(findings.problems))
    }
}

fn check_binlog(
    config: &Config,
    (mysql, kafka): (&mut Mysql, (&Cluster, &Reader)),
    (offset, states): (Option<Offset>, &BTreeMap<TableName, TableState>),
) -> Result<String, Failure> {
    let server = mysql.state()?;
    let (position, doubt) = match (offset, config.store.load(kafka.0, kafka.1)?.0.checkpoint) {
        (Some(offset), _) => offsets::locate(config, (&server, kafka), &offset, states)?,
        (None, Some(checkpoint)) => (Position::of(checkpoint)?, None),
        (None, None) => {
            return Ok(
                "The binlog is not checked. For that, name the file with Debezium's offset too."
                    .into(),
            );
        }
    };
    offsets::check_readable(config, &server, &position.done)?;
    Ok(format!(
        "The binlog after [{}] has full metadata. {}",
        position.done,
        doubt.unwrap_or_default()
    )
    .trim()
    .into())
}
