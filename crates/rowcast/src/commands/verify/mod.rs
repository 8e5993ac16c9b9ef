//! `rowcast verify`: compares each topic with its table while both keep changing.
//!
//! For each table it reads the checkpoint, then the topic, and then the table. If rows differ, it
//! reads the binlog from the checkpoint until after the table was read. A row that the binlog does
//! not change in that stretch was the same throughout, and its last change is on the topic. So such
//! a row must be equal in both places, and only such a row counts as a difference.
//! See `twenty_runs_under_writes_raise_no_false_alarm`.

mod changes;
mod counts;
mod old_keys;
mod remote;
mod report;
mod suspects;
mod table_reader;
mod verifier;

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::state::Hold;
use rowcast_records::decode::Readable;
use rowcast_records::format::Side;
use rowcast_settings::Config;
use rowcast_worker::api::{Action, TableRequest};
use rowcast_worker::stop::Stop;
use serde_json::Value as Json;

use self::report::{Report, TableReport};
use self::table_reader::TableReader;
use super::actions::selection::{Selection, select};
use super::output::print;
use crate::access::{Access, needs_file};
use crate::cli::VerifyArgs;
use crate::connections::{Kafka, connect_mysql, load_latest_state};
use crate::context::with_context;
use crate::tables;

/// Returns whether no row differs, and every row that did not change meanwhile could be compared.
pub fn run(access: &Access, args: &VerifyArgs) -> Result<bool, Failure> {
    let request =
        TableRequest { tables: args.tables.clone(), flagged: args.flagged, ..Default::default() };
    let report = match access {
        Access::File(config) => compare(config, &request, args.show_keys, &Stop::default())?,
        Access::Remote(_) if args.show_keys => return Err(needs_file("--show-keys")),
        Access::Remote(remote) => remote::compare(remote, &request)?,
    };
    if report.0.is_empty() && args.flagged {
        tracing::info!("no table is flagged, so there is nothing to verify");
    } else if report.0.is_empty() {
        return Err(Failure::refused(
            "no table is captured, so there is nothing to verify. Fix: check the lists, and the account's grants",
        ));
    }
    match args.json {
        true => print(format_args!("{:#}", report.to_json()))?,
        false => print(&report)?,
    }
    Ok(report.is_equal())
}

pub fn compare(
    config: &Config,
    request: &TableRequest,
    keeps_keys: bool,
    stop: &Stop,
) -> Result<Report, Failure> {
    let rules = &config.engine.rules;
    let (mut mysql, stored) = (connect_mysql(config)?, load_latest_state(config)?);
    let Selection { tables, published } =
        select(rules, (&mut mysql, &stored), Action::Verify, request)?;
    let mut names = BTreeSet::from_iter(tables.into_keys());
    // The topic of a held table lacks changes that the checkpoint has passed.
    let is_held = |name: &TableName| stored.holds.get(name).is_some_and(Hold::stops_changes);
    let held = Vec::from_iter(names.extract_if(.., is_held).map(|name| report::of_held(&name)));
    let keys = tables::followed_keys(&config.engine, &mut mysql, &published)?;
    let kafka = Kafka::connect(config)?;
    with_context(config, async |context| {
        let mut reader = TableReader { context, mysql, kafka, published, keys, keeps_keys, stop };
        let outcomes = verifier::verify(&mut reader, &names).await?;
        let mut readable = Readable::new(&rules.format);
        // A key whose schema was never registered has no schema id to be decoded by.
        let mut decode_key = |key: &[u8]| {
            context.with_registry(|| readable.json(Side::Key, Some(key))).unwrap_or(Json::Null)
        };
        let results = outcomes.into_iter().map(|(name, outcome)| {
            let report = TableReport::new(name, outcome, keeps_keys.then_some(&mut decode_key));
            (name.to_string(), report.into_result())
        });
        Ok(Report(results.chain(held).collect()))
    })
}
