//! Works out what `offsets import` would store. Nothing here writes.

use std::collections::{BTreeMap, BTreeSet};

use rowcast_casting::TableName;
use rowcast_sink::{Cluster, CopyState, KeyHint, Reader, Route, Side, Stored, TableState, Verdict};
use rowcast_source::{Described, Mysql};

use super::moves::Move;
use super::{Offset, locate, presence};
use crate::commands::connect_kafka;
use crate::config::Config;
use crate::failure::Failure;
use crate::samples::{self, Ends};
use crate::{planning, servers};

pub fn import(config: &Config, stored: &Stored, offset: &Offset) -> Result<Move, Failure> {
    let (mut mysql, (cluster, reader)) = (servers::connect_mysql(config)?, connect_kafka(config)?);
    let captured = servers::published_tables(config, &mut mysql)?;
    let (mut states, mut account) = (BTreeMap::new(), Vec::new());
    let kafka = (&cluster, &reader);
    for (name, mut state, is_on_topic) in
        inherit(config, (&mut mysql, kafka), &captured, &mut account)?
    {
        // A table that cannot be read may have rows. Its copy says what is wrong.
        let lacks_rows = !is_on_topic && mysql.has_rows(name).unwrap_or(true);
        state.assumed = state.published || lacks_rows;
        if let Some(earlier) = stored.tables.get(name) {
            (state.needs_resync, state.copy) = (earlier.needs_resync.clone(), earlier.copy.clone());
            state.hidden = earlier.hidden.clone();
        }
        if state.copy.is_none() && is_named(name, &offset.incremental_snapshot_collections) {
            account.push(format!(
                "Debezium had not finished its snapshot of {name}, so that is copied again."
            ));
            state.copy = Some(CopyState { requested: true, ..CopyState::default() });
        }
        if state.copy.is_none() && lacks_rows {
            account.extend(owe_first_copy(config, name, &mut state));
        }
        states.insert(name.clone(), state);
    }
    let server = mysql.state()?;
    let (mut position, doubt) = locate(config, (&server, kafka), offset, &states)?;
    position.note_history((&config.mysql, &mut mysql, &server))?;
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
    account.extend(doubt);
    if offset.has_open_transaction()
        && position.splits.is_empty()
        && server.purged.contains_all(&offset.gtids()?)
        && server.purged.contains_all(&position.done)
    {
        account.push("That transaction may have been purged, so every table is resynced, or flagged as needs_resync if \
             snapshot.mode does not copy it.".into());
        states.iter_mut().for_each(|(name, state)| owe_resync(config, name, state));
    }
    let within = position.splits.first().map(|split| format!(", within {}", split.gtid));
    let copies = states.values().any(|state| state.copy.is_some());
    account.push(format!(
        "The stream goes on after [{}]{}{}.",
        position.done,
        within.unwrap_or_default(),
        if copies { "" } else { ", with no snapshot" }
    ));
    Ok(Move {
        to: Some(position),
        flags: Default::default(),
        states: Some(states.into_iter().collect()),
        account,
    })
}

/// Each table with what its topic tells of it, and whether any of its rows were published.
fn inherit<'n>(
    config: &Config,
    (mysql, kafka): (&mut Mysql, (&Cluster, &Reader)),
    captured: &'n BTreeSet<TableName>,
    account: &mut Vec<String>,
) -> Result<Vec<(&'n TableName, TableState, bool)>, Failure> {
    let (mut by_topic, mut tables) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    let shared = || TableState { published: true, ..TableState::default() };
    for name in captured {
        match config.rules.format.route(name).topic() {
            Some(topic) => by_topic.entry(topic.to_owned()).or_default().push(name),
            None => {
                let is_missing = presence::has_unwritten_topics(config, (mysql, kafka.0), name)?;
                if is_missing.is_none() && mysql.has_rows(name).unwrap_or(true) {
                    account.push(format!(
                        "Whether the rows of {name} were published cannot be told, so it counts as copied. \
                         `rowcast snapshot` copies it."
                    ));
                }
                tables.push((name, shared(), is_missing != Some(true)));
            }
        }
    }
    for (topic, names) in &by_topic {
        let &[name] = names.as_slice() else {
            let found = presence::tables_on(config, (mysql, kafka), topic, names)?;
            tables.extend(names.iter().map(|&name| (name, shared(), found.contains(name))));
            continue;
        };
        let ends = samples::ends(kafka, topic, 1)?;
        if ends.partitions.iter().all(|samples| samples.is_empty()) {
            tables.push((name, TableState::default(), false));
            continue;
        }
        let (described, mut state) =
            (servers::describe(mysql, name)?, inherited_state(config, &ends));
        settle_key(config, &described, (topic, &ends), &mut state, account)?;
        state.topic_id = kafka.0.find_topic(topic)?.map(|(id, _)| id);
        // The records of a routed topic may all be another connector's.
        let is_on_topic = matches!(config.rules.format.route(name), Route::Own(_))
            || !presence::tables_on(config, (mysql, kafka), topic, names)?.is_empty();
        tables.push((name, state, is_on_topic));
    }
    Ok(tables)
}

fn copies_unasked(config: &Config, name: &TableName) -> bool {
    config.snapshots.copies_unasked(name) && !config.rules.is_signal_table(name)
}

/// Treats the table as a first start would, and says what that means. Old signals are of no use.
fn owe_first_copy(config: &Config, name: &TableName, state: &mut TableState) -> Option<String> {
    let outcome = if copies_unasked(config, name) {
        (state.published, state.assumed, state.copy) = (false, false, Some(CopyState::default()));
        "so it is copied"
    } else {
        "but the snapshot settings leave it out. `rowcast snapshot` copies it"
    };
    let line = format!("{name} has rows, and none was found in Kafka, {outcome}.");
    (!config.rules.is_signal_table(name)).then_some(line)
}

fn owe_resync(config: &Config, name: &TableName, state: &mut TableState) {
    if state.published || state.assumed {
        state.needs_resync = Some("the transaction that Debezium stopped in may be purged".into());
        if copies_unasked(config, name) {
            state.copy = Some(CopyState { resync: true, ..CopyState::default() });
        }
    }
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
    let ours = planning::present(config, described, Some(state)).and_then(|plan| {
        state.meanings = plan.meanings()?.into_iter().map(|it| (it.column, it.text)).collect();
        let Some(key) = &ends.key else { return Ok(None) };
        if !matches!(plan.compare(Side::Key, key)?, Verdict::Same) {
            return Ok(None);
        }
        state.key_form = Some(plan.key_form()?);
        Ok(plan.schema(Side::Key)?.and_then(|schema| schema.id))
    });
    let ours = if matches!(ours, Err(Failure::Halted(_))) { None } else { ours? };
    let Some(key) = &ends.key else { return Ok(()) };
    if ours.is_none() {
        account.push(format!("The keys on {topic} differ from rowcast's, so it will halt. `rowcast check --take-over` says how."));
    }
    state.key_schema_id = ours.or(state.key_schema_id).or(Some(crc32fast::hash(key)));
    Ok(())
}

fn is_named(name: &TableName, collections: &str) -> bool {
    collections.split(['"', ',']).any(|word| word == name.to_string())
}
