//! Sorts all that is known of each row together, and judges it.

use std::io;

use serde::Serialize;

use crate::sorter::Sorter;

/// The most keys that are kept for the report.
const MAX_KEYS: usize = 1000;

/// One thing seen of a row. A keyless row stands for itself: its digest is its identity.
#[derive(Clone, Copy)]
pub enum Sighting {
    InTable,
    /// A record gave the row this digest.
    Written,
    /// A record deleted it.
    Removed,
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
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    pub rows: u64,
    pub missing: u64,
    pub extra: u64,
    pub different: u64,
    pub pending: u64,
    pub unknown: u64,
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
    /// For a keyless row, how many times it is on the topic.
    on_topic: (i64, u64),
    is_mentioned: bool,
    is_touched: bool,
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
            &[sighting as u8],
            &digest,
        ])
    }

    pub fn judge(self, doubts: Doubts) -> io::Result<(Counts, Vec<DifferingKey>)> {
        let (mut entries, mut identity) = (self.sorter.finish()?, Vec::new());
        let (mut counts, mut keys, mut row) = (Counts::default(), Vec::new(), Row::default());
        while let Some((this, &[_, _, _, _, _, _, _, _, sighting, ref digest @ ..])) =
            entries.peek().and_then(<[u8]>::split_last_chunk::<17>)
        {
            this.clone_into(&mut identity);
            let key = identity
                .split_first_chunk()
                .filter(|(length, _)| **length != [0; 4])
                .map(|(_, key)| key);
            row.add(sighting, u64::from_be_bytes(*digest), key.is_some());
            entries.advance()?;
            if entries.peek().is_none_or(|next| !next.starts_with(&identity)) {
                let kind = std::mem::take(&mut row).judge(doubts, key.is_some(), &mut counts);
                keys.extend(
                    kind.zip(key)
                        .filter(|_| keys.len() < MAX_KEYS)
                        .map(|(kind, key)| (kind, key.to_vec())),
                );
            }
        }
        Ok((counts, keys))
    }
}

impl Row {
    fn add(&mut self, sighting: u8, digest: u64, is_keyed: bool) {
        let is = |kind: Sighting| sighting == kind as u8;
        if is(Sighting::InTable) {
            self.in_table = (self.in_table.0 + 1, digest);
        } else if is(Sighting::Touched) {
            self.is_touched = true;
        } else {
            let change = if is(Sighting::Written) { 1 } else { -1 };
            self.on_topic =
                (if is_keyed { change.max(0) } else { self.on_topic.0 + change }, digest);
            self.is_mentioned = true;
        }
    }

    fn judge(self, doubts: Doubts, is_keyed: bool, counts: &mut Counts) -> Option<Kind> {
        let ((stored, digest), (published, published_digest)) = (self.in_table, self.on_topic);
        counts.rows += stored;
        let (kind, count) = match stored as i64 - published {
            _ if self.is_touched => {
                counts.pending += stored.max(1);
                return None;
            }
            0 if stored == 0 || digest == published_digest => return None,
            0 => (Kind::Different, 1),
            surplus @ ..0 => (Kind::Extra, surplus.unsigned_abs()),
            lack => (Kind::Missing, lack.unsigned_abs()),
        };
        let is_lost =
            kind == Kind::Missing && doubts.start_deleted && !(is_keyed && self.is_mentioned);
        let (counter, kind) = match kind {
            _ if doubts.is_being_copied => (&mut counts.pending, None),
            _ if is_lost => (&mut counts.unknown, None),
            Kind::Missing => (&mut counts.missing, Some(kind)),
            Kind::Extra => (&mut counts.extra, Some(kind)),
            Kind::Different => (&mut counts.different, Some(kind)),
        };
        *counter += count;
        kind
    }
}
