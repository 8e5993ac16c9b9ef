//! Works out what `offsets import` would store. Nothing here writes.

use std::collections::BTreeMap;

use rowcast_casting::TableName;
use rowcast_sink::{Cluster, CopyState, KeyHint, Side, Stored, TableState, Verdict};
use rowcast_source::Described;

use super::moves::Move;
use super::{Offset, locate};
use crate::commands::connect_kafka;
use crate::commands::samples::{self, Ends};
use crate::config::Config;
use crate::failure::Failure;
use crate::{planning, servers};

pub fn import(config: &Config, stored: &Stored, offset: &Offset) -> Result<Move, Failure> {
    let (mut mysql, (cluster, reader)) = (servers::connect_mysql(config)?, connect_kafka(config)?);
    let captured = servers::captured_tables(config, &mut mysql)?;
    let routes: Vec<_> = captured.iter().map(|name| config.rules.format.route(name)).collect();
    let (mut states, mut account) = (BTreeMap::new(), Vec::new());
    for (name, route) in captured.iter().zip(&routes) {
        let mut state = TableState::default();
        let is_alone = routes.iter().filter(|other| other.topic() == route.topic()).count() == 1;
        match route.topic().filter(|_| is_alone) {
            Some(topic) => {
                let ends = samples::ends((&cluster, &reader), topic, 1)?;
                if ends.partitions.iter().any(|samples| !samples.is_empty()) {
                    let described = servers::describe(&mut mysql, name)?;
                    state = inherited_state(config, &ends);
                    settle_key(config, &described, (topic, &ends), &mut state, &mut account)?;
                    state.topic_id = cluster.find_topic(topic)?.map(|(id, _)| id);
                }
            }
            None => state.published = true,
        }
        state.assumed = true;
        if let Some(earlier) = stored.tables.get(name) {
            (state.needs_resync, state.copy) = (earlier.needs_resync.clone(), earlier.copy.clone());
        }
        if state.copy.is_none() && is_named(name, &offset.incremental_snapshot_collections) {
            account.push(format!(
                "Debezium had not finished its snapshot of {name}, so that is copied again."
            ));
            state.copy = Some(CopyState { requested: true, ..CopyState::default() });
        }
        states.insert(name.clone(), state);
    }
    let (mut position, doubt) =
        locate(config, (&mysql.state()?, (&cluster, &reader)), offset, &states)?;
    position.next_signal = stored.signal_offsets().next_signal;
    if let Some((topic, kafka)) = &config.signals.topic {
        let end = Cluster::connect(kafka)?.spans(topic)?.first().map_or(0, |span| span.end);
        position.next_topic_signal = Some((topic.clone(), end));
    }
    if offset.is_in_blocking_snapshot() {
        account.push("Debezium had not finished a blocking snapshot. Ask for it again.".into());
    }
    account.extend(
        stored
            .checkpoint
            .iter()
            .map(|old| format!("It replaces the checkpoint [{}].", old.gtid_set)),
    );
    let within = position.splits.first().map(|split| format!(", within {}", split.gtid));
    account.push(format!(
        "The stream goes on after [{}]{}, with no snapshot.",
        position.done,
        within.unwrap_or_default()
    ));
    account.extend(doubt);
    Ok(Move {
        to: Some(position),
        flags: Default::default(),
        states: Some(states.into_iter().collect()),
        account,
    })
}

/// What a table's state takes from its topic's keys.
pub fn inherited_state(config: &Config, ends: &Ends) -> TableState {
    let KeyHint { schema_id, defaults } =
        ends.key.as_ref().map(|key| KeyHint::of(key, &config.rules.format.key)).unwrap_or_default();
    TableState {
        published: true,
        key_schema_id: schema_id,
        key_defaults: defaults,
        ..TableState::default()
    }
}

/// Stores the key's schema as ours only if the two are alike, so that any other halts before it is written.
fn settle_key(
    config: &Config,
    described: &Described,
    (topic, ends): (&str, &Ends),
    state: &mut TableState,
    account: &mut Vec<String>,
) -> Result<(), Failure> {
    state.topic = ends.value.is_some().then(|| topic.into());
    let Some(key) = &ends.key else { return Ok(()) };
    let ours = planning::present(config, described, Some(state)).and_then(|plan| {
        let is_same = matches!(plan.compare(Side::Key, key)?, Verdict::Same);
        Ok(plan.schema(Side::Key)?.and_then(|schema| schema.id).filter(|_| is_same))
    });
    let ours = if matches!(ours, Err(Failure::Halted(_))) { None } else { ours? };
    if ours.is_none() {
        account.push(format!("The keys on {topic} differ from rowcast's, so it will halt. `rowcast check --take-over` says how."));
    }
    state.key_schema_id = ours.or(state.key_schema_id).or(Some(crc32fast::hash(key)));
    Ok(())
}

fn is_named(name: &TableName, collections: &str) -> bool {
    collections.split(['"', ',']).any(|word| word == name.to_string())
}
