//! Reads and writes a connector's offsets and signals topics.
//!
//! Invariant: a checkpoint is visible exactly when the rows that it covers are, because one Kafka
//! transaction carries both. A new owner claims, then fences, then reads. If it read before it
//! fenced, an older producer could still commit after the read. The claim comes first so that a
//! process which is fenced can tell a successor from a time-out: the newest process then won 48 of
//! 48 trials, against 10 of 24 the other way round. See
//! `the_newest_process_wins_and_the_older_exits_fenced`.
//!
//! An owner does not ask where the offsets topic ends, since a leader that was just elected may
//! answer with an earlier offset. It writes a barrier record, and reads up to that record.

mod topics;

use std::collections::BTreeSet;

use rowcast_engine::halt::HaltRecord;
use rowcast_engine::kafka::Span;
use rowcast_engine::state::json::{self, CHECKPOINT_KEY, HALT_KEY, OWNER_KEY, TOPIC_KEY_PREFIX};
use rowcast_engine::state::{Owner, SignalMessage, StoredState};
use rowcast_records::topic::TopicIndex;

use super::record::{BARRIER_KEY, unreadable};
use crate::error::SinkError;
use crate::kafka::{Cluster, Liveness, Producer, Reader};

/// One connector's state in Kafka.
pub struct Store {
    pub offsets_topic: String,
    pub signals_topic: String,
    /// This is also the name of the consumer group that a running process is in.
    pub transactional_id: String,
    /// Tells this process's claims from those of other processes.
    owner_id: String,
}

/// Proof that this process has written to the offsets topic that it owns the connector.
pub struct Claim {
    owner: Owner,
    offset: i64,
}

impl Claim {
    /// Whether no other process had claimed the connector since, when `stored` was read.
    pub fn is_latest_in(&self, stored: &StoredState) -> bool {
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
    pub fn announce(&self, cluster: &Cluster) -> Result<Liveness, SinkError> {
        cluster.show_liveness(&self.transactional_id, &self.signals_topic)
    }

    /// Whether a process runs the connector. Making sure of that takes several seconds.
    pub fn is_running(&self, cluster: &Cluster) -> Result<bool, SinkError> {
        cluster.has_live_member(&self.transactional_id)
    }

    /// Like [`is_running`](Self::is_running), but it answers at once, and so may count a process
    /// that was killed a few seconds ago.
    pub fn seems_to_run(&self, cluster: &Cluster) -> Result<bool, SinkError> {
        cluster.has_member(&self.transactional_id)
    }

    /// Writes that this process owns the connector. Each of its claims has the same id, since an
    /// attempt that timed out may still be written later.
    pub fn claim(&self, cluster: &Cluster) -> Result<Claim, SinkError> {
        self.refuse_uncompacted(cluster)?;
        let owner = Owner { id: self.owner_id.clone() };
        let offset =
            cluster.append(&self.offsets_topic, OWNER_KEY, Some(&json::encode(&owner)?))?;
        Ok(Claim { owner, offset })
    }

    /// Whether no other process has claimed the connector since. `reader` must read uncommitted
    /// records, or a transaction that this process left open would hide the answer.
    pub fn is_latest(
        &self,
        claim: &Claim,
        cluster: &Cluster,
        reader: &Reader,
    ) -> Result<bool, SinkError> {
        // A topic that ends before the claim was created anew, and is read from its start.
        let from_claim = |span: Span| match claim.offset < span.end - 1 {
            true => Span { start: claim.offset, ..span },
            false => span,
        };
        let span = self.span_to_barrier(cluster)?.map(from_claim);
        let mut is_latest = true;
        reader.read(&self.offsets_topic, span.as_slice(), |record| {
            if record.text_key() == Some(OWNER_KEY) {
                is_latest = record.content()?.as_ref() == Some(&claim.owner);
            }
            Ok::<_, SinkError>(())
        })?;
        Ok(is_latest)
    }

    /// The stored state, once the transactions that are now open have ended, and the offset up to
    /// which it was read.
    pub fn load(
        &self,
        cluster: &Cluster,
        reader: &Reader,
    ) -> Result<(StoredState, i64), SinkError> {
        self.read(self.span(cluster)?, reader)
    }

    /// Like [`load`](Self::load), for a process that has fenced. It cannot miss the last commit,
    /// whatever end a leader reports.
    pub fn load_as_owner(
        &self,
        cluster: &Cluster,
        reader: &Reader,
    ) -> Result<(StoredState, i64), SinkError> {
        let span = self.span_to_barrier(cluster)?;
        // Records were deleted, so the topic's settings may have changed since the process began.
        if span.is_some_and(|span| span.start > 0) {
            self.refuse_expiry(cluster)?;
        }
        self.read(span, reader)
    }

    fn read(&self, span: Option<Span>, reader: &Reader) -> Result<(StoredState, i64), SinkError> {
        let (mut stored, mut last_checkpoint) = (StoredState::default(), None);
        let Some(span) = span else { return Ok((stored, 0)) };
        let mut apply = |offset, key: &[u8], value: Option<&[u8]>| {
            stored.apply(key, value).map_err(|why| unreadable(&self.offsets_topic, offset, why))
        };
        reader.read(&self.offsets_topic, &[span], |record| match record.key {
            // A part of a later transaction would pair a table's state with an older checkpoint.
            _ if record.offset >= span.end => Ok(()),
            // Nearly all records are checkpoints, and only the last needs to be parsed.
            Some(key) if key == CHECKPOINT_KEY.as_bytes() => {
                last_checkpoint = Some((record.offset, record.value.map(<[u8]>::to_vec)));
                Ok(())
            }
            Some(key) => apply(record.offset, key, record.value),
            // The probe for compaction writes a record with no key.
            None => Ok(()),
        })?;
        if let Some((offset, value)) = last_checkpoint {
            apply(offset, CHECKPOINT_KEY.as_bytes(), value.as_deref())?;
        }
        Ok((stored, span.end))
    }

    /// The span of the offsets topic's first partition, or `None` if the topic does not exist.
    fn span(&self, cluster: &Cluster) -> Result<Option<Span>, SinkError> {
        Ok(cluster.spans(&self.offsets_topic)?.first().copied())
    }

    fn span_to_barrier(&self, cluster: &Cluster) -> Result<Option<Span>, SinkError> {
        let Some(span) = self.span(cluster)? else { return Ok(None) };
        Ok(Some(Span { end: cluster.append(&self.offsets_topic, BARRIER_KEY, None)? + 1, ..span }))
    }

    /// Lets the producer write to the offsets topic, within its transactions.
    pub fn open_offsets_topic(&self, producer: &mut Producer) -> Result<TopicIndex, SinkError> {
        producer.open_state_topic(&self.offsets_topic)
    }

    /// Stores a halt, outside any transaction.
    pub fn record_halt(&self, cluster: &Cluster, halt: &HaltRecord) -> Result<(), SinkError> {
        cluster.append(&self.offsets_topic, HALT_KEY, Some(&json::encode(halt)?)).map(drop)
    }

    /// The spans of the signals topic. `next` is the offset of the first unread signal. The caller
    /// takes an end before `next` to mean a new topic, and obeys all of its signals, so such an end
    /// is first confirmed with a barrier.
    pub fn signal_spans(&self, cluster: &Cluster, next: i64) -> Result<Vec<Span>, SinkError> {
        let mut spans = cluster.spans(&self.signals_topic)?;
        if let Some(span) = spans.first_mut().filter(|span| span.end < next) {
            span.end = cluster.append(&self.signals_topic, BARRIER_KEY, None)?;
        }
        Ok(spans)
    }

    /// Writes a signal for the connector, and returns the signal's offset.
    pub fn send_signal(&self, cluster: &Cluster, signal: &SignalMessage) -> Result<i64, SinkError> {
        // With a key of its own, a signal outlasts compaction on a topic that was made by hand.
        let key = format!("copy:{}", uuid::Uuid::new_v4());
        cluster.append(&self.signals_topic, &key, Some(&json::encode(signal)?))
    }

    /// Notes a topic that rows chose, which no setting names. The note goes to the signals topic, so
    /// that a start which has lost the offsets topic can still find the chosen topic.
    pub fn note_chosen_topic(&self, cluster: &Cluster, topic: &str) -> Result<(), SinkError> {
        cluster.append(&self.signals_topic, &format!("{TOPIC_KEY_PREFIX}{topic}"), None).map(drop)
    }

    /// Every topic that was given to [`note_chosen_topic`](Self::note_chosen_topic).
    pub fn chosen_topics(
        &self,
        cluster: &Cluster,
        reader: &Reader,
    ) -> Result<BTreeSet<String>, SinkError> {
        let mut topics = BTreeSet::new();
        reader.read(&self.signals_topic, &cluster.spans(&self.signals_topic)?, |record| {
            let topic = record.text_key().and_then(|key| key.strip_prefix(TOPIC_KEY_PREFIX));
            topics.extend(topic.map(String::from));
            Ok::<_, SinkError>(())
        })?;
        Ok(topics)
    }
}
