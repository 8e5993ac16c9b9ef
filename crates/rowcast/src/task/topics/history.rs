//! Checks that the topics which the settings give to tables have lost no records, and that a
//! table's own topic has gained none from another writer.

use rowcast_casting::TableName;
use rowcast_sink::{CopyState, RecordCounts, Route, is_same_topic};

use super::reads::{self, Found};
use crate::failure::Failure;
use crate::halt::{Code, Halt};
use crate::ledger::Ledger;
use crate::planning;
use crate::task::outlet::Outlet;

/// How many tables a halt names.
const NAMED: usize = 50;

/// A table, its topic, and whether that is its own.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub table: &'a TableName,
    pub topic: &'a str,
    pub is_own: bool,
}

impl<'a> Place<'a> {
    pub fn of(table: &'a TableName, route: &'a Route) -> Option<Self> {
        Some(Self { table, topic: route.topic()?, is_own: matches!(route, Route::Own(_)) })
    }
}

/// With `heeds_requests`, a copy that was asked for and has not begun accepts another writer's records.
pub fn check(
    (places, found): (&[Place<'_>], &Found),
    heeds_requests: bool,
    ledger: &mut Ledger,
    outlet: &mut Outlet<'_>,
) -> Result<(), Failure> {
    let is_replaced = |it: &&Place<'_>| {
        outlet.is_open(it.topic) && outlet.topics.is_replaced(it.topic, found.get(it.topic))
    };
    if let Some(place) = places.iter().find(is_replaced) {
        return Err(Failure::Passing(super::replaced(place.topic)));
    }
    check_losses((places, found), ledger, outlet)?;
    // The ends of a topic that this session writes are moving, so its periodic looks judge them.
    let mut places: Vec<_> =
        places.iter().filter(|it| !outlet.is_open(it.topic)).copied().collect();
    for Place { topic, is_own, .. } in &places {
        outlet.topics.identify(topic, found.get(*topic));
        outlet.topics.watch(topic, *is_own);
    }
    places.retain(|place| place.is_own);
    check_writers((&places, found), heeds_requests, ledger, outlet)?;
    adopt((&places, found), ledger, outlet)?;
    Ok(reads::learn_key_partitions(outlet.config, found, &mut outlet.topics)?)
}

fn check_losses(
    (places, found): (&[Place<'_>], &Found),
    ledger: &mut Ledger,
    outlet: &Outlet<'_>,
) -> Result<(), Failure> {
    let format = &outlet.config.rules.format;
    let keeps_every_row =
        format.transforms.is_empty() && !"cud".chars().any(|operation| format.skips(operation));
    let mut lost = Vec::new();
    for &place @ Place { table, topic, is_own } in places {
        let Some(state) = ledger.get(table).filter(|state| state.published) else { continue };
        let found = found.get(topic);
        let was_written = outlet.topics.get(topic).map_or(keeps_every_row, |it| it.is_written);
        // A table keeps the id too, since each table on a shared topic needs a copy of its own.
        let is_other = |id: &String| found.is_none_or(|it| !is_same_topic(id, &it.id, was_written));
        if !state.topic_id.as_ref().is_some_and(is_other) && !outlet.topics.is_lost(topic, found) {
            continue;
        }
        let refills =
            |copy: &&CopyState| copy.resync || copy.filter.is_none() && (copy.requested || !is_own);
        match state.copy.as_ref().filter(refills).map(|copy| copy.requested) {
            // Whatever the copy had published has gone with the topic.
            Some(requested) => ledger.resync(table, requested),
            None => lost.push(place),
        }
    }
    halt(Code::TopicMissing, &lost, "was deleted, and the records on it are lost")
}

/// `places` are tables' own topics.
fn check_writers(
    (places, found): (&[Place<'_>], &Found),
    heeds_requests: bool,
    ledger: &mut Ledger,
    outlet: &mut Outlet<'_>,
) -> Result<(), Failure> {
    let topics = &mut outlet.topics;
    let mut unexplained = Vec::new();
    for &place in places {
        let Some(ends) = found.get(place.topic).map(|found| &found.ends[..]) else { continue };
        if !topics.accounts_for(place.topic, ends) {
            let counts = topics.get(place.topic).and_then(|state| state.counts.clone());
            unexplained.push((place, counts.unwrap_or_default(), ends));
        }
    }
    let searched = unexplained.iter().map(|(place, counts, ends)| (place.topic, counts, *ends));
    let seen = reads::search(outlet.config, &Vec::from_iter(searched))?;
    let mut foreign = Vec::new();
    for (place, mut counts, ends) in unexplained {
        if !counts.advance_over(ends, seen.get(place.topic).map_or(0, |seen| seen.records)) {
            let request = ledger.copy_of(place.table).filter(|copy| {
                copy.requested && copy.filter.is_none() && copy.rows == 0 && copy.marks.is_none()
            });
            match request.filter(|_| heeds_requests).map(|copy| copy.resync) {
                None => {
                    foreign.push(place);
                    continue;
                }
                Some(false) => ledger.resync(place.table, true),
                Some(true) => {}
            }
            counts = RecordCounts::at(ends);
        }
        topics.edit(place.topic).counts = Some(counts);
    }
    halt(Code::ForeignWriter, &foreign, "has records that this connector did not write")
}

/// A table's own topic that held records before the table was published may have rows that were
/// deleted since, so it is mended.
fn adopt(
    (places, found): (&[Place<'_>], &Found),
    ledger: &mut Ledger,
    outlet: &Outlet<'_>,
) -> Result<(), Failure> {
    let is_new = |place: &&Place<'_>| !ledger.get(place.table).is_some_and(|it| it.published);
    let new: Vec<_> = places.iter().filter(is_new).collect();
    let topics = new.iter().filter_map(|place| Some((place.topic, found.get(place.topic)?)));
    let with_records = reads::with_records(outlet.config, topics)?;
    if with_records.is_empty() {
        return Ok(());
    }
    let captured = ledger.captured();
    for &Place { table, topic, .. } in new {
        if with_records.contains_key(topic)
            && planning::sharer(outlet.config, table, &captured).is_none()
        {
            // A resync that was asked for mends it already, and must stay as it was asked for.
            match ledger.copy_of(table).is_some_and(|copy| copy.resync && copy.requested) {
                true => ledger.edit(table).published = true,
                false => ledger.adopt(table),
            }
        }
    }
    Ok(())
}

/// Names every table at once, so that one round of fixes is enough.
pub fn halt(code: Code, places: &[Place<'_>], what: &str) -> Result<(), Failure> {
    let Some((first, others)) = places.split_first() else { return Ok(()) };
    let mut cause = format!("its topic {} {what}", first.topic);
    let name = |place: &Place<'_>| format!("{} of {}", place.topic, place.table);
    let named: Vec<_> = others.iter().take(NAMED).map(name).collect();
    if !named.is_empty() {
        cause += &format!(". The same holds for {}", named.join(", "));
    }
    if others.len() > NAMED {
        cause += &format!(", and for {} more", others.len() - NAMED);
    }
    Err(Halt { table: Some(first.table.clone()), ..Halt::new(code, cause) }.into())
}
