//! What a start does with topics that already hold records.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_sink::{Cluster, Route};

use crate::config::Config;
use crate::failure::Failure;
use crate::ledger::Ledger;

pub const UNKNOWN_RECORDS_FIX: &str = "Fix: if Debezium wrote them, run `rowcast offsets import`. Otherwise use the \
    `name` of the connector that did, or another topic.prefix, or run `rowcast offsets reset`, which resyncs each \
    table's own topic and adds to a routed one";

/// A topic that holds records of unknown origin may have rows that were deleted since, so it is
/// mended. A first start refuses it: it may be another connector's, or its checkpoint was lost.
pub fn adopt_topics(
    config: &Config,
    cluster: &Cluster,
    present: &BTreeSet<TableName>,
    is_first_start: bool,
    ledger: &mut Ledger,
) -> Result<(), Failure> {
    let is_unknown = |name: &&TableName| !ledger.get(name).is_some_and(|state| state.published);
    let unknown: Vec<_> = present.iter().filter(is_unknown).collect();
    if unknown.is_empty() {
        return Ok(());
    }
    let existing = BTreeSet::from_iter(cluster.topic_names()?);
    let mut problems = Vec::new();
    for name in unknown {
        // On a routed topic they may well be another table's.
        let topic = match config.rules.format.route(name) {
            Route::Own(topic) => topic,
            Route::Routed(topic) | Route::Merged(topic) if is_first_start => topic,
            _ => continue,
        };
        if !existing.contains(&topic) || !cluster.holds_records(&topic, &config.kafka)? {
            continue;
        }
        match is_first_start {
            true => problems.push(format!(
                "the topic {topic} holds records, but this connector has no checkpoint"
            )),
            false if crate::planning::sharer(config, name, present).is_some() => {}
            false => ledger.adopt(name),
        }
    }
    if problems.is_empty() {
        return Ok(());
    }
    problems.dedup();
    problems.push(UNKNOWN_RECORDS_FIX.into());
    Err(Failure::Refused(problems))
}
