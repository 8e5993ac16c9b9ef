//! `rowcast verify`: compares each topic with its table while both keep changing.
//!
//! It reads the checkpoint, then the topic, then the table, and then the binlog from that
//! checkpoint to past the table's view. A row that the binlog does not touch in that stretch was
//! the same throughout, and its last change is on the topic. So it must be equal, and only such
//! rows are judged. See `twenty_runs_under_writes_raise_no_false_alarm`.

mod changes;
mod gather;
mod old_keys;
mod report;
mod tally;

use std::collections::BTreeSet;

use rowcast_sink::Readable;

use self::gather::Sources;
use self::report::{Part, Report};
use crate::config::Config;
use crate::failure::Failure;
use crate::servers;

/// How often a table is read again because DDL came in between.
const ATTEMPTS: usize = 4;

/// Returns whether every row was judged, but for those that changed meanwhile, and none differs.
pub fn run(
    config: &Config,
    table: Option<&str>,
    as_json: bool,
    shows_keys: bool,
) -> Result<bool, Failure> {
    let mut mysql = servers::connect_mysql(config)?;
    let captured = servers::published_tables(config, &mut mysql)?;
    let names = match table {
        Some(table) => BTreeSet::from([servers::find_table(config, &mut mysql, table)?]),
        None => captured.clone(),
    };
    if names.is_empty() {
        return Err(Failure::refused(
            "no table is captured, so there is nothing to verify. Fix: check the lists, and the account's grants",
        ));
    }
    let (cluster, reader) = super::connect_kafka(config)?;
    let mut sources = Sources::new(config, mysql, (cluster, reader), captured);
    let mut readable = Readable::new(&config.rules.format);
    let mut parts = Vec::new();
    for name in &names {
        let gathered = (0..ATTEMPTS).find_map(|_| sources.gather(name).transpose()).transpose()?;
        let gathered = gathered.ok_or_else(|| {
            Failure::refused(format!(
                "{name} was redefined or emptied after the connector's checkpoint. Fix: let the connector catch up, and verify again"
            ))
        })?;
        parts.push(Part::new(name, gathered, shows_keys.then_some(&mut readable)));
    }
    let report = Report::new(parts);
    match as_json {
        true => super::print(format_args!("{:#}", serde_json::json!(report)))?,
        false => super::print(&report)?,
    }
    Ok(report.equal)
}
