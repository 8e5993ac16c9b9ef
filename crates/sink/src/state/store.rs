//! Reads and writes a connector's offsets and signals topics.
//!
//! Invariant: a checkpoint is visible exactly when the rows that it covers are, because one Kafka
//! transaction carries both. An owner claims, then fences, then reads: an older producer could
//! otherwise commit after the read. The claim comes first so that whoever is fenced can tell a
//! successor from a time-out. See `the_newest_process_wins_and_the_older_exits_fenced`.

use super::stored::{self, CHECKPOINT, HALT, OWNER, Owner};
use super::{HaltRecord, Signal, StateWriter, Stored};
use crate::{Cluster, Presence, Publisher, Reader, Received, SinkError, Span, TopicSpec};

pub struct Store {
    pub offsets_topic: String,
    pub signals_topic: String,
    /// Also the name of the consumer group that a running process is in.
    pub transactional_id: String,
    owner_id: String,
}

/// Proof that this process announced itself as the owner.
pub struct Claim {
    owner: Owner,
    offset: i64,
}

impl Claim {
    pub fn is_latest_in(&self, stored: &Stored) -> bool {
        stored.owner.as_ref() == Some(&self.owner)
    }
}

impl Store {
    /// `id` is the transactional id, and the start of the topics' names.
    pub fn new(id: &str) -> Self {
        Self {
            offsets_topic: format!("{id}.offsets"),
            signals_topic: format!("{id}.signals"),
            transactional_id: id.into(),
            owner_id: uuid::Uuid::new_v4().to_string(),
        }
    }

    /// Of `spec`, only the number of replicas is used.
    pub fn create_topics(&self, cluster: &Cluster, spec: &TopicSpec) -> Result<(), SinkError> {
        let offsets = TopicSpec::for_state(spec.replicas);
        cluster.ensure_topic(&self.offsets_topic, &offsets)?;
        let signals = offsets.with(&[("cleanup.policy", "delete"), ("retention.ms", "-1")]);
        cluster.ensure_topic(&self.signals_topic, &signals).map(drop)
    }

    /// Shows other commands that the connector runs, until the result is dropped.
    pub fn announce(&self, cluster: &Cluster) -> Result<Presence, SinkError> {
        cluster.join(&self.transactional_id, &self.signals_topic)
    }

    pub fn is_running(&self, cluster: &Cluster) -> Result<bool, SinkError> {
        cluster.has_live_member(&self.transactional_id)
    }

    /// The same at once, but a process that was killed may count for a few seconds more.
    pub fn seems_to_run(&self, cluster: &Cluster) -> Result<bool, SinkError> {
        Ok(cluster.members(&self.transactional_id)?.0 > 0)
    }

    /// Every attempt has the same id, since one that timed out may still be written.
    pub fn claim(&self, cluster: &Cluster) -> Result<Claim, SinkError> {
        let owner = Owner { id: self.owner_id.clone() };
        let offset = cluster.append(&self.offsets_topic, OWNER, Some(&stored::encode(&owner)))?;
        Ok(Claim { owner, offset })
    }

    /// Whether nobody has claimed since. `reader` must read uncommitted, or a transaction that we
    /// left open would hide the answer.
    pub fn is_latest(
        &self,
        claim: &Claim,
        cluster: &Cluster,
        reader: &Reader,
    ) -> Result<bool, SinkError> {
        let from_claim =
            |span: &Span| Span { start: claim.offset.min(span.end - 1).max(0), ..*span };
        let spans: Vec<_> = self.span(cluster)?.iter().map(from_claim).collect();
        let mut is_latest = true;
        reader.read(&self.offsets_topic, &spans, |record| {
            if record.key == Some(OWNER.as_bytes()) {
                is_latest = stored::decode(&record)?.as_ref() == Some(&claim.owner);
            }
            Ok::<_, SinkError>(())
        })?;
        Ok(is_latest)
    }

    /// All that was committed or in an open transaction when this was called, and the offset after it.
    pub fn load(&self, cluster: &Cluster, reader: &Reader) -> Result<(Stored, i64), SinkError> {
        let span = self.span(cluster)?;
        let (mut stored, mut checkpoint) = (Stored::default(), None);
        let end = span.map_or(0, |span| span.end);
        reader.read(&self.offsets_topic, span.as_slice(), |record| match record.key {
            // A part of a later transaction would pair a table's state with an older checkpoint.
            _ if record.offset >= end => Ok(()),
            // Nearly all records are checkpoints, and only the last counts.
            Some(key) if key == CHECKPOINT.as_bytes() => {
                checkpoint = Some((record.offset, record.value.map(<[u8]>::to_vec)));
                Ok(())
            }
            _ => stored.absorb(&record),
        })?;
        if let Some((offset, value)) = checkpoint {
            let (topic, key) = (self.offsets_topic.as_str(), Some(CHECKPOINT.as_bytes()));
            stored.absorb(&Received {
                topic,
                partition: 0,
                offset,
                key,
                value: value.as_deref(),
                message: None,
            })?;
        }
        Ok((stored, end))
    }

    fn span(&self, cluster: &Cluster) -> Result<Option<Span>, SinkError> {
        Ok(cluster.spans(&self.offsets_topic)?.first().copied())
    }

    pub fn record_halt(&self, cluster: &Cluster, halt: &HaltRecord) -> Result<(), SinkError> {
        cluster.append(&self.offsets_topic, HALT, Some(&stored::encode(halt))).map(drop)
    }

    /// Returns the signal's offset.
    pub fn send_signal(&self, cluster: &Cluster, signal: &Signal) -> Result<i64, SinkError> {
        cluster.append(&self.signals_topic, "copy", Some(&stored::encode(signal)))
    }

    pub fn writer(&self, publisher: &mut Publisher) -> Result<StateWriter, SinkError> {
        publisher.topic(&self.offsets_topic, 1).map(StateWriter)
    }
}
