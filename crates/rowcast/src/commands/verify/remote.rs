//! Has the process that runs the connector verify the tables, and waits for its results.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rowcast_engine::failure::Failure;
use rowcast_worker::api::{TableReply, TableRequest};
use rowcast_worker::status::{TableList, Verdict, Verification};

use super::report::Report;
use crate::client::Remote;

/// Another worker takes a request up, and shows that it has, well within this time.
const LONGEST_ABSENCE: Duration = Duration::from_secs(45);

pub fn compare(remote: &Remote, request: &TableRequest) -> Result<Report, Failure> {
    let TableReply { tables, refusals, requested_millis, .. } =
        remote.post("tables/verify", request)?;
    let mut last_complete = Instant::now();
    loop {
        let list: TableList = remote.poll("tables")?;
        let entries =
            list.tables.into_iter().filter_map(|it| Some((it.status.table, it.verification?)));
        let mut known =
            BTreeMap::from_iter(entries.filter(|it| it.1.requested_millis >= requested_millis));
        let results =
            Option::<Vec<_>>::from_iter(tables.iter().map(|it| known.remove_entry(&it.table)));
        match results {
            Some(results) if results.iter().all(|(_, it)| it.has_ended()) => {
                return report(results, refusals);
            }
            Some(_) => last_complete = Instant::now(),
            None if last_complete.elapsed() > LONGEST_ABSENCE => {
                return Err(Failure::refused(
                    "the verification was lost, as it is when the connector moves or its process ends. Fix: verify again",
                ));
            }
            None => {}
        }
    }
}

fn report(results: Vec<(String, Verification)>, refusals: Vec<String>) -> Result<Report, Failure> {
    let problem = |(name, result): &(String, Verification)| match result.state {
        Verdict::Cancelled => Some(format!("the verification of {name} was cancelled")),
        Verdict::Failed => {
            Some(format!("{name}: {}", result.message.as_deref().unwrap_or("it failed")))
        }
        _ => None,
    };
    match Vec::from_iter(results.iter().filter_map(problem).chain(refusals)) {
        problems if problems.is_empty() => Ok(Report(results)),
        problems => Err(Failure::Refused(problems)),
    }
}
