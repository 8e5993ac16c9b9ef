//! What is published to a topic while a resync or a cascade compares that topic with a table.
//!
//! Invariant: a watch opens at the moment at which the topic's ends are noted, and stays open until
//! the resync has published its last record. So every record is either compared or watched. A
//! resync leaves a watched row alone, because the stream's record of that row is the newer one.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use rowcast_casting::{Origin, TableName};
use rowcast_records::buffer::Records;
use rowcast_records::decode::Digests;
use rowcast_records::encode::Plan;
use rowcast_records::error::RecordError;
use rowcast_records::need::Need;

use super::key_set::KeySet;
use crate::comparison::{Fingerprint, Observation, Place, TopicDigester, TopicRecord};
use crate::failure::Failure;
use crate::io::Io;
use crate::mysql::ScanPart;
use crate::position::ChangePlace;

/// If a keyless table has more changes than this before its view is known, the view is opened again.
const MAX_OBSERVATIONS_BEFORE_VIEW: usize = 100_000;

/// The open watches of a session. A watch closes when its resync drops it.
#[derive(Default)]
pub(crate) struct TopicWatches(Vec<Weak<RefCell<TopicWatch>>>);

/// What has written some records.
#[derive(Clone, Copy)]
pub(crate) enum Author<'a> {
    Stream(&'a Origin<'a>),
    Cascade,
    /// A snapshot or a resync.
    Read,
}

pub(crate) struct TopicWatch {
    /// Whether the watch is a cascade's, to which the records of a read of its table are news too.
    minds_reads: bool,
    table: TableName,
    topic: String,
    /// The table's rows that the stream has changed. For a keyless table, only those after its view.
    changed: KeySet,
    /// The keys that other tables have written to the topic.
    written_by_others: KeySet,
    keyless: Option<Keyless>,
    /// Why a record could not be noted. It ends the resync, and not the stream.
    failure: Option<Failure>,
}

/// Equal keyless rows must be counted, so the changes that the view contains join the comparison.
struct Keyless {
    digester: TopicDigester,
    /// The place that the next record is given, which is after all that are compared.
    next_place: Place,
    /// The changes so far, until the view is known.
    before_view: Option<Vec<(ChangePlace, Observation)>>,
    has_overflowed: bool,
}

impl TopicWatches {
    pub fn open(&mut self, watch: TopicWatch) -> Rc<RefCell<TopicWatch>> {
        let watch = Rc::new(RefCell::new(watch));
        self.0.retain(|watch| watch.strong_count() > 0);
        self.0.push(Rc::downgrade(&watch));
        watch
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Notes records that the plan has written. If it returns a need, answer that and call it again.
    pub fn note(
        &mut self,
        plan: &Plan,
        author: Author<'_>,
        records: Records<'_>,
    ) -> Option<Box<Need>> {
        self.0.retain(|watch| watch.strong_count() > 0);
        for watch in self.0.iter().filter_map(Weak::upgrade) {
            let watch = &mut *watch.borrow_mut();
            if plan.route.topic() == Some(&watch.topic) && watch.failure.is_none() {
                match watch.note(plan, author, records.clone()) {
                    Ok(None) => {}
                    Ok(need) => return need,
                    Err(failure) => watch.failure = Some(failure),
                }
            }
        }
        None
    }
}

impl TopicWatch {
    pub fn keyed(io: &Io, table: &TableName, topic: &str) -> Self {
        let (changed, written_by_others) = (KeySet::new(io), KeySet::new(io));
        Self {
            minds_reads: false,
            table: table.clone(),
            topic: topic.into(),
            changed,
            written_by_others,
            keyless: None,
            failure: None,
        }
    }

    pub fn for_cascade(io: &Io, table: &TableName, topic: &str) -> Self {
        Self { minds_reads: true, ..Self::keyed(io, table, topic) }
    }

    /// `end` is where the topic's first partition ends, which is the one that keyless records go to.
    pub fn keyless(io: &Io, table: &TableName, topic: &str, digests: Digests, end: i64) -> Self {
        let keyless = Keyless {
            digester: TopicDigester { digests, is_keyed: false, key_partitions: None },
            next_place: Place { partition: 0, offset: end },
            before_view: Some(Vec::new()),
            has_overflowed: false,
        };
        Self { keyless: Some(keyless), ..Self::keyed(io, table, topic) }
    }

    fn note(
        &mut self,
        plan: &Plan,
        author: Author<'_>,
        records: Records<'_>,
    ) -> Result<Option<Box<Need>>, Failure> {
        let keys = match (*plan.table() == self.table, author, &mut self.keyless) {
            (true, Author::Stream(origin), Some(keyless)) => {
                return keyless.note(origin, records, &mut self.changed);
            }
            // These are the resync's own records.
            (true, Author::Read, _) if !self.minds_reads => return Ok(None),
            (true, _, None) => &mut self.changed,
            (false, _, None) => &mut self.written_by_others,
            (_, _, Some(_)) => return Ok(None),
        };
        let fingerprint = |key| Fingerprint::of_key(key, plan.key_framing());
        records.filter_map(|it| it.key).try_for_each(|key| keys.insert(fingerprint(key)))?;
        Ok(None)
    }

    /// Fails if the watch has missed a record. It is of no more use then.
    #[inline]
    fn check(&mut self) -> Result<(), Failure> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// For a keyless table, returns the changes that the view contains. The stream must have
    /// reached the view's high watermark. `None` means that it is not known which changes those are.
    pub fn changes_in(&mut self, view: &ScanPart) -> Result<Option<Vec<Observation>>, Failure> {
        self.check()?;
        let Some(keyless) = &mut self.keyless else { return Ok(Some(Vec::new())) };
        let mut changes = keyless.before_view.take().unwrap_or_default();
        let first_later = changes.iter().position(|(change, _)| !change.is_surely_in(view));
        let later = changes.split_off(first_later.unwrap_or(changes.len()));
        if keyless.has_overflowed || later.first().is_some_and(|it| !it.0.is_surely_not_in(view)) {
            return Ok(None);
        }
        later.iter().try_for_each(|(_, it)| self.changed.insert(it.identity.fingerprint))?;
        Ok(Some(changes.into_iter().map(|(_, observation)| observation).collect()))
    }

    #[inline]
    pub fn has_changed(&mut self, row: Fingerprint) -> Result<bool, Failure> {
        self.check()?;
        self.changed.contains(row)
    }

    /// Whether any table has written the key, so that a delete could remove a live row.
    pub fn is_written(&mut self, key: Fingerprint) -> Result<bool, Failure> {
        Ok(self.has_changed(key)? || self.written_by_others.contains(key)?)
    }
}

impl Keyless {
    /// A keyless table's change has one record with a value, so a need comes before anything is noted.
    fn note(
        &mut self,
        origin: &Origin<'_>,
        records: Records<'_>,
        changed: &mut KeySet,
    ) -> Result<Option<Box<Need>>, Failure> {
        for record in records {
            let record =
                TopicRecord { place: self.next_place, key: record.key, value: record.value };
            let observations = match self.digester.observe(record) {
                Err(RecordError::Needs(need)) => return Ok(Some(need)),
                observed => observed?,
            };
            self.next_place.offset += 1;
            for observation in observations.into_iter().flatten() {
                match &mut self.before_view {
                    None => changed.insert(observation.identity.fingerprint)?,
                    Some(all) if all.len() >= MAX_OBSERVATIONS_BEFORE_VIEW => {
                        self.has_overflowed = true
                    }
                    Some(all) => all.push((ChangePlace::of(origin), observation)),
                }
            }
        }
        Ok(None)
    }
}
