//! `check --data`: encodes each row's record as a snapshot would, and publishes none of them.

use std::collections::BTreeMap;

use rowcast_engine::failure::Failure;
use rowcast_engine::fixes;
use rowcast_engine::halt::{Code, Halt};
use rowcast_engine::mysql::{TableDescription, TransactionSet};
use rowcast_records::decode::DryRun;
use rowcast_records::encode::Plan;
use rowcast_source::Mysql;

use super::findings::Findings;
use super::topics::SizeLimit;
use crate::commands::rows;
use crate::context::Context;

/// The sizes of a table's records.
#[derive(Default)]
struct Sizes {
    largest: usize,
    /// How many rows have a record that is over the topic's limit.
    oversized_rows: u64,
}

pub fn check(
    context: &Context<'_>,
    mysql: &mut Mysql,
    description: &TableDescription,
    plan: &Plan,
    limit: Option<SizeLimit>,
    findings: &mut Findings,
) -> Result<(), Failure> {
    let max_bytes = limit.map_or(usize::MAX, |limit| limit.max_bytes);
    let (mut dry_run, mut sizes) = (DryRun::default(), Sizes::default());
    // For each halt code and column, the first halt and the number of rows that would halt.
    let mut halts = BTreeMap::new();
    let end =
        rows::read_all(context.config, mysql, description, TransactionSet::default(), |row| {
            let encode = || dry_run.run(|encoding| plan.write_snapshot_row(encoding, row));
            match context.with_registry(encode).map_err(Failure::from) {
                Ok(()) => {
                    let records = dry_run.records()?;
                    let overhead = context.rules.format.framing_overhead();
                    let size =
                        records.map(|(_, record)| record.framed_size(overhead)).fold(0, usize::max);
                    sizes.largest = sizes.largest.max(size);
                    sizes.oversized_rows += u64::from(size > max_bytes);
                }
                Err(Failure::Halted(halt)) => {
                    let kind = (halt.code.name(), halt.column.clone());
                    let (_, rows) = halts.entry(kind).or_insert((halt, 0u64));
                    *rows += 1;
                }
                Err(failure) => return Err(failure),
            }
            Ok(())
        })?;
    let name = plan.table();
    for (mut halt, rows) in halts.into_values() {
        halt.cause = format!("{} (rows: {rows})", halt.cause);
        findings.failure(name, Failure::Halted(halt));
    }
    if end.is_none() {
        findings.warning(name, "it was redefined while it was read. Fix: run the check again");
    }
    if let Some(limit) = limit {
        check_sizes(context, plan, &sizes, limit, findings);
    }
    Ok(())
}

fn check_sizes(
    context: &Context<'_>,
    plan: &Plan,
    sizes: &Sizes,
    limit: SizeLimit,
    findings: &mut Findings,
) {
    // An update's record holds the row twice.
    let largest_update = sizes.largest * 2;
    let Some(topic) = plan.route.topic().filter(|_| largest_update > limit.max_bytes) else {
        return;
    };
    let proposed = fixes::limit_for(sizes.largest);
    let fix = match limit.topic_exists {
        true => context.settings.fixes.alter_topic(topic, &format!("max.message.bytes={proposed}")),
        false => format!("topic.creation.default.max.message.bytes={proposed}"),
    };
    let cause = format!(
        "record_too_large: its largest record has {} bytes, and its topic takes {}",
        sizes.largest, limit.max_bytes
    );
    let name = plan.table();
    let largest =
        format!("its largest record has {} bytes, and an update holds two", sizes.largest);
    let halt = Halt::new(Code::RecordTooLarge, largest);
    findings.halts.push(Halt { table: Some(name.clone()), fix: vec![fix.clone()], ..halt });
    match sizes.oversized_rows {
        0 => findings.warning(name, format!("an update may halt with {cause}. Fix: {fix}")),
        rows => {
            findings.problem(name, format!("it would halt with {cause} (rows: {rows}). Fix: {fix}"))
        }
    }
}
