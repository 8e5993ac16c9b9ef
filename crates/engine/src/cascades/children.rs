//! What a session knows of each child: whether it has an index, needs one, or cannot have one.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rowcast_casting::TableName;

use super::build::{self, Built};
use super::error::JobError;
use super::index::TableIndex;
use crate::backoff::Backoff;
use crate::failure::Failure;
use crate::foreign_keys::ForeignKeys;
use crate::request::IndexError;
use crate::state::{Evidence, TableState};
use crate::status::CascadeSummary;
use crate::status::lists::{add_name, count_and_list};
use crate::writer::Writer;

/// How many topics' settings are read in one go, while the stream waits.
const EXAMINED_AT_ONCE: usize = 20;
/// After this many failures in a row, a table's cascades are left to a resync for a while.
const MAX_FAILURES: u32 = 5;
const RETRY_WAIT: Duration = Duration::from_millis(500);
const WAIT_AFTER_FAILURES: Duration = Duration::from_secs(10);
/// An obstacle can go away with no statement that says so, as when a topic is granted.
const OBSTACLE_WAIT: Duration = Duration::from_secs(600);

pub(super) struct Children {
    children: BTreeMap<TableName, Child>,
    /// Why the store has failed, and when it is tried again.
    store_failure: Option<(String, Instant)>,
    store_backoff: Backoff,
    store_bytes: u64,
}

/// A captured table that has a foreign key.
#[derive(Default)]
pub(super) struct Child {
    /// `None` until the index is ready for the table's present definition.
    pub index: Option<Rc<TableIndex>>,
    /// Whether the table is to have an index even while no cascade is owed.
    pub is_wanted: bool,
    /// Whether its topic has been asked if it needs one early.
    is_examined: bool,
    /// Whether a build that is under way was begun for an earlier definition or an earlier store.
    is_outdated: bool,
    /// The scan that the index stands for.
    scan: Option<u64>,
    obstacle: Option<String>,
    failures: u32,
    not_before: Option<Instant>,
    pub age: IndexAge,
}

/// Which cascades came too early for an index. The numbers are the stream's serials.
#[derive(Clone, Copy, Default)]
pub(super) struct IndexAge {
    /// Before this, the index did not see which rows were replaced.
    pub complete_from: u64,
    /// The last transaction that had inserted or updated one of the table's rows by then.
    pub written_in: u64,
    /// Before this, the table had not been scanned.
    pub scanned_from: u64,
}

/// Whether the table has rows that a derived change could be about.
pub(super) fn has_rows(state: &TableState) -> bool {
    state.published || state.has_unread_rows
}

impl Child {
    pub fn is_due(&self, now: Instant) -> bool {
        self.not_before.is_none_or(|time| time <= now)
    }

    pub fn begin_build(&mut self) {
        self.is_outdated = false;
    }

    fn outdate(&mut self) {
        (self.index, self.is_outdated) = (None, true);
    }
}

impl Default for Children {
    fn default() -> Self {
        let store_backoff = Backoff::new(Duration::from_secs(10), Duration::from_secs(3600));
        Self { children: BTreeMap::new(), store_failure: None, store_backoff, store_bytes: 0 }
    }
}

impl Children {
    pub fn is_empty(&self) -> bool {
        self.children.is_empty()
    }

    pub fn index_of(&self, name: &TableName) -> Option<&Rc<TableIndex>> {
        self.children.get(name)?.index.as_ref()
    }

    /// The child, without its index if the table's rows have since changed behind the topic's back.
    pub fn get(&mut self, name: &TableName, state: Option<&TableState>) -> &mut Child {
        let child = self.children.entry(name.clone()).or_default();
        let scan = child.scan;
        child.index.take_if(|_| {
            state.is_some_and(|it| {
                let needs_scan = it.repair.keeps_rows || it.repair.declines_rows;
                scan.map_or(needs_scan, |_| scan != it.repair.index_scan)
            })
        });
        child
    }

    pub fn wanted(&self) -> impl Iterator<Item = &TableName> {
        self.children.iter().filter(|(_, child)| child.is_wanted).map(|(name, _)| name)
    }

    pub fn remove(&mut self, name: &TableName) {
        self.children.remove(name);
    }

    pub fn note_alteration(&mut self, name: &TableName) {
        if let Some(child) = self.children.get_mut(name) {
            child.outdate();
            (child.obstacle, child.not_before, child.is_examined) = (None, None, false);
        }
    }

    /// Finds the tables that need an index before their first cascade.
    pub async fn examine(
        &mut self,
        keys: &ForeignKeys,
        writer: &Writer<'_>,
    ) -> Result<(), Failure> {
        for name in Vec::from_iter(self.unexamined(keys, writer).take(EXAMINED_AT_ONCE)) {
            let child = self.get(name, None);
            child.is_wanted = child.is_wanted || build::needs_early_index(name, writer).await?;
            child.is_examined = true;
        }
        Ok(())
    }

    fn unexamined<'k>(
        &self,
        keys: &'k ForeignKeys,
        writer: &Writer<'_>,
    ) -> impl Iterator<Item = &'k TableName> {
        keys.children().filter(|name| {
            self.children.get(name).is_none_or(|child| !child.is_examined)
                && writer
                    .tables
                    .get(name)
                    .is_some_and(|it| has_rows(it) && !it.phase.is_uncaptured())
        })
    }

    /// Whether an index that can be built is still to come.
    pub fn await_builds(&self, keys: &ForeignKeys, writer: &Writer<'_>) -> bool {
        self.unexamined(keys, writer).next().is_some()
            || self.wanted().any(|name| self.awaits_build(name, writer))
    }

    fn awaits_build(&self, name: &TableName, writer: &Writer<'_>) -> bool {
        self.index_of(name).is_none()
            && writer.tables.get(name).is_some_and(has_rows)
            && self.obstacle(name, writer).is_none()
    }

    /// Why no index can serve the table just now, if none can.
    pub fn obstacle(&self, name: &TableName, writer: &Writer<'_>) -> Option<&str> {
        let state = writer.tables.get(name).filter(|_| writer.tables.captures(name));
        let Some(state) = state.filter(|it| !it.phase.is_dropped()) else {
            return Some("it is not captured");
        };
        if writer.tables.is_held(name) {
            return Some("it is held");
        }
        // The old row of a derived change comes from the topic, and must not be known to be wrong.
        if state.phase.flag().is_some_and(|flag| flag.evidence >= Evidence::RowsChanged)
            || state.repair.shows_hidden_values && !state.repair.keeps_rows
        {
            return Some("its records await a resync");
        }
        let now = writer.io.now();
        let store = self.store_failure.as_ref().filter(|(_, until)| now < *until);
        let child = self.children.get(name).filter(|child| !child.is_due(now));
        store.map(|(cause, _)| cause.as_str()).or_else(|| child?.obstacle.as_deref())
    }

    pub fn note_built(
        &mut self,
        Built { index, scan, scanned_until }: Built,
        writer: &mut Writer<'_>,
    ) {
        let serial = writer.committer.position().serial();
        let written_in = writer.runtime(index.name()).borrow().written_in;
        let child = self.children.entry(index.name().clone()).or_default();
        let scanned_from = scanned_until.map_or(child.age.scanned_from, |_| serial);
        child.age = IndexAge { complete_from: serial, written_in, scanned_from };
        if !child.is_outdated {
            (self.store_bytes, self.store_failure) = (index.store_bytes.get(), None);
            (child.index, child.scan, child.obstacle) = (Some(index), scan, None);
        }
    }

    pub fn note_search(&mut self, index: &TableIndex) {
        self.store_bytes = index.store_bytes.get();
        self.get(index.name(), None).failures = 0;
    }

    pub fn note_failure(
        &mut self,
        name: &TableName,
        error: JobError,
        now: Instant,
    ) -> Result<(), Failure> {
        let child = self.children.entry(name.clone()).or_default();
        child.failures += 1;
        let (cause, wait) = match error {
            JobError::Fatal(failure) => return Err(failure),
            JobError::Store(error) => {
                self.note_store_failure(&error, now);
                return Ok(());
            }
            // The statement that explains the failure has come already.
            _ if child.is_outdated => return Ok(()),
            JobError::Obstacle(cause) => (cause, OBSTACLE_WAIT),
            JobError::Transient(cause) => (cause, WAIT_AFTER_FAILURES),
            JobError::Outdated => {
                child.index = None;
                ("its definition keeps changing".into(), WAIT_AFTER_FAILURES)
            }
        };
        if wait == WAIT_AFTER_FAILURES && child.failures < MAX_FAILURES {
            tracing::debug!("the cascades of {name} are put off: {cause}");
            (child.obstacle, child.not_before) = (None, Some(now + RETRY_WAIT * child.failures));
            return Ok(());
        }
        if child.obstacle.as_ref() != Some(&cause) {
            tracing::info!("a cascade to {name} flags it, because no index can serve: {cause}");
        }
        (child.index, child.obstacle, child.not_before, child.failures) =
            (None, Some(cause), Some(now + wait), 0);
        Ok(())
    }

    fn note_store_failure(&mut self, error: &IndexError, now: Instant) {
        if self.store_failure.as_ref().is_none_or(|(_, until)| *until <= now) {
            let (cause, wait) = (
                format!("the indexes of cascades have failed: {error}"),
                self.store_backoff.next_wait(),
            );
            tracing::warn!(
                "{cause}. Until they are tried again in {wait:?}, a cascade flags its table"
            );
            self.store_failure = Some((cause, now + wait));
        }
        self.children.values_mut().for_each(Child::outdate);
        self.store_bytes = 0;
    }

    pub fn summarise(&self, summary: &mut CascadeSummary, writer: &Writer<'_>) {
        summary.index_bytes = self.store_bytes;
        for (name, child) in self.children.iter().filter(|(_, child)| child.is_wanted) {
            summary.indexed_tables += usize::from(child.index.is_some());
            let store = self.store_failure.as_ref().map(|(cause, _)| cause);
            let unserved = child.index.as_ref().and_then(|index| index.shape.unserved.first());
            if let Some(cause) =
                store.or(child.obstacle.as_ref()).or(unserved.map(|(_, cause)| cause))
            {
                if count_and_list(&mut summary.unindexed_tables) {
                    summary.unindexed_causes.insert(name.to_string(), cause.clone());
                }
            } else if self.awaits_build(name, writer) {
                add_name(&mut summary.indexing_tables, &mut summary.indexing_names, name);
            }
        }
    }
}
