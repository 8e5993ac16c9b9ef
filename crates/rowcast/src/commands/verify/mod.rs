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
use serde_json::{Value as Json, json};

use self::report::{Report, TableReport};
use self::table_reader::TableReader;
use super::output::print;
use crate::cli::VerifyArgs;
use crate::connections::{BestEffortState, Kafka, connect_mysql};
use crate::context::with_context;
use crate::tables;

/// Returns whether no row differs, and every row that did not change meanwhile could be compared.
pub fn run(config: &Config, args: &VerifyArgs) -> Result<bool, Failure> {
    let rules = &config.engine.rules;
    let (mut mysql, stored) = (connect_mysql(config)?, BestEffortState::new(config));
    let published = tables::published(rules, &mut mysql, stored.get())?;
    let mut names = match &args.table {
        Some(table) => BTreeSet::from([tables::find(rules, &mut mysql, &stored, table)?]),
        None => published.clone(),
    };
    if names.is_empty() {
        return Err(Failure::refused(
            "no table is captured, so there is nothing to verify. Fix: check the lists, and the account's grants",
        ));
    }
    // The topic of a held table lacks changes that the checkpoint has passed.
    let is_held = |name: &TableName| stored.get().holds.get(name).is_some_and(Hold::stops_changes);
    let held = Vec::from_iter(names.extract_if(.., is_held).map(|name| name.to_string()));
    let keys = tables::followed_keys(&config.engine, &mut mysql, &published)?;
    let kafka = Kafka::connect(config)?;
    let report = with_context(config, async |context| {
        let mut reader =
            TableReader { context, mysql, kafka, published, keys, keeps_keys: args.show_keys };
        let outcomes = verifier::verify(&mut reader, &names).await?;
        let mut readable = Readable::new(&rules.format);
        // A key whose schema was never registered has no schema id to be decoded by.
        let mut decode_key = |key: &[u8]| {
            context.with_registry(|| readable.json(Side::Key, Some(key))).unwrap_or(Json::Null)
        };
        let reports = outcomes.into_iter().map(|(name, outcome)| {
            TableReport::new(name, outcome, args.show_keys.then_some(&mut decode_key))
        });
        Ok(Report::new(reports.collect(), held))
    })?;
    match args.json {
        true => print(format_args!("{:#}", json!(report)))?,
        false => print(&report)?,
    }
    Ok(report.equal)
}
