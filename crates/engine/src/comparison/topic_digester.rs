//! Turns the records of a table's topic into observations.

use rowcast_records::decode::{Digests, Entry, Provenance};
use rowcast_records::error::RecordError;
use rowcast_records::topic::partition_of;

use super::observation::{Fact, Identity, Observation, Place};

/// It can be sent to the thread that reads the topic.
pub struct TopicDigester {
    pub digests: Digests,
    /// Whether each of the table's rows has a key of its own.
    pub is_keyed: bool,
    /// How many partitions the connector spreads keys over, if misplaced keys are to be noticed.
    pub key_partitions: Option<i32>,
}

#[derive(Clone, Copy)]
pub struct TopicRecord<'a> {
    pub place: Place,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
}

impl TopicDigester {
    /// What one record says. It may need the record's schema from the registry.
    #[inline]
    pub fn observe(
        &mut self,
        record: TopicRecord<'_>,
    ) -> Result<[Option<Observation>; 2], RecordError> {
        let TopicRecord { place, key, value } = record;
        let entry = value.map(|value| self.digests.entry(value)).transpose()?;
        let Entry { before, after, last, .. } = entry.unwrap_or_default();
        let provenance =
            value.map_or(Ok(Provenance::Unknown), |value| self.digests.provenance(key, value))?;
        let key = key.filter(|_| self.is_keyed).unwrap_or_default();
        let framing = self.digests.key_framing;
        let deleted = |digest| Observation {
            identity: Identity::of(key, framing, digest),
            fact: Fact::Deleted { place },
        };
        let written = |digest| {
            let count = self.key_partitions.filter(|_| !key.is_empty());
            let partition = count.and_then(|count| partition_of(key, framing, count as usize));
            let is_misplaced = partition.is_some_and(|it| it != place.partition);
            let is_repeatable = last.is_some();
            let fact = Fact::Written { place, digest, provenance, is_repeatable, is_misplaced };
            Observation { identity: Identity::of(key, framing, digest), fact }
        };
        Ok(match (before, after) {
            // Another table's record matters too, since compaction keeps only a key's last record.
            _ if !key.is_empty() => [Some(after.map_or_else(|| deleted(0), written)), None],
            _ if provenance == Provenance::Other => [None; 2],
            (None, None) if record.key.is_none() && value.is_some() => {
                let fact = Fact::Truncated { place };
                [Some(Observation { identity: Identity::default(), fact }), None]
            }
            _ => [before.map(deleted), after.map(written)],
        })
    }
}
