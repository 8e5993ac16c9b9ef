//! Sorts all that is known of each row together, and judges it.

use std::io;

use rowcast_sink::partition_of;
use serde::Serialize;

use crate::sorter::Sorter;

/// The most keys that are kept for the report.
const MAX_KEYS: usize = 1000;

/// One thing seen of a row. A keyless row stands for itself: its digest is its identity.
#[derive(Clone, Copy)]
pub enum Sighting {
    InTable,
    /// A record on this partition gave the row this digest.
    Written(i32),
    /// A record on this partition deleted it.
    Removed(i32),
    /// The binlog changed it during the comparison.
    Touched,
}

pub struct Tally {
    sorter: Sorter,
    /// Counts sightings, so that a key's records stay in order.
    sequence: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Missing,
    Extra,
    Different,
    Misplaced,
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    pub rows: u64,
    pub missing: u64,
    pub extra: u64,
    pub different: u64,
    pub pending: u64,
    pub unknown: u64,
    /// Keys with a row that are on two partitions, or on another than their next change will go to.
    #[serde(skip_serializing_if = "is_zero")]
    pub misplaced: u64,
    /// Rows whose record is followed by a delete under an older key that decodes alike.
    #[serde(skip_serializing_if = "is_zero")]
    pub deleted_by_old_key: u64,
    /// Of the pending rows, those that differ and wait for a copy.
    #[serde(skip)]
    pub uncopied: u64,
    /// The table's rows that no change kept from being compared.
    #[serde(skip)]
    pub compared: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

pub type DifferingKey = (Kind, Vec<u8>);

/// What keeps a row that is not on the topic from counting as missing.
#[derive(Clone, Copy, Default)]
pub struct Doubts {
    pub start_deleted: bool,
    pub is_being_copied: bool,
}

#[derive(Default)]
struct Row {
    in_table: (u64, u64),
    /// How many times a keyless row is on the topic.
    copies: i64,
    /// Each partition that has a record of the key, with the row's digest unless it was deleted there.
    partitions: Vec<(i32, Option<u64>)>,
    is_touched: bool,
}

impl Sighting {
    fn to_bytes(self) -> [u8; 5] {
        let (kind, partition) = match self {
            Self::InTable => (0, 0),
            Self::Written(partition) => (1, partition),
            Self::Removed(partition) => (2, partition),
            Self::Touched => (3, 0),
        };
        let [a, b, c, d] = partition.to_be_bytes();
        [kind, a, b, c, d]
    }

    fn of([kind, partition @ ..]: [u8; 5]) -> Self {
        match kind {
            0 => Self::InTable,
            1 => Self::Written(i32::from_be_bytes(partition)),
            2 => Self::Removed(i32::from_be_bytes(partition)),
            _ => Self::Touched,
        }
    }
}

impl Tally {
    pub fn new() -> io::Result<Self> {
        Ok(Self { sorter: Sorter::new()?, sequence: 0 })
    }

    /// `key` is empty for a keyless row.
    pub fn see(&mut self, sighting: Sighting, key: &[u8], digest: u64) -> io::Result<()> {
        self.sequence += 1;
        let (length, digest) = ((key.len() as u32).to_be_bytes(), digest.to_be_bytes());
        let identity = if key.is_empty() { &digest } else { key };
        self.sorter.push(&[
            &length,
            identity,
            &self.sequence.to_be_bytes(),
            &sighting.to_bytes(),
            &digest,
        ])
    }

    /// `key_partitions` is how many partitions the connector spreads keys over, if that is stored.
    pub fn judge(
        self,
        doubts: Doubts,
        key_partitions: Option<i32>,
    ) -> io::Result<(Counts, Vec<DifferingKey>)> {
        let (mut entries, mut identity) = (self.sorter.finish()?, Vec::new());
        let (mut counts, mut keys, mut row) = (Counts::default(), Vec::new(), Row::default());
        while let Some((this, &[_, _, _, _, _, _, _, _, a, b, c, d, e, ref digest @ ..])) =
            entries.peek().and_then(<[u8]>::split_last_chunk::<21>)
        {
            this.clone_into(&mut identity);
            let key = identity
                .split_first_chunk()
                .filter(|(length, _)| **length != [0; 4])
                .map(|(_, key)| key);
            row.add(Sighting::of([a, b, c, d, e]), u64::from_be_bytes(*digest), key.is_some());
            entries.advance()?;
            if entries.peek().is_none_or(|next| !next.starts_with(&identity)) {
                let home = key.zip(key_partitions);
                let home = home.and_then(|(key, count)| partition_of(key, count as usize));
                let is_misplaced = row.is_misplaced(home);
                counts.misplaced += u64::from(is_misplaced);
                let kind = std::mem::take(&mut row).judge(doubts, &mut counts);
                keys.extend(
                    kind.or(is_misplaced.then_some(Kind::Misplaced))
                        .zip(key)
                        .filter(|_| keys.len() < MAX_KEYS)
                        .map(|(kind, key)| (kind, key.to_vec())),
                );
            }
        }
        Ok((counts, keys))
    }
}

impl Row {
    fn add(&mut self, sighting: Sighting, digest: u64, is_keyed: bool) {
        let (partition, digest) = match sighting {
            Sighting::InTable => return self.in_table = (self.in_table.0 + 1, digest),
            Sighting::Touched => return self.is_touched = true,
            Sighting::Written(partition) => (partition, Some(digest)),
            Sighting::Removed(partition) => (partition, None),
        };
        if is_keyed {
            self.partitions.retain(|(known, _)| *known != partition);
            self.partitions.push((partition, digest));
        } else {
            self.copies += if digest.is_some() { 1 } else { -1 };
        }
    }

    /// Readers take partitions in no fixed order, and compaction works within each.
    fn is_misplaced(&self, home: Option<i32>) -> bool {
        let mut live = self.partitions.iter().filter(|(_, digest)| digest.is_some());
        live.any(|&(partition, _)| {
            self.partitions.len() > 1 || home.is_some_and(|it| it != partition)
        })
    }

    fn judge(self, doubts: Doubts, counts: &mut Counts) -> Option<Kind> {
        let (stored, digest) = self.in_table;
        let mut live = self.partitions.iter().filter_map(|(_, digest)| *digest);
        let published = self.copies + i64::from(live.clone().next().is_some());
        counts.rows += stored;
        if self.is_touched {
            counts.pending += stored.max(1);
            return None;
        }
        counts.compared += stored;
        let (kind, count) = match stored as i64 - published {
            0 if live.all(|published| published == digest) => return None,
            0 => (Kind::Different, 1),
            surplus @ ..0 => (Kind::Extra, surplus.unsigned_abs()),
            lack => (Kind::Missing, lack.unsigned_abs()),
        };
        let is_lost = kind == Kind::Missing && doubts.start_deleted && self.partitions.is_empty();
        counts.uncopied += if doubts.is_being_copied { count } else { 0 };
        let (counter, kind) = match kind {
            _ if doubts.is_being_copied => (&mut counts.pending, None),
            _ if is_lost => (&mut counts.unknown, None),
            Kind::Missing => (&mut counts.missing, Some(kind)),
            Kind::Extra => (&mut counts.extra, Some(kind)),
            Kind::Different | Kind::Misplaced => (&mut counts.different, Some(kind)),
        };
        *counter += count;
        kind
    }
}
