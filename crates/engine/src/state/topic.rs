//! The stored state of a topic that the connector writes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TopicState {
    pub id: String,
    /// How many partitions its keys are spread over. It stays as it is when the topic grows.
    pub partitions: Option<i32>,
    /// Whether the connector has committed a record to it.
    pub is_written: bool,
    /// Set if the connector made the topic: the highest limit on a record's size that it has asked
    /// for, or 0. A limit that a person lowers afterwards is left alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested_bytes: Option<usize>,
    /// The database and name of each table whose rows chose this topic.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub tables: BTreeSet<(String, String)>,
    /// Kept only for a topic that has one writer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<RecordCounts>,
}

/// What the connector has added to a topic since it last looked at the topic's ends.
///
/// Invariant: at most `records` committed records after `ends` are the connector's, because the
/// counts are committed with the records. Aborted transactions and repeated markers take offsets
/// but are no committed records, and compaction and retention only remove records. So more
/// committed records than that prove another writer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordCounts {
    /// Where each partition ended.
    pub ends: Vec<i64>,
    pub records: i64,
    /// A transaction leaves one commit marker in each partition that it wrote.
    pub markers: i64,
}

/// Stored once the topics' states account for all that the topics held.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TopicsBaseline {
    /// When the connector first started. Older records on a topic that rows choose are refused,
    /// until a command accepts them and clears this.
    pub first_start_millis: Option<i64>,
}

impl RecordCounts {
    /// Accepts all that the topic holds.
    pub fn at(ends: &[i64]) -> Self {
        Self { ends: ends.into(), records: 0, markers: 0 }
    }

    /// Moves to `ends`, unless the topic has grown by more than was counted. `pending` is how
    /// many of the counted markers belong to a transaction that is still open.
    pub fn advance(&mut self, ends: &[i64], pending: i64) -> bool {
        let growth: i64 = self.paired(ends).map(|(old, new)| (new - old).max(0)).sum();
        let unseen = self.records + self.markers - pending - growth;
        if unseen >= 0 {
            // A broker that lags can leave out records, so what is unseen counts as records.
            *self = Self { ends: self.later(ends), records: unseen, markers: pending };
        }
        unseen >= 0
    }

    /// Moves to `ends`, unless more committed records were `found` before them than were counted.
    pub fn advance_over(&mut self, ends: &[i64], found: i64) -> bool {
        let unseen = self.records - found;
        if unseen >= 0 {
            *self = Self { ends: self.later(ends), records: unseen, markers: 0 };
        }
        unseen >= 0
    }

    /// Each partition's old end, and its new one.
    pub fn paired(&self, ends: &[i64]) -> impl Iterator<Item = (i64, i64)> {
        let at = |ends: &[i64], index: usize| ends.get(index).copied().unwrap_or(0);
        (0..ends.len().max(self.ends.len())).map(move |it| (at(&self.ends, it), at(ends, it)))
    }

    fn later(&self, ends: &[i64]) -> Vec<i64> {
        self.paired(ends).map(|(old, new)| old.max(new)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(ends: &[i64], records: i64, markers: i64) -> RecordCounts {
        RecordCounts { ends: ends.into(), records, markers }
    }

    #[test]
    fn only_growth_beyond_the_counts_is_unexplained() {
        for (ends, pending, expected) in [
            (&[14, 23][..], 0, Some(counts(&[14, 23], 0, 0))),
            (&[13, 22], 2, Some(counts(&[13, 22], 0, 2))),
            (&[14, 23], 2, None),
            (&[14, 23, 1], 0, None),
            (&[14, 23, 0], 0, Some(counts(&[14, 23, 0], 0, 0))),
            // The second partition's broker lags.
            (&[14, 19], 0, Some(counts(&[14, 20], 3, 0))),
        ] {
            let mut moved = counts(&[10, 20], 5, 2);
            assert_eq!(moved.advance(ends, pending).then_some(moved), expected, "{ends:?}");
        }
    }

    #[test]
    fn only_more_committed_records_than_were_counted_prove_another_writer() {
        for (found, left) in [(5, Some(0)), (3, Some(2)), (6, None)] {
            let mut moved = counts(&[10], 5, 1);
            let expected = left.map(|left| counts(&[900], left, 0));
            assert_eq!(moved.advance_over(&[900], found).then_some(moved), expected);
        }
    }
}
