//! Deletes every key on a topic, ahead of the first record under a table's new key.
//!
//! Invariant: the stored key changes only after the last deletion is committed. So a restart comes
//! here again, and deletes what is left.

use rowcast_records::encode::{EncodeContext, Plan, SnapshotMarker, SourceInfo};
use rowcast_records::error::{RecordError, UnfitKind};

use super::table_writer::Writer;
use crate::commit::Occasion;
use crate::failure::Failure;
use crate::request::KafkaRequest;
use crate::tables::MIXED_KEYS;
use crate::topics::StaleKeys;

impl Writer<'_> {
    pub(super) async fn delete_old_keys(
        &mut self,
        plan: &Plan,
        topic: &str,
    ) -> Result<(), Failure> {
        tracing::warn!(
            "{} has a new key, so its old keys are deleted and its rows are published again",
            plan.table()
        );
        self.notify(Occasion::Barrier).await?;
        let source = self.snapshot_source(SnapshotMarker::Incremental);
        self.withdraw_keyless_records(plan, topic, &source).await?;

        let spans = self.io.kafka(|reply| KafkaRequest::Spans(topic.into(), reply)).await?;
        let digests = self.digests(plan).await?;
        let mut stale_keys = StaleKeys::all(self.io, topic, spans, digests).await?;
        loop {
            let batch = stale_keys.next().await?;
            self.io.check_stop()?;
            for stale in batch.iter().flatten() {
                self.encode_with_priority(&source, |context| plan.write_stale_key(context, stale))
                    .await?;
            }
            self.notify(Occasion::Barrier).await?;
            if batch.is_none() {
                return Ok(());
            }
        }
    }

    /// No delete can name a record that has no key. Only `op=t` tells readers to drop such records.
    async fn withdraw_keyless_records(
        &mut self,
        plan: &Plan,
        topic: &str,
        source: &SourceInfo,
    ) -> Result<(), Failure> {
        let name = plan.table();
        let mut state = self.tables.get(name).cloned().unwrap_or_default();
        let was_keyless = state.topic.is_some() && state.key_schema_id.is_none();
        let is_unknown = state.topic.is_none() || state.key_form.as_deref() == Some(MIXED_KEYS);
        let is_truncated = (was_keyless || is_unknown)
            && self.encode_with_priority(source, |context| plan.write_truncation(context)).await?;
        if was_keyless && !is_truncated {
            let cause = "its earlier records have no key, and its topic takes no op=t to withdraw them, so \
                         schema.change.accept.keys cannot accept its new key";
            return Err(UnfitKind::KeySchemaChanged.at(name, None, cause.into()).into());
        }
        if state.topic.is_none() {
            // What showed that the key is new may not show it after a restart, so the state must.
            (state.topic, state.key_form) = (Some(topic.into()), Some(MIXED_KEYS.into()));
            (state.published, state.key_schema_id) = (true, Some(0));
            self.committer.state_writer().table(name, Some(&state))?;
        }
        Ok(())
    }

    /// Like `encode`, for records that must not wait for the end of the open source transaction.
    async fn encode_with_priority<T>(
        &mut self,
        source: &SourceInfo,
        write: impl Fn(&mut EncodeContext<'_>) -> Result<T, RecordError>,
    ) -> Result<T, Failure> {
        loop {
            match write(&mut EncodeContext { buffer: self.committer.priority_buffer(), source }) {
                Err(RecordError::Needs(need)) => self.answer(*need).await?,
                outcome => return Ok(outcome?),
            }
        }
    }
}
