//! What is known of each topic that the connector writes.
//!
//! This file counts what is sent, and chooses when to check which topics. A check while streaming
//! only compares ids and end offsets. If it finds anything unexpected the session ends, and the
//! next session reads the topic and decides.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::time::{Duration, Instant};

use rowcast_records::buffer::RecordBuffer;
use rowcast_records::topic::Destination;

use crate::kafka::{TopicEnds, TopicFacts, is_same_topic};
use crate::state::{RecordCounts, TopicState};

/// The time between two checks is this many times what the last one took, within the bounds below.
const INTERVAL_PER_CHECK_TIME: u32 = 100;
const SHORTEST_INTERVAL: Duration = Duration::from_secs(2);
const LONGEST_INTERVAL: Duration = Duration::from_secs(10);
/// The topics take turns, and this many are in one check.
const TOPICS_PER_CHECK: usize = 200;
/// A topic with more new records than this is in every check, since a start after a kill reads them.
const BUSY_RECORDS: i64 = 10_000;

pub struct TopicStates {
    states: BTreeMap<String, TopicState>,
    unsaved: BTreeSet<String>,
    /// As [`TopicsBaseline`](crate::state::TopicsBaseline) stores it.
    pub first_start_millis: Option<i64>,
    /// The topics that several of the tables that were present at the start go to.
    pub shared: BTreeSet<String>,
    /// The topics that were checked in this session, each with whether it is a table's own.
    watched: BTreeMap<String, bool>,
    /// By the topic's index in the producer.
    sent: Vec<Option<Sent>>,
    /// The indexes that the open transaction has sent to.
    touched: Vec<usize>,
    next_check: Instant,
    /// The last topic that had its turn.
    last_in_turn: String,
}

/// What the open transaction has sent to one topic.
#[derive(Default)]
struct Sent {
    topic: String,
    records: i64,
    partitions: Vec<bool>,
}

/// What the transaction that is about to commit has done to the tables' own topics.
#[derive(Default)]
pub struct TransactionWrites {
    /// The commit markers that each topic will get.
    markers: BTreeMap<String, i64>,
    /// The topics that get their first records. Two connectors that start on one empty topic each
    /// check it between sending and committing, so at least one sees the other and aborts.
    first_written: Vec<String>,
}

impl TopicStates {
    pub fn new(states: BTreeMap<String, TopicState>, now: Instant) -> Self {
        Self {
            states,
            unsaved: BTreeSet::new(),
            first_start_millis: None,
            shared: BTreeSet::new(),
            watched: BTreeMap::new(),
            sent: Vec::new(),
            touched: Vec::new(),
            next_check: now + SHORTEST_INTERVAL,
            last_in_turn: String::new(),
        }
    }

    pub fn get(&self, topic: &str) -> Option<&TopicState> {
        self.states.get(topic)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &TopicState)> {
        self.states.iter().map(|(topic, state)| (topic.as_str(), state))
    }

    /// The names of all the topics, from `first` on and then from the beginning.
    pub fn starting_at(&self, first: &str) -> impl Iterator<Item = &str> {
        let later = self.states.range::<str, _>((Bound::Included(first), Bound::Unbounded));
        let earlier = self.states.range::<str, _>((Bound::Unbounded, Bound::Excluded(first)));
        later.chain(earlier).map(|(topic, _)| topic.as_str())
    }

    pub fn edit(&mut self, topic: &str) -> &mut TopicState {
        self.unsaved.insert(topic.into());
        self.states.entry(topic.into()).or_default()
    }

    /// Whether a topic of this name was deleted, with records that the connector had committed.
    pub fn is_lost(&self, topic: &str, found: Option<&TopicEnds>) -> bool {
        self.get(topic).is_some_and(|state| state.is_written && !describes(state, found))
    }

    /// Whether the stored state is of an earlier topic of this name.
    pub fn is_replaced(&self, topic: &str, found: Option<&TopicEnds>) -> bool {
        self.get(topic).is_some_and(|state| !describes(state, found))
    }

    /// Keeps the id that was found, and forgets a state that is of an earlier topic of this name.
    pub fn identify(&mut self, topic: &str, found: Option<&TopicEnds>) {
        if self.is_replaced(topic, found) {
            self.states.remove(topic);
            self.unsaved.insert(topic.into());
        }
        if let Some(found) = found.filter(|it| self.get(topic).is_none_or(|old| old.id != it.id)) {
            self.edit(topic).id.clone_from(&found.id);
        }
    }

    /// Says whether the counts of a table's own topic explain where it ends.
    pub fn accounts_for(&mut self, topic: &str, ends: &[i64]) -> bool {
        if self.get(topic).is_none_or(|state| state.counts.is_none()) {
            let state = self.edit(topic);
            // Our records were not counted while a transform named the topic.
            state.counts = Some(RecordCounts::at(if state.is_written { ends } else { &[] }));
        }
        let counts = self.states.get_mut(topic).and_then(|state| state.counts.as_mut());
        counts.is_some_and(|counts| counts.advance(ends, 0))
    }

    /// Has the topic checked from now on.
    pub fn watch(&mut self, topic: &str, is_own: bool) {
        *self.watched.entry(topic.into()).or_default() |= is_own;
    }

    /// Returns where the topic's records go, and counts them from here on.
    pub fn open(&mut self, facts: &TopicFacts, destination: Destination) -> Destination {
        let is_own = self.watched.get(&facts.name) == Some(&true);
        let mut state = self.get(&facts.name).cloned().unwrap_or_default();
        if state.id.is_empty() {
            state.id.clone_from(&facts.id);
        }
        state.counts.take_if(|_| !is_own);
        if is_own && !state.is_written {
            state.counts.get_or_insert_default();
        }
        let count = *state.partitions.get_or_insert(facts.partitions);
        if self.get(&facts.name) != Some(&state) {
            *self.edit(&facts.name) = state;
        }
        self.sent.resize_with(self.sent.len().max(destination.index() + 1), || None);
        if let Some(slot) = self.sent.get_mut(destination.index()) {
            if slot.is_none() && count < facts.partitions {
                tracing::info!(
                    "the topic {} has {} partitions, and its keys stay on the {count} that it had",
                    facts.name,
                    facts.partitions
                );
            }
            let sent = slot.get_or_insert_default();
            sent.topic.clone_from(&facts.name);
            sent.partitions.resize(sent.partitions.len().max(facts.partitions as usize), false);
        }
        destination.with_key_partitions(count)
    }

    /// Call it each time before the buffer's complete records are sent.
    pub fn count(&mut self, buffer: &RecordBuffer) {
        for (index, partition) in buffer.complete_places() {
            let Some(Some(sent)) = self.sent.get_mut(index) else { continue };
            if sent.records == 0 {
                self.touched.push(index);
            }
            sent.records += 1;
            if let Some(is_touched) = sent.partitions.get_mut(partition) {
                *is_touched = true;
            }
        }
    }

    /// Adds the open transaction to the states, which must then be saved within it.
    pub fn end_transaction(&mut self) -> TransactionWrites {
        let mut writes = TransactionWrites::default();
        for index in self.touched.drain(..) {
            let Some(Some(sent)) = self.sent.get_mut(index) else { continue };
            let records = std::mem::take(&mut sent.records);
            let markers = sent.partitions.iter_mut().map(|it| i64::from(std::mem::take(it))).sum();
            let Some(state) = self.states.get_mut(&sent.topic) else { continue };
            let is_first = !std::mem::replace(&mut state.is_written, true);
            if let Some(counts) = &mut state.counts {
                counts.records += records;
                counts.markers += markers;
                writes.markers.insert(sent.topic.clone(), markers);
                writes.first_written.extend(is_first.then(|| sent.topic.clone()));
            }
            if is_first || state.counts.is_some() {
                self.unsaved.insert(sent.topic.clone());
            }
        }
        writes
    }

    pub fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    /// Gives `save` each state that has changed, or `None` for one that is gone.
    pub fn save<E>(
        &mut self,
        mut save: impl FnMut(&str, Option<&TopicState>) -> Result<(), E>,
    ) -> Result<(), E> {
        while let Some(topic) = self.unsaved.pop_first() {
            save(&topic, self.states.get(&topic))?;
        }
        Ok(())
    }

    /// The topics to check now. Mostly there are none.
    pub fn due(&mut self, now: Instant, writes: &TransactionWrites) -> Vec<String> {
        let mut due = BTreeSet::from_iter(&writes.first_written);
        if now >= self.next_check {
            self.next_check = now + SHORTEST_INTERVAL;
            let after = (Bound::Excluded(self.last_in_turn.as_str()), Bound::Unbounded);
            let turn = self.watched.range::<str, _>(after).chain(&self.watched);
            for (topic, _) in turn.take(TOPICS_PER_CHECK.min(self.watched.len())) {
                self.last_in_turn.clone_from(topic);
                due.insert(topic);
            }
            let is_busy = |state: &TopicState| {
                state.counts.as_ref().is_some_and(|counts| counts.records > BUSY_RECORDS)
            };
            due.extend(self.watched.keys().filter(|topic| self.get(topic).is_some_and(is_busy)));
        }
        due.into_iter().filter(|topic| self.states.contains_key(*topic)).cloned().collect()
    }

    /// A check has just ended, and took this long.
    pub fn note_check(&mut self, now: Instant, cost: Duration) {
        self.next_check =
            self.next_check.max(now + (cost * INTERVAL_PER_CHECK_TIME).min(LONGEST_INTERVAL));
    }

    /// Fails with what is unexpected about the topic. All that was sent must be acknowledged.
    pub fn compare(
        &mut self,
        topic: &str,
        found: Option<&TopicEnds>,
        writes: &TransactionWrites,
    ) -> Result<(), String> {
        let Some(state) = self.states.get_mut(topic) else { return Ok(()) };
        let Some(found) = found.filter(|_| describes(state, found)) else {
            return Err(replaced(topic));
        };
        let markers = writes.markers.get(topic).copied().unwrap_or(0);
        let is_own = self.watched.get(topic) == Some(&true);
        let counts = state.counts.as_mut().filter(|_| is_own);
        if counts.is_some_and(|counts| !counts.advance(&found.ends, markers)) {
            return Err(format!("the topic {topic} has grown by more than this connector sent"));
        }
        self.identify(topic, Some(found));
        Ok(())
    }
}

fn describes(state: &TopicState, found: Option<&TopicEnds>) -> bool {
    found.is_some_and(|found| is_same_topic(&state.id, &found.id, state.is_written))
}

pub(super) fn replaced(topic: &str) -> String {
    format!("the topic {topic} is no longer the one that it was")
}
