//! `check --data`: writes each row's record as a copy would, and keeps none of them.

use std::collections::BTreeMap;

use rowcast_decoder::GtidSet;
use rowcast_sink::{Plan, Rehearsal};
use rowcast_source::{Described, Mysql};

use super::kafka::Room;
use super::{Findings, Severity};
use crate::commands::rows;
use crate::config::Config;
use crate::failure::Failure;

pub fn examine(
    config: &Config,
    mysql: &mut Mysql,
    (described, plan): (&Described, &Plan),
    room: Option<Room>,
    findings: &mut Findings,
) -> Result<(), Failure> {
    let (mut rehearsal, mut halts) = (Rehearsal::default(), BTreeMap::new());
    let (max_bytes, mut largest, mut oversized) =
        (room.map_or(usize::MAX, |room| room.max_bytes), 0, 0);
    let end = rows::read(config, mysql, (described, GtidSet::new()), |row| {
        match rehearsal.of(|desk| plan.write_copied(desk, row)).map_err(Failure::from) {
            Ok(records) => {
                let size = records.map(|(_, record)| record.framed_size()).max().unwrap_or(0);
                (largest, oversized) = (largest.max(size), oversized + u64::from(size > max_bytes));
            }
            Err(Failure::Halted(halt)) => {
                halts.entry((halt.code.name(), halt.column.clone())).or_insert((halt, 0u64)).1 += 1
            }
            Err(failure) => return Err(failure),
        }
        Ok(())
    })?;
    let name = plan.table();
    for (mut halt, count) in halts.into_values() {
        halt.cause = format!("{} (rows: {count})", halt.cause);
        findings.attempt(name, Err::<(), _>(Failure::Halted(halt)));
    }
    if end.is_none() {
        findings.add(
            Severity::Warning,
            name,
            "it was redefined while it was read. Fix: run the check again",
        );
    }
    // An update has the row twice.
    let (Some(room), Some(topic), true) = (room, plan.route.topic(), largest * 2 > max_bytes)
    else {
        return Ok(());
    };
    let limit =
        format!("max.message.bytes={}", (largest * 2).next_power_of_two().min(1_000_000_000));
    let fix = match room.exists {
        true => format!(
            "{} --alter --topic {topic} --add-config {limit}",
            config.kafka.tool("kafka-configs")
        ),
        false => format!("topic.creation.default.{limit}"),
    };
    let sizes = format!("its largest record has {largest} bytes, and its topic takes {max_bytes}");
    match oversized {
        0 => findings.add(
            Severity::Warning,
            name,
            format!("an update may halt with record_too_large: {sizes}. Fix: {fix}"),
        ),
        _ => findings.add(
            Severity::Problem,
            name,
            format!("it would halt with record_too_large: {sizes} (rows: {oversized}). Fix: {fix}"),
        ),
    }
    Ok(())
}
