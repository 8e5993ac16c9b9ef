//! The last two stages of a resync: it deletes the extra rows, and publishes the others that differ.

use std::collections::{BTreeSet, VecDeque};

use foldhash::HashMap;
use rowcast_records::decode::StaleKey;
use rowcast_records::encode::{EncodeContext, Plan, SnapshotMarker};

use super::comparing::TableNotes;
use super::findings::{Findings, WantedRows};
use super::segments::Range;
use super::target::Target;
use super::verdict::Verdict;
use crate::comparison::{Fingerprint, Identity};
use crate::failure::Failure;
use crate::mysql::{Index, Rows, SnapshotRow, TableDescription};
use crate::state::RepairedRows;
use crate::status::Operation;
use crate::topics::StaleKeys;
use crate::window::{Author, KeySet};
use crate::writer::Writer;

pub(super) struct Publishing<'a> {
    /// The rows to delete. They come first, since a new row may need a unique value of a deleted one.
    pub stale_keys: Option<StaleKeys<'a>>,
    /// What is left to read. The first range starts where the last chunk ended.
    pub ranges: VecDeque<Range>,
    /// The indexes that the ranges refer to.
    pub indexes: Option<Vec<Index>>,
    different: KeySet,
    missing: Vec<KeySet>,
    missing_copies: HashMap<Fingerprint, u64>,
    /// Whether a row that would halt the connector is left out instead.
    passes_over_faults: bool,
    /// The fault of the first row that was left out.
    pub fault: Option<Failure>,
    pub needs_another_pass: bool,
}

impl<'a> Publishing<'a> {
    pub fn new(
        writer: &Writer<'a>,
        target: &Target,
        findings: Findings,
        verdict: &Verdict,
        table: TableNotes,
        passes_over_faults: bool,
    ) -> Result<Self, Failure> {
        let Findings { different, missing, expired, missing_copies, stale, .. } = findings;
        let missing = [(verdict.publishes_missing, missing), (verdict.publishes_expired, expired)];
        let missing =
            Vec::from_iter(missing.into_iter().filter_map(|(is_owed, it)| is_owed.then_some(it)));
        let wanted = missing.iter().chain([&different]);
        let segments = BTreeSet::from_iter(wanted.flat_map(|it| it.segments.iter().copied()));
        let stale_keys =
            StaleKeys::at(writer.io, &target.topic.name, stale, target.digests.clone())?;
        Ok(Self {
            stale_keys: verdict.deletes_extra.then_some(stale_keys),
            ranges: table.segments.ranges(&segments),
            indexes: table.indexes,
            different: different.keys,
            missing: missing.into_iter().map(|WantedRows { keys, .. }| keys).collect(),
            missing_copies,
            passes_over_faults,
            fault: table.unnamed_row,
            needs_another_pass: findings.needs_another_pass || table.has_uncompared_rows,
        })
    }

    pub fn leave_rest_to_next_pass(&mut self) {
        self.ranges.clear();
        self.needs_another_pass = true;
    }

    pub fn needs_rows(&self) -> bool {
        self.stale_keys.as_ref().is_none_or(StaleKeys::is_finished) && !self.ranges.is_empty()
    }

    /// Publishes each of the rows that was found to differ, unless the stream has changed it since.
    pub async fn take_rows(
        &mut self,
        writer: &mut Writer<'a>,
        target: &mut Target,
        description: &TableDescription,
        rows: &Rows,
    ) -> Result<(), Failure> {
        let plan = writer.bind_for_snapshot(description).await?;
        if writer.tables.is_invalidated(&target.name) {
            self.needs_another_pass = true;
            return Ok(());
        }
        let (source, mut repaired) =
            (writer.snapshot_source(SnapshotMarker::Incremental), RepairedRows::default());
        let buffer = writer.committer.buffer();
        let (mark, size_before) = (buffer.mark(), buffer.content_size());
        for row in rows.iter() {
            let Some(count) = self.count_for(target, &row, &mut repaired)? else { continue };
            let write = |context: &mut EncodeContext<'_>| match plan
                .write_snapshot_row(context, &row)
            {
                Err(error) if self.passes_over_faults && error.is_fault_of_row() => Ok(Some(error)),
                written => written.map(|()| None),
            };
            match writer.encode(&source, write).await? {
                None => *count += 1,
                Some(error) => drop(self.fault.get_or_insert_with(|| error.into())),
            }
        }
        let bytes = writer.committer.buffer().content_size() - size_before;
        writer.count(&target.name, Operation::Read, repaired.missing + repaired.different, bytes);
        writer.tables.edit_snapshot(&target.name, |resync| resync.repaired += repaired);
        writer.note_written(&plan, Author::Read, mark).await
    }

    /// If the row is to be published, the one of the `counts` that it belongs to.
    fn count_for<'c>(
        &mut self,
        target: &mut Target,
        row: &SnapshotRow<'_>,
        counts: &'c mut RepairedRows,
    ) -> Result<Option<&'c mut u64>, Failure> {
        let (is_keyed, framing) = (target.plan.is_keyed(), target.plan.key_framing());
        let identity = match is_keyed {
            true => {
                target.digester()?.key(row).map(|key| key.map(|key| Identity::of(key, framing, 0)))
            }
            false => target
                .digester()?
                .row(row)
                .map(|it| it.map(|(_, digest)| Identity::of(&[], framing, digest))),
        };
        let fingerprint = match identity {
            Ok(Some(identity)) => identity.fingerprint,
            Err(error) if !error.is_fault_of_row() => return Err(error.into()),
            _ => return Ok(None),
        };
        let mut is_missing = false;
        for keys in &mut self.missing {
            is_missing = is_missing || keys.contains(fingerprint)?;
        }
        if !is_missing && !self.different.contains(fingerprint)? {
            return Ok(None);
        }
        if target.watch.borrow_mut().has_changed(fingerprint)? {
            // A keyed row's new record is all that it needs, but a keyless row must be counted again.
            self.needs_another_pass |= !is_keyed;
            return Ok(None);
        }
        match self.missing_copies.get_mut(&fingerprint) {
            Some(0) => return Ok(None),
            Some(copies) => *copies -= 1,
            None => {}
        }
        Ok(Some(if is_missing { &mut counts.missing } else { &mut counts.different }))
    }
}

/// Deletes each of the rows, unless its key has been written since the resync began.
pub(super) async fn delete(
    writer: &mut Writer<'_>,
    target: &Target,
    stale_keys: &[StaleKey],
) -> Result<(), Failure> {
    let (plan, source): (&Plan, _) =
        (&target.plan, writer.snapshot_source(SnapshotMarker::Incremental));
    let buffer = writer.committer.buffer();
    let (mut extra, mark, size_before) = (0, buffer.mark(), buffer.content_size());
    for stale in stale_keys {
        if let Some(key) = stale.key.as_ref().filter(|_| plan.is_keyed())
            && target.watch.borrow_mut().is_written(Fingerprint::of_key(key, plan.key_framing()))?
        {
            continue;
        }
        writer.encode(&source, |context| plan.write_stale_key(context, stale)).await?;
        extra += 1;
    }
    let bytes = writer.committer.buffer().content_size() - size_before;
    writer.count(&target.name, Operation::Delete, extra, bytes);
    writer.tables.edit_snapshot(&target.name, |resync| resync.repaired.extra += extra);
    writer.note_written(plan, Author::Read, mark).await
}
