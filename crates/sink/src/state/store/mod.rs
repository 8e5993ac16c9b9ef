//! Reads and writes a connector's offsets and signals topics.
//!
//! Invariant: a checkpoint is visible exactly when the rows that it covers are, because one Kafka
//! transaction carries both. An owner claims, then fences, then reads: an older producer could
//! otherwise commit after the read. The claim comes first so that whoever is fenced can tell a
//! successor from a time-out. See `the_newest_process_wins_and_the_older_exits_fenced`.
//!
//! An owner does not ask where the offsets topic ends, since a leader that was just elected may
//! answer with an earlier offset. It writes a barrier, and reads up to that.

mod topics;

use super::stored::{self, CHECKPOINT, HALT, OWNER, Owner};
use super::{HaltRecord, Signal, StateWriter, Stored};
use crate::{Cluster, Presence, Publisher, Reader, Received, SinkError, Span};

/// The key of a record with no value, which marks the topic's end at some moment.
pub(super) const BARRIER: &str = "barrier";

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
        self.refuse_uncompacted(cluster)?;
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
        // A topic that ends before the claim is a new one, and is read whole.
        let from_claim = |span: Span| match claim.offset < span.end - 1 {
            true => Span { start: claim.offset, ..span },
            false => span,
        };
        let span = self.span_to_barrier(cluster)?.map(from_claim);
        let mut is_latest = true;
        reader.read(&self.offsets_topic, span.as_slice(), |record| {
            if record.key == Some(OWNER.as_bytes()) {
                is_latest = stored::decode(&record)?.as_ref() == Some(&claim.owner);
            }
            Ok::<_, SinkError>(())
        })?;
        Ok(is_latest)
    }

    /// All that was committed or in an open transaction when this was called, and the offset after it.
    pub fn load(&self, cluster: &Cluster, reader: &Reader) -> Result<(Stored, i64), SinkError> {
        self.read(self.span(cluster)?, reader)
    }

    /// The same for a process that has fenced, and must not miss the last commit whatever a leader says.
    pub fn load_as_owner(
        &self,
        cluster: &Cluster,
        reader: &Reader,
    ) -> Result<(Stored, i64), SinkError> {
        let span = self.span_to_barrier(cluster)?;
        // The topic's settings can change while the process runs.
        if span.is_some_and(|span| span.start > 0) {
            self.refuse_expiry(cluster)?;
        }
        self.read(span, reader)
    }

    fn read(&self, span: Option<Span>, reader: &Reader) -> Result<(Stored, i64), SinkError> {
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

    fn span_to_barrier(&self, cluster: &Cluster) -> Result<Option<Span>, SinkError> {
        let Some(span) = self.span(cluster)? else { return Ok(None) };
        Ok(Some(Span { end: cluster.append(&self.offsets_topic, BARRIER, None)? + 1, ..span }))
    }

    pub fn record_halt(&self, cluster: &Cluster, halt: &HaltRecord) -> Result<(), SinkError> {
        cluster.append(&self.offsets_topic, HALT, Some(&stored::encode(halt))).map(drop)
    }

    /// The signals topic's spans, given the offset of the first signal that has not been taken up.
    /// An end before that offset is taken for a new topic's, whose signals are all obeyed. So it is
    /// confirmed with a barrier first.
    pub fn signal_spans(&self, cluster: &Cluster, next: i64) -> Result<Vec<Span>, SinkError> {
        let mut spans = cluster.spans(&self.signals_topic)?;
        if let Some(span) = spans.first_mut().filter(|span| span.end < next) {
            span.end = cluster.append(&self.signals_topic, BARRIER, None)?;
        }
        Ok(spans)
    }

    /// Returns the signal's offset.
    pub fn send_signal(&self, cluster: &Cluster, signal: &Signal) -> Result<i64, SinkError> {
        // With a key of its own, a signal outlasts compaction on a topic that was made by hand.
        let key = format!("copy:{}", uuid::Uuid::new_v4());
        cluster.append(&self.signals_topic, &key, Some(&stored::encode(signal)))
    }

    pub fn writer(&self, publisher: &mut Publisher) -> Result<StateWriter, SinkError> {
        publisher.state_topic(&self.offsets_topic).map(StateWriter)
    }
}
