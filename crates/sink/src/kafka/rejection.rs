//! Decides what follows when the brokers do not take a batch.

use rdkafka::types::RDKafkaErrorCode as Code;

use super::faults::Acl;
use super::ffi::Message;
use crate::{SinkError, UnfitKind};

/// A topic of state that cannot take batches of this size is not worth slowing every table for.
const LEAST_STATE_BATCH: usize = 16 << 10;

/// Records of one partition that failed together.
#[derive(Debug)]
pub(super) struct Undelivered {
    pub topic: String,
    pub code: Code,
    pub records: usize,
    /// Of their keys and values.
    pub bytes: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    MayPass,
    /// Each record may fit, in batches of this size.
    SmallerBatches(usize),
    TooLarge,
    /// With the reason. The broker's own is not given, since it quotes the record's timestamp.
    Rejected(&'static str),
}

impl Undelivered {
    /// `None` if none of a report's messages failed.
    pub fn of<'e>(messages: impl Iterator<Item = Message<'e>>) -> Option<Self> {
        let mut batch = None;
        for message in messages.filter(|message| message.error() != Code::NoError) {
            let (topic, code) = (message.topic(), message.error());
            let batch = batch.get_or_insert_with(|| Self {
                topic: topic.into(),
                code,
                records: 0,
                bytes: 0,
            });
            // This is the code of a sound record in a batch with an invalid one.
            if batch.code == Code::InvalidDifferentRecord {
                batch.code = code;
            }
            batch.records += 1;
            batch.bytes +=
                message.key().into_iter().chain(message.value()).map(<[u8]>::len).sum::<usize>();
        }
        batch
    }

    pub fn may_pass(&self) -> bool {
        self.verdict(0, false) == Verdict::MayPass
    }

    /// `batch_bytes` is the producer's limit for a batch.
    pub fn verdict(&self, batch_bytes: usize, is_state: bool) -> Verdict {
        Verdict::Rejected(match self.code {
            Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => {
                let half = self.bytes.min(batch_bytes) / 2;
                let least = if is_state { LEAST_STATE_BATCH } else { 1 };
                let can_split = self.records > 1 && half >= least;
                return if can_split { Verdict::SmallerBatches(half) } else { Verdict::TooLarge };
            }
            Code::InvalidTimestamp => {
                "its timestamp is further from the broker's clock than the topic's \
                 message.timestamp.after.max.ms or message.timestamp.before.max.ms allows"
            }
            // librdkafka also gives this code when several timestamps of one batch are refused.
            Code::InvalidRecord | Code::InvalidDifferentRecord => {
                "it is invalid there. It may have a timestamp beyond the topic's \
                 message.timestamp.after.max.ms or message.timestamp.before.max.ms, no key under \
                 cleanup.policy=compact, or a schema that the brokers validate and do not know"
            }
            Code::UnsupportedCompressionType => {
                "they do not support the codec in producer.override.compression.type"
            }
            Code::UnsupportedForMessageFormat => {
                "the topic's message.format.version, or the brokers, do not support its format or \
                 the codec in producer.override.compression.type"
            }
            Code::PolicyViolation => "a policy of the brokers forbids it",
            Code::InvalidTopic => "clients may not write to that topic",
            _ => return Verdict::MayPass,
        })
    }

    /// The failure for [`Verdict::MayPass`], unless an ACL is missing.
    pub fn passing(&self) -> SinkError {
        Acl::Topic("Write", &self.topic).failed(&format!("writing to {}", self.topic), self.code)
    }

    pub fn state_rejected(&self, reason: &str) -> SinkError {
        SinkError::Refused(format!(
            "the brokers refuse a record of rowcast's state for the topic {}: {reason}. Fix: change that setting",
            self.topic
        ))
    }

    pub fn too_large(&self) -> SinkError {
        let Self { topic, bytes, .. } = self;
        let cause = format!(
            "the brokers refuse a record of {bytes} bytes as too large for the topic {topic}"
        );
        UnfitKind::RecordTooLarge.within(None, None, cause)
    }

    pub fn rejected(&self, reason: &str) -> SinkError {
        let cause = format!("the brokers refuse a record for the topic {}: {reason}", self.topic);
        UnfitKind::RecordRejected.within(None, None, cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_batch_that_can_shrink_is_tried_smaller() {
        for (code, records, bytes, is_state, expected) in [
            (Code::MessageSizeTooLarge, 9, 80_000, false, Verdict::SmallerBatches(40_000)),
            (Code::MessageBatchTooLarge, 9, 3_000_000, true, Verdict::SmallerBatches(500_000)),
            (Code::MessageSizeTooLarge, 9, 800, false, Verdict::SmallerBatches(400)),
            (Code::MessageSizeTooLarge, 9, 800, true, Verdict::TooLarge),
            (Code::MessageSizeTooLarge, 1, 80_000, false, Verdict::TooLarge),
            (Code::NotEnoughReplicas, 1, 80, false, Verdict::MayPass),
            (Code::InvalidMessage, 1, 80, false, Verdict::MayPass),
        ] {
            let batch = Undelivered { topic: "t".into(), code, records, bytes };
            assert_eq!(batch.verdict(1_000_000, is_state), expected, "{batch:?}");
        }
    }
}
