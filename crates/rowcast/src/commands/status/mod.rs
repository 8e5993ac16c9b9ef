//! `rowcast status`: shows whether connectors are running and keeping up.

mod client;
mod notes;
mod table;
mod units;

use std::path::Path;

use rowcast_engine::failure::Failure;
use rowcast_settings::{Config, WorkerConfig};
use rowcast_worker::status::{Probe, Report, State};
use serde_json::json;

use super::output::print;

/// `target` is a listener's URL or a connector's file. Returns the exit code that `rowcast run`
/// would have for the connector that is in the worst state.
pub fn run(target: Option<&str>, worker: Option<&Path>, is_json: bool) -> Result<u8, Failure> {
    let reports = match target {
        Some(file) if !file.contains("://") => {
            let config = Config::load(file.as_ref(), worker)?;
            vec![Probe::take(&config)?.report(&config.name)]
        }
        url => {
            let worker = worker.map(WorkerConfig::load).transpose()?;
            client::fetch_reports(url, &worker.map(|worker| worker.listeners).unwrap_or_default())?
        }
    };
    let printed = match is_json {
        true => print(format_args!("{:#}", json!({"connectors": reports}))),
        false => print(table::render(&reports)),
    };
    match printed {
        // The exit code must still tell of a halt if a reader, such as `head`, has closed the pipe.
        Ok(()) | Err(Failure::Stopped) => Ok(reports.iter().map(exit_code).fold(0, u8::max)),
        Err(failure) => Err(failure),
    }
}

fn exit_code(report: &Report) -> u8 {
    match report.state {
        State::Halted => 3,
        State::Failed => 2,
        _ if report.tables.held.held_tables > 0 => 3,
        _ => 0,
    }
}
