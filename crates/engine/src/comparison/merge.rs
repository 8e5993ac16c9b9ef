//! Collects observations in any order, and gives them back row by row.

use std::collections::BTreeMap;
use std::io;

use rowcast_casting::Spool;

use super::observation::{Fact, Observation, Place};
use super::row::ComparedRow;
use super::sorter::{Sorted, Sorter};

/// Collects the observations of one table's rows.
pub struct Comparison {
    sorter: Sorter,
    truncations: Truncations,
}

/// The rows of a comparison, in the order of their fingerprints.
pub struct ComparedRows {
    entries: Sorted,
    truncations: Truncations,
    row: ComparedRow,
}

/// The offset of the last `op=t` record on each partition.
#[derive(Default)]
struct Truncations(BTreeMap<i32, i64>);

impl Comparison {
    /// `file` is empty storage for what outgrows memory.
    pub fn new(file: Box<dyn Spool>) -> Self {
        Self { sorter: Sorter::new(file), truncations: Truncations::default() }
    }

    /// `key` comes back as [`ComparedRow::key`]. It takes room on disk, and may be left empty.
    #[inline]
    pub fn observe(&mut self, observation: Observation, key: &[u8]) -> io::Result<()> {
        if let Fact::Truncated { place } = observation.fact {
            let last = self.truncations.0.entry(place.partition).or_default();
            *last = place.offset.max(*last);
            return Ok(());
        }
        self.sorter.push(|entry| {
            observation.encode(entry);
            entry.extend_from_slice(key);
        })
    }

    /// Whether the topic has an `op=t` record, after which no earlier record counts.
    pub fn has_truncation(&self) -> bool {
        !self.truncations.0.is_empty()
    }

    /// Whether a partition has an `op=t` record at this place or after it.
    pub fn has_truncation_from(&self, place: Place) -> bool {
        self.truncations.follow(Place { offset: place.offset - 1, ..place })
    }

    /// Moves all that is in memory to the file, for a comparison that must wait.
    pub fn release_memory(&mut self) -> io::Result<()> {
        self.sorter.release_memory()
    }

    pub fn finish(self) -> io::Result<ComparedRows> {
        let (entries, row) = (self.sorter.finish()?, ComparedRow::default());
        Ok(ComparedRows { entries, truncations: self.truncations, row })
    }
}

impl ComparedRows {
    pub fn next_row(&mut self) -> io::Result<Option<&ComparedRow>> {
        let mut has_row = false;
        while let Some(entry) = self.entries.peek() {
            let (bytes, key) = entry.split_first_chunk().ok_or(io::ErrorKind::InvalidData)?;
            let observation = Observation::decode(bytes).ok_or(io::ErrorKind::InvalidData)?;
            if !std::mem::replace(&mut has_row, true) {
                self.row.reset(observation.identity);
            } else if observation.identity != self.row.identity {
                break;
            }
            if self.row.key.is_empty() {
                self.row.key.extend_from_slice(key);
            }
            self.row.add(observation.fact, |place| self.truncations.follow(place));
            self.entries.advance()?;
        }
        Ok(has_row.then_some(&self.row))
    }
}

impl Truncations {
    fn follow(&self, place: Place) -> bool {
        self.0.get(&place.partition).is_some_and(|&last| place.offset < last)
    }
}

#[cfg(test)]
mod tests {
    use rowcast_records::decode::Provenance;

    use super::super::observation::Identity;
    use super::super::row::Difference::{self, Different, Extra, Missing, Withdrawn};
    use super::*;

    /// Each character of `topic` is a record: a digit writes those values, `o` is another table's
    /// row, `-` deletes and `t` truncates. Each digit of `table` is a row with those values.
    fn difference(key: &[u8], topic: &str, table: &str) -> Option<Difference> {
        let mut comparison = Comparison::new(Box::new(io::Cursor::new(Vec::new())));
        let mut observe = |fact| {
            comparison
                .observe(
                    Observation { identity: Identity::of(key, Default::default(), 0), fact },
                    key,
                )
                .unwrap()
        };
        table.bytes().for_each(|it| observe(Fact::InTable { chunk: 0, digest: Some(it.into()) }));
        for (offset, record) in topic.bytes().enumerate().rev() {
            let place = Place { partition: 0, offset: offset as i64 };
            let provenance = if record == b'o' { Provenance::Other } else { Provenance::Own };
            let (digest, is_repeatable, is_misplaced) = (record.into(), true, false);
            observe(match record {
                b'-' => Fact::Deleted { place },
                b't' => Fact::Truncated { place },
                _ => Fact::Written { place, digest, provenance, is_repeatable, is_misplaced },
            });
        }
        let mut rows = comparison.finish().unwrap();
        let row = rows.next_row().unwrap().unwrap();
        assert_eq!(row.key, key);
        let difference = row.difference();
        assert!(rows.next_row().unwrap().is_none());
        difference
    }

    #[test]
    fn a_keyed_row_is_its_last_record() {
        for (topic, table, expected) in [
            ("12", "2", None),
            ("12", "22", None),
            ("21", "2", Some(Different)),
            ("1-", "", None),
            ("1-", "1", Some(Missing(1))),
            ("-1", "", Some(Extra(1))),
            ("1t", "", Some(Withdrawn)),
            ("1t", "1", Some(Missing(1))),
            ("t1", "1", None),
            ("1o", "", None),
            ("1o", "1", None),
            ("o", "1", Some(Missing(1))),
            ("o1", "", Some(Extra(1))),
        ] {
            assert_eq!(difference(b"key", topic, table), expected, "{topic} against {table}");
        }
    }

    #[test]
    fn a_keyless_row_is_counted() {
        for (topic, table, expected) in [
            ("11-", "1", None),
            ("111", "1", Some(Extra(2))),
            ("1", "111", Some(Missing(2))),
            ("-1", "1", None),
            ("11t1", "1", None),
        ] {
            assert_eq!(difference(b"", topic, table), expected, "{topic} against {table}");
        }
    }
}
