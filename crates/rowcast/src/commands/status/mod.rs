//! `rowcast status`: shows whether connectors are running and keeping up, and how each table is doing.

mod columns;
mod notes;
mod table;
mod tables;
mod units;

use rowcast_engine::failure::Failure;
use rowcast_settings::Config;
use rowcast_worker::api::CommittedTables;
use rowcast_worker::http::STATUS_PATH;
use rowcast_worker::status::{Probe, Report, State, TableEntry, TableList, TableQuery};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::output::print;
use crate::cli::StatusArgs;
use crate::client::Client;

#[derive(Deserialize)]
struct StatusBody {
    connectors: Vec<Report>,
}

/// An entry of `status --json`.
#[derive(Serialize)]
struct Connector {
    #[serde(flatten)]
    report: Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    tables: Option<Vec<TableEntry>>,
}

/// Returns the exit code that `rowcast run` would have for the connector that is in the worst state.
pub fn run(args: &StatusArgs) -> Result<u8, Failure> {
    let connectors = match args.target.as_deref() {
        Some(file) if !file.contains("://") => {
            vec![probe(&Config::load(file.as_ref(), args.worker.as_deref())?, args.tables)?]
        }
        url => fetch(url, args)?,
    };
    let reports = Vec::from_iter(connectors.iter().map(|connector| connector.report.clone()));
    let printed = match args.json {
        true => print(format_args!("{:#}", json!({"connectors": connectors}))),
        false => print(table::render(&reports)).and_then(|()| {
            let listed = connectors.iter().filter_map(|it| Some((&it.report, it.tables.as_ref()?)));
            listed.map(|(report, it)| tables::render(report, it)).try_for_each(print)
        }),
    };
    match printed {
        // The exit code must still tell of a halt if a reader, such as `head`, has closed the pipe.
        Ok(()) | Err(Failure::Stopped) => Ok(reports.iter().map(exit_code).fold(0, u8::max)),
        Err(failure) => Err(failure),
    }
}

fn probe(config: &Config, lists_tables: bool) -> Result<Connector, Failure> {
    let probe = Probe::take(config)?;
    let report = probe.report(&config.name);
    let tables = lists_tables.then(|| {
        let stored = CommittedTables::of(config, &probe.stored, probe.stored.tables.keys()).tables;
        let entries = stored.into_iter().map(TableEntry::from).collect();
        TableList::new(entries, &report, &TableQuery::default()).tables
    });
    Ok(Connector { report, tables })
}

fn fetch(url: Option<&str>, args: &StatusArgs) -> Result<Vec<Connector>, Failure> {
    let (client, wanted) = Client::new(url, args.worker.as_deref())?;
    let StatusBody { connectors: mut reports } = client.get(STATUS_PATH)?;
    if let Some(name) = wanted {
        reports.retain(|report| report.name == name);
        if reports.is_empty() {
            return Err(Failure::refused(format!("there is no connector {name}")));
        }
    }
    let with_tables = |report: Report| {
        let list = args.tables.then(|| client.get_of::<TableList>(&report.name, "tables"));
        Ok(Connector { tables: list.transpose()?.map(|list| list.tables), report })
    };
    reports.into_iter().map(with_tables).collect()
}

fn exit_code(report: &Report) -> u8 {
    match report.state {
        State::Halted => 3,
        State::Failed => 2,
        _ if report.tables.held.held_tables > 0 => 3,
        _ => 0,
    }
}
