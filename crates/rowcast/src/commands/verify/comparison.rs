//! Compares one table with its topic, row by row.
//!
//! The table, the topic and the binlog each yield observations of rows. The observations are sorted
//! on disk, which brings those of one row together, so the table need not fit in memory.

use std::io;

use rowcast_records::topic::partition_of;
use serde::Serialize;

use crate::sorter::Sorter;

/// The most differing keys that are kept for the report.
const MAX_KEYS: usize = 1000;

/// One fact about a row.
#[derive(Clone, Copy)]
pub enum Observation {
    /// The table has the row.
    InTable,
    /// A record on this partition inserted or updated the row.
    Written(i32),
    /// A record on this partition deleted the row.
    Deleted(i32),
    /// The binlog changes the row after the checkpoint.
    ChangedMeanwhile,
}

/// Collects the observations of one table's rows.
pub struct Comparison {
    /// An entry is the key's length, the row's identity, a sequence number, the observation, and
    /// the digest of the row's values. The identity is the key, or for a keyless row the digest.
    sorter: Sorter,
    /// Counts the observations, so that sorting keeps the records of one key in order.
    sequence: u64,
}

/// How a row differs between the table and the topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DifferenceKind {
    Missing,
    Extra,
    Different,
    Misplaced,
}

/// The key of a row that differs, as its bytes on the topic.
pub struct DifferingKey {
    pub kind: DifferenceKind,
    pub key: Vec<u8>,
}

/// Numbers of rows, by the outcome of their comparison. The fields are those of `verify --json`.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    /// Rows in the table.
    pub rows: u64,
    /// Rows that are in the table and not on the topic.
    pub missing: u64,
    /// Rows that are on the topic and not in the table.
    pub extra: u64,
    /// Rows that are in both, with different values.
    pub different: u64,
    /// Rows that changed after the checkpoint, or that differ while a snapshot is unfinished.
    pub pending: u64,
    /// Rows with no record on a topic whose start was deleted.
    pub unknown: u64,
    /// Live keys that are on two partitions, or not on the partition that their next change gets.
    #[serde(skip_serializing_if = "is_zero")]
    pub misplaced: u64,
    /// Rows whose record is followed by a delete under an older key that decodes to the same value.
    #[serde(skip_serializing_if = "is_zero")]
    pub deleted_by_old_key: u64,
    /// The pending rows that differ while a snapshot is unfinished.
    #[serde(skip)]
    pub awaiting_snapshot: u64,
    /// The rows of the table that did not change after the checkpoint, and so were compared.
    #[serde(skip)]
    pub compared: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// The reasons why a topic may differ from its table through no fault of the connector.
#[derive(Clone, Copy, Default)]
pub struct Caveats {
    /// The topic's oldest records have been deleted.
    pub start_deleted: bool,
    /// A snapshot of the table is unfinished.
    pub is_in_snapshot: bool,
}

/// All the observations of one row, combined. Keyless rows with equal values count as one row here.
#[derive(Default)]
struct Row {
    times_in_table: u64,
    digest_in_table: u64,
    /// For a keyless row, its inserts on the topic less its deletes.
    times_on_topic: i64,
    /// For a keyed row, its last record on each partition that has a record of it.
    last_records: Vec<LastRecord>,
    has_changed_meanwhile: bool,
}

struct LastRecord {
    partition: i32,
    /// `None` for a delete.
    digest: Option<u64>,
}

impl Observation {
    fn to_bytes(self) -> [u8; 5] {
        let (kind, partition) = match self {
            Self::InTable => (0, 0),
            Self::Written(partition) => (1, partition),
            Self::Deleted(partition) => (2, partition),
            Self::ChangedMeanwhile => (3, 0),
        };
        let [a, b, c, d] = partition.to_be_bytes();
        [kind, a, b, c, d]
    }

    fn from_bytes([kind, partition @ ..]: [u8; 5]) -> Option<Self> {
        match kind {
            0 => Some(Self::InTable),
            1 => Some(Self::Written(i32::from_be_bytes(partition))),
            2 => Some(Self::Deleted(i32::from_be_bytes(partition))),
            3 => Some(Self::ChangedMeanwhile),
            _ => None,
        }
    }
}

/// An entry of the sorter, parsed.
struct Entry<'a> {
    /// The start of the entry, which is the same for all the entries of one row.
    row_prefix: &'a [u8],
    observation: Observation,
    digest: u64,
}

impl<'a> Entry<'a> {
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (rest, digest) = bytes.split_last_chunk()?;
        let (rest, observation) = rest.split_last_chunk()?;
        let (row_prefix, _sequence) = rest.split_last_chunk::<8>()?;
        let observation = Observation::from_bytes(*observation)?;
        Some(Self { row_prefix, observation, digest: u64::from_be_bytes(*digest) })
    }
}

/// The key in an entry's row prefix, or `None` for a keyless row.
fn key_in(row_prefix: &[u8]) -> Option<&[u8]> {
    let (length, identity) = row_prefix.split_first_chunk()?;
    (u32::from_be_bytes(*length) > 0).then_some(identity)
}

impl Comparison {
    pub fn new() -> io::Result<Self> {
        Ok(Self { sorter: Sorter::new()?, sequence: 0 })
    }

    /// `key` is empty for a keyless row.
    pub fn observe(&mut self, observation: Observation, key: &[u8], digest: u64) -> io::Result<()> {
        self.sequence += 1;
        let (length, digest) = ((key.len() as u32).to_be_bytes(), digest.to_be_bytes());
        let identity = if key.is_empty() { &digest } else { key };
        let sequence = self.sequence.to_be_bytes();
        self.sorter.push(&[&length, identity, &sequence, &observation.to_bytes(), &digest])
    }

    /// `key_partitions` is how many partitions the connector spreads keys over, if that is stored.
    pub fn finish(
        self,
        caveats: Caveats,
        key_partitions: Option<i32>,
    ) -> io::Result<(Counts, Vec<DifferingKey>)> {
        let mut entries = self.sorter.finish()?;
        let (mut counts, mut differing) = (Counts::default(), Vec::new());
        let (mut row, mut row_prefix) = (Row::default(), Vec::new());
        while let Some(bytes) = entries.peek() {
            let entry = Entry::parse(bytes).ok_or(io::ErrorKind::InvalidData)?;
            entry.row_prefix.clone_into(&mut row_prefix);
            let key = key_in(&row_prefix);
            row.add(entry.observation, entry.digest, key.is_some());
            entries.advance()?;
            if entries.peek().is_some_and(|next| next.starts_with(&row_prefix)) {
                continue;
            }
            let expected_partition =
                key.zip(key_partitions).and_then(|(key, count)| partition_of(key, count as usize));
            let is_misplaced = row.is_misplaced(expected_partition);
            counts.misplaced += u64::from(is_misplaced);
            let kind = std::mem::take(&mut row).count(caveats, &mut counts);
            let kind = kind.or(is_misplaced.then_some(DifferenceKind::Misplaced));
            if let (Some(kind), Some(key)) = (kind, key)
                && differing.len() < MAX_KEYS
            {
                differing.push(DifferingKey { kind, key: key.to_vec() });
            }
        }
        Ok((counts, differing))
    }
}

impl Row {
    fn add(&mut self, observation: Observation, digest: u64, is_keyed: bool) {
        match observation {
            Observation::InTable => {
                self.times_in_table += 1;
                self.digest_in_table = digest;
            }
            Observation::ChangedMeanwhile => self.has_changed_meanwhile = true,
            Observation::Written(partition) if is_keyed => self.set_last(partition, Some(digest)),
            Observation::Deleted(partition) if is_keyed => self.set_last(partition, None),
            Observation::Written(_) => self.times_on_topic += 1,
            Observation::Deleted(_) => self.times_on_topic -= 1,
        }
    }

    fn set_last(&mut self, partition: i32, digest: Option<u64>) {
        self.last_records.retain(|record| record.partition != partition);
        self.last_records.push(LastRecord { partition, digest });
    }

    /// A live key must be on one partition only, because consumers read partitions in no fixed
    /// order, and compaction works within each partition.
    fn is_misplaced(&self, expected_partition: Option<i32>) -> bool {
        let mut live = self.last_records.iter().filter(|record| record.digest.is_some());
        live.any(|record| {
            self.last_records.len() > 1
                || expected_partition.is_some_and(|expected| expected != record.partition)
        })
    }

    /// Adds the row to `counts`, and returns how it differs if that is certain.
    fn count(self, caveats: Caveats, counts: &mut Counts) -> Option<DifferenceKind> {
        use DifferenceKind::{Different, Extra, Misplaced, Missing};
        counts.rows += self.times_in_table;
        if self.has_changed_meanwhile {
            counts.pending += self.times_in_table.max(1);
            return None;
        }
        counts.compared += self.times_in_table;
        let mut live_digests = self.last_records.iter().filter_map(|record| record.digest);
        let times_on_topic = self.times_on_topic + i64::from(live_digests.clone().next().is_some());
        let (kind, count) = match self.times_in_table as i64 - times_on_topic {
            0 if live_digests.all(|digest| digest == self.digest_in_table) => return None,
            0 => (Different, 1),
            surplus @ ..0 => (Extra, surplus.unsigned_abs()),
            shortfall => (Missing, shortfall.unsigned_abs()),
        };
        if caveats.is_in_snapshot {
            counts.awaiting_snapshot += count;
            counts.pending += count;
            return None;
        }
        if kind == Missing && caveats.start_deleted && self.last_records.is_empty() {
            counts.unknown += count;
            return None;
        }
        match kind {
            Missing => counts.missing += count,
            Extra => counts.extra += count,
            Different | Misplaced => counts.different += count,
        }
        Some(kind)
    }
}
