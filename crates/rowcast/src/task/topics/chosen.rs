//! Guards the topics that rows choose, as an outbox's do. Other connectors may write them too.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_sink::{SinkError, TopicEnds, UnfitKind};

use super::history::{self, Place};
use super::reads;
use crate::failure::Failure;
use crate::halt::Code;
use crate::ledger::Ledger;
use crate::task::outlet::Outlet;

const LOST: &str = "was deleted, and the records on it are lost";

/// Checks each topic that the rows of these tables have chosen before.
pub fn check_known(
    tables: &BTreeSet<&TableName>,
    ledger: &Ledger,
    outlet: &mut Outlet<'_>,
) -> Result<(), Failure> {
    // Only the user can say whether events may be published again, so any new request will do.
    let is_requested = |table: &TableName| {
        let copy = ledger.copy_of(table);
        copy.is_some_and(|copy| copy.requested && copy.rows == 0 || copy.next_filter.is_some())
    };
    if tables.iter().any(|table| is_requested(table)) {
        outlet.topics.first_start_millis = None;
    }
    let mut chosen = Vec::new();
    for (topic, state) in outlet.topics.iter() {
        let names = state.tables.iter().map(|(database, table)| TableName::new(database, table));
        chosen.extend(names.filter(|it| tables.contains(it)).map(|it| (it, topic.to_owned())));
    }
    let found = reads::find(
        outlet.cluster,
        chosen.iter().map(|(_, topic)| topic.as_str()),
        &outlet.topics,
    )?;
    let places = chosen.iter().map(|(table, topic)| Place { table, topic, is_own: false });
    let is_lost = |it: &Place<'_>| {
        outlet.topics.is_lost(it.topic, found.get(it.topic)) && !is_requested(it.table)
    };
    history::halt(Code::TopicMissing, &Vec::from_iter(places.filter(is_lost)), LOST)?;
    for (_, topic) in &chosen {
        outlet.topics.identify(topic, found.get(topic));
        outlet.topics.watch(topic, false);
    }
    Ok(())
}

/// Checks a topic that a row of `table` has chosen, before this session first writes it.
pub fn admit(
    table: &TableName,
    (topic, found): (&str, Option<&TopicEnds>),
    outlet: &Outlet<'_>,
) -> Result<(), SinkError> {
    if outlet.topics.is_lost(topic, found) {
        return Err(UnfitKind::TopicMissing.at(table, None, format!("its topic {topic} {LOST}")));
    }
    let is_known = outlet.topics.get(topic).is_some_and(|state| !state.tables.is_empty());
    let Some((found, first_start)) = found.zip(outlet.topics.first_start_millis) else {
        return Ok(());
    };
    if is_known {
        return Ok(());
    }
    let seen = reads::with_records(outlet.config, [(topic, found)])?;
    if seen.get(topic).and_then(|seen| seen.oldest_millis).is_none_or(|it| it >= first_start) {
        return Ok(());
    }
    Err(SinkError::Refused(format!(
        "the topic {topic} holds records from when this connector had no checkpoint, so events of {table} could be \
         repeated or lost. Fix: if Debezium wrote them, run `rowcast offsets import`. If this connector's predecessor \
         did, use its `name`. To add to the topic as it is, run `rowcast snapshot` for {table} with `--where FALSE`"
    )))
}

/// Stores that rows of `table` go to the topic.
pub fn note(table: &TableName, topic: &str, outlet: &mut Outlet<'_>) -> Result<(), SinkError> {
    let name = (table.database.clone(), table.table.clone());
    let tables = outlet.topics.get(topic).map(|state| &state.tables);
    if tables.is_some_and(|tables| tables.contains(&name)) {
        return Ok(());
    }
    if tables.is_none_or(BTreeSet::is_empty) {
        match outlet.config.store.note_chosen_topic(outlet.cluster, topic) {
            // The first release needed no ACL to write signals, and `admit` still guards the topic.
            Err(SinkError::Refused(problem)) => tracing::warn!("{problem}"),
            noted => noted?,
        }
    }
    outlet.topics.edit(topic).tables.insert(name);
    outlet.topics.watch(topic, false);
    Ok(())
}
