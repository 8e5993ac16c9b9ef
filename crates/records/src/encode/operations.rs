//! Which kinds of record reach a table's topic, after the skipped operations and the transforms.

use super::plan::Plan;
use crate::error::RecordError;
use crate::framing::Framing;
use crate::schema::envelope::RecordKind;
use crate::template::source::Side;

impl Plan {
    pub fn publishes_snapshot_rows(&self) -> Result<bool, RecordError> {
        self.reaches_topic(RecordKind::Read)
    }

    /// Whether a transform chooses partitions by hashing, so that a key's records are in no order.
    pub fn scatters_keys(&self) -> Result<bool, RecordError> {
        Ok(self.template(RecordKind::Create)?.is_some_and(|template| template.scatters_keys()))
    }

    pub fn key_framing(&self) -> Framing {
        self.format().framing(Side::Key)
    }

    pub fn publishes_inserts(&self) -> bool {
        !self.format().skips('c')
    }

    pub fn publishes_updates(&self) -> Result<bool, RecordError> {
        Ok(!self.format().skips('u') && self.reaches_topic(RecordKind::Update)?)
    }

    /// Whether a deleted row gives a record that says so, if only a tombstone.
    pub fn publishes_deletes(&self) -> Result<bool, RecordError> {
        let has_tombstone = self.has_tombstones() && !self.layout.key.is_empty();
        Ok(!self.format().skips('d')
            && (self.reaches_topic(RecordKind::Delete)?
                || has_tombstone && self.reaches_topic(RecordKind::Tombstone)?))
    }

    /// Whether a snapshot can withdraw the topic's earlier records with `op=t`. It does that even
    /// where the binlog's `TRUNCATE` is skipped.
    pub fn publishes_truncations(&self) -> Result<bool, RecordError> {
        self.reaches_topic(RecordKind::Truncate)
    }

    fn reaches_topic(&self, kind: RecordKind) -> Result<bool, RecordError> {
        match self.template(kind) {
            Ok(template) => Ok(template.is_some_and(|it| Some(&*it.topic) == self.route.topic())),
            // A transform refuses this kind of record, and the stream halts if it ever meets one.
            Err(RecordError::Unfit(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }
}
