//! Combines all the observations of one row, and says how the row differs.

use rowcast_records::decode::Provenance;

use super::observation::{Fact, Identity, Place};

/// Keyless rows with equal values count as one row here, which can be in each place several times.
#[derive(Default)]
pub struct ComparedRow {
    pub identity: Identity,
    /// The bytes of the row's key, if the comparison was given them.
    pub key: Vec<u8>,
    pub times_in_table: u64,
    /// The last chunk of the table that had the row.
    pub chunk: u64,
    /// Whether any record of the row is on the topic, even if only its delete.
    pub has_record: bool,
    /// How often the topic deletes this keyless row while it does not hold it. A consumer has
    /// nothing to delete then, so such a delete cancels no later insert.
    pub unmatched_deletes: u64,
    values_in_table: Values,
    /// For a keyless row, its inserts on the topic less its deletes.
    keyless_on_topic: u64,
    /// For a keyed row, its last record on each partition. For a keyless row, its last insert.
    last_records: Vec<LastRecord>,
}

/// How a row differs between the table and the topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    /// The topic lacks the row this many times.
    Missing(u64),
    /// The topic has the row this many times too often.
    Extra(u64),
    /// The key has other values on the topic.
    Different,
    /// The table lacks the key, and only an `op=t` record says so. That record has no key, so it
    /// means nothing to compaction or to a consumer that goes by keys.
    Withdrawn,
}

/// A record that holds a row which no later record has deleted or replaced.
#[derive(Clone, Copy, Debug)]
pub struct LiveRecord {
    pub place: Place,
    pub provenance: Provenance,
    /// Whether a delete can repeat this record's row as its old row.
    pub is_repeatable: bool,
    digest: u64,
    is_misplaced: bool,
    is_withdrawn: bool,
}

#[derive(Clone, Copy, Default)]
enum Values {
    #[default]
    NotCompared,
    Digest(u64),
    Unpublishable,
}

struct LastRecord {
    partition: i32,
    /// `None` after a delete.
    live: Option<LiveRecord>,
}

impl ComparedRow {
    /// Begins the next row, and keeps this row's memory.
    pub(super) fn reset(&mut self, identity: Identity) {
        let (mut key, mut last_records) =
            (std::mem::take(&mut self.key), std::mem::take(&mut self.last_records));
        key.clear();
        last_records.clear();
        *self = Self { identity, key, last_records, ..Self::default() };
    }

    /// `is_withdrawn` says whether an `op=t` record follows a place.
    #[inline]
    pub(super) fn add(&mut self, fact: Fact, is_withdrawn: impl Fn(Place) -> bool) {
        let is_keyed = self.identity.is_keyed;
        match fact {
            Fact::InTable { chunk, digest } => {
                self.add_from_table(chunk, digest.map_or(Values::NotCompared, Values::Digest));
            }
            Fact::Unpublishable { chunk } => self.add_from_table(chunk, Values::Unpublishable),
            Fact::Written { place, .. } | Fact::Deleted { place }
                if !is_keyed && is_withdrawn(place) => {}
            Fact::Written { place, provenance: Provenance::Other, .. } => self.cede(place),
            Fact::Written { place, digest, provenance, is_repeatable, is_misplaced } => {
                let is_withdrawn = is_withdrawn(place);
                self.keyless_on_topic += u64::from(!is_keyed);
                let live = LiveRecord {
                    place,
                    provenance,
                    is_repeatable,
                    digest,
                    is_misplaced,
                    is_withdrawn,
                };
                self.set_last(place.partition, Some(live));
            }
            Fact::Deleted { place } if is_keyed => self.set_last(place.partition, None),
            Fact::Deleted { .. } => match self.keyless_on_topic.checked_sub(1) {
                Some(left) => self.keyless_on_topic = left,
                None => self.unmatched_deletes += 1,
            },
            Fact::Truncated { .. } => {}
        }
    }

    /// A table can be read again from its start, so a key may be seen more than once.
    fn add_from_table(&mut self, chunk: u64, values: Values) {
        self.times_in_table = if self.identity.is_keyed { 1 } else { self.times_in_table + 1 };
        (self.chunk, self.values_in_table) = (chunk, values);
    }

    fn set_last(&mut self, partition: i32, live: Option<LiveRecord>) {
        self.has_record = true;
        self.last_records.retain(|record| record.partition != partition);
        self.last_records.push(LastRecord { partition, live });
    }

    /// Another table has written the key since, so a delete of the key would remove that table's row.
    fn cede(&mut self, place: Place) {
        let records = self.last_records.iter_mut().filter(|it| it.partition == place.partition);
        records.flat_map(|it| &mut it.live).for_each(|live| live.provenance = Provenance::Other);
    }

    fn live_records(&self) -> impl Iterator<Item = &LiveRecord> + Clone {
        self.last_records.iter().filter_map(|record| record.live.as_ref())
    }

    /// The record from which a delete of the row can take the key and the old row.
    pub fn live_record(&self) -> Option<LiveRecord> {
        self.live_records().last().copied()
    }

    /// A live key must be on one partition only, because consumers read partitions in no fixed
    /// order, and compaction works within each partition.
    pub fn is_misplaced(&self) -> bool {
        let mut standing = self.live_records().filter(|record| !record.is_withdrawn);
        self.identity.is_keyed
            && standing.any(|record| record.is_misplaced || self.last_records.len() > 1)
    }

    #[inline]
    pub fn difference(&self) -> Option<Difference> {
        if !self.identity.is_keyed {
            return match self.times_in_table.checked_sub(self.keyless_on_topic) {
                Some(0) => None,
                Some(shortfall) => Some(Difference::Missing(shortfall)),
                None => Some(Difference::Extra(self.keyless_on_topic - self.times_in_table)),
            };
        }
        if self.times_in_table == 0 {
            let own = self.live_records().filter(|it| it.provenance != Provenance::Other);
            let is_withdrawn = own.map(|record| record.is_withdrawn).min()?;
            return Some(if is_withdrawn { Difference::Withdrawn } else { Difference::Extra(1) });
        }
        let mut standing = self.live_records().filter(|record| !record.is_withdrawn);
        if standing.clone().next().is_none() {
            return Some(Difference::Missing(1));
        }
        let differs = match self.values_in_table {
            Values::NotCompared => false,
            Values::Digest(digest) => standing.any(|record| record.digest != digest),
            Values::Unpublishable => true,
        };
        differs.then_some(Difference::Different)
    }
}
