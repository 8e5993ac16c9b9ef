//! Decides what follows when the brokers do not take a batch of records.

use rdkafka::types::RDKafkaErrorCode as Code;
use rowcast_records::error::{Detail, UnfitKind};

use super::errors::Acl;
use crate::error::SinkError;

/// The producer has one batch size for all topics. A state topic that needs a smaller size than this
/// is refused, since that size would slow down every table.
const MIN_STATE_BATCH_BYTES: usize = 16 << 10;

/// Records of one partition that failed together.
#[derive(Debug)]
pub(super) struct FailedBatch {
    pub topic: String,
    pub code: Code,
    pub records: usize,
    /// The size of the records' keys and values.
    pub bytes: usize,
}

/// Why a batch failed, as far as that decides what to do next.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// The same batch may be taken later.
    Transient,
    /// The batch is too large, but its records may fit in batches of this size.
    BatchTooLarge(usize),
    RecordTooLarge,
    /// A record will never be taken, for this reason. The broker's own reason is not shown, since
    /// it quotes the record's timestamp.
    Rejected(&'static str),
}

impl FailedBatch {
    /// Counts one more record, which failed with `code`.
    pub fn add(&mut self, code: Code, bytes: usize) {
        // A sound record gets this code when another record of its batch is invalid.
        if self.code == Code::InvalidDifferentRecord {
            self.code = code;
        }
        self.records += 1;
        self.bytes += bytes;
    }

    pub fn is_transient(&self) -> bool {
        self.cause(0, false) == Cause::Transient
    }

    /// Whether the same records may be taken if they are not compressed.
    pub fn blames_codec(&self) -> bool {
        matches!(self.code, Code::UnsupportedCompressionType | Code::UnsupportedForMessageFormat)
    }

    /// `batch_bytes` is the producer's batch size. `is_state` says that the topic is a state topic.
    pub fn cause(&self, batch_bytes: usize, is_state: bool) -> Cause {
        Cause::Rejected(match self.code {
            Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => {
                let half = self.bytes.min(batch_bytes) / 2;
                let least = if is_state { MIN_STATE_BATCH_BYTES } else { 1 };
                let can_split = self.records > 1 && half >= least;
                return if can_split { Cause::BatchTooLarge(half) } else { Cause::RecordTooLarge };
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
            Code::UnsupportedCompressionType | Code::UnsupportedForMessageFormat => {
                "the topic's message.format.version, or the brokers, do not support its format"
            }
            Code::PolicyViolation => "a policy of the brokers forbids it",
            Code::InvalidTopic => "clients may not write to that topic",
            _ => return Cause::Transient,
        })
    }

    /// The error for [`Cause::Transient`]. It names the ACL instead, if a missing ACL is the cause.
    pub fn transient_error(&self) -> SinkError {
        Acl::Topic("Write", &self.topic).failed(&format!("writing to {}", self.topic), self.code)
    }

    /// The error for [`Cause::RecordTooLarge`] on a topic that is no state topic.
    pub fn too_large_error(&self) -> SinkError {
        let Self { topic, bytes, .. } = self;
        let cause = format!(
            "the brokers refuse a record of {bytes} bytes as too large for the topic {topic}"
        );
        let detail = Detail::Size { topic: topic.clone(), bytes: *bytes };
        UnfitKind::RecordTooLarge.within(None, None, cause).with(detail).into()
    }

    /// The error for [`Cause::Rejected`] on a topic that is no state topic.
    pub fn rejected_error(&self, reason: &str) -> SinkError {
        let cause = format!("the brokers refuse a record for the topic {}: {reason}", self.topic);
        let detail = match self.code {
            Code::InvalidTimestamp => Detail::Topic(self.topic.clone()),
            _ => Detail::None,
        };
        UnfitKind::RecordRejected.within(None, None, cause).with(detail).into()
    }

    /// The error for [`Cause::Rejected`] on a state topic.
    pub fn state_rejected_error(&self, reason: &str) -> SinkError {
        SinkError::Refused(format!(
            "the brokers refuse a record of rowcast's state for the topic {}: {reason}. Fix: change that setting",
            self.topic
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_batch_that_can_shrink_is_tried_smaller() {
        for (code, records, bytes, is_state, expected) in [
            (Code::MessageSizeTooLarge, 9, 80_000, false, Cause::BatchTooLarge(40_000)),
            (Code::MessageBatchTooLarge, 9, 3_000_000, true, Cause::BatchTooLarge(500_000)),
            (Code::MessageSizeTooLarge, 9, 800, false, Cause::BatchTooLarge(400)),
            (Code::MessageSizeTooLarge, 9, 800, true, Cause::RecordTooLarge),
            (Code::MessageSizeTooLarge, 1, 80_000, false, Cause::RecordTooLarge),
            (Code::NotEnoughReplicas, 1, 80, false, Cause::Transient),
            (Code::InvalidMessage, 1, 80, false, Cause::Transient),
        ] {
            let batch = FailedBatch { topic: "t".into(), code, records, bytes };
            assert_eq!(batch.cause(1_000_000, is_state), expected, "{batch:?}");
        }
    }
}
