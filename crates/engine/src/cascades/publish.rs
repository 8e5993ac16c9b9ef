//! Buffers the changes that a search has found, and notes what they owe to further tables.
//!
//! Invariant: no key goes backwards. The rows were read after every record that the index had
//! seen, and the stream has passed all that they show. A key that has had a record in between is
//! left alone, since that record is the newer one, or else a later cascade follows it.

use std::cell::RefCell;

use rowcast_records::encode::{DerivedChange, Plan, SnapshotMarker};

use super::attribution::{Rivals, Source};
use super::flags;
use super::index::TableIndex;
use super::onward::{self, ParentRow};
use super::search::{Findings, FoundRow, rows_of, values_in};
use crate::comparison::Fingerprint;
use crate::failure::Failure;
use crate::foreign_keys::{Action, ForeignKeys, ParentChange};
use crate::mysql::SnapshotRow;
use crate::position::OwedCascade;
use crate::status::{CascadeCounts, Operation, StatusEvent};
use crate::window::{Author, TopicWatch, Window};
use crate::writer::Writer;

/// MySQL follows no cascade through more tables than this.
pub(super) const MAX_HOPS: u8 = 15;

const UNPUBLISHABLE: &str = "a cascade has changed a row whose change no record can show";
const HIDDEN_PARENT: &str =
    "a cascade came through a column whose values its parent's records do not show";

pub(super) struct Publisher<'p, 'a> {
    pub index: &'p TableIndex,
    pub keys: &'p ForeignKeys,
    pub cascades: &'p [OwedCascade],
    pub watch: &'p RefCell<TopicWatch>,
    pub writer: &'p mut Writer<'a>,
}

impl<'p> Publisher<'p, '_> {
    /// A boundary must follow. Until then, the cascades must still be owed.
    pub async fn publish(&mut self, findings: &Findings) -> Result<(), Failure> {
        let (rows, index) = (rows_of(&findings.chunks), self.index);
        let new_row = |found: &FoundRow| found.new.and_then(|at| rows.get(at));
        let changed =
            Vec::from_iter(findings.rows.iter().map(|it| self.changed_keys(it, new_row(it))));
        let mut plan = None;
        if changed.iter().any(Option::is_some) {
            plan = Some(self.writer.bind_for_snapshot(&index.description).await?);
        }
        let rivals = Rivals::new(index, findings, self.keys, self.writer);
        let mut counts = CascadeCounts { rows_read: rows.len() as u64, changes: 0 };
        let mark = self.writer.committer.buffer().mark();
        for (found, changed) in findings.rows.iter().zip(changed) {
            let (new, old) = (new_row(found), found.old.as_ref().map(|(_, it)| it.row()));
            let source = rivals.source(self.fitting_causes(found, new, changed.as_deref()), old);
            let mut is_published = false;
            if let (Some(plan), Some(_)) = (&plan, changed) {
                is_published = self.write(plan, found, new, source.as_ref()).await?;
            }
            counts.changes += u64::from(is_published);
            self.pass_on(found, new, source, is_published);
        }
        if let Some(plan) = plan.filter(|_| counts.changes > 0) {
            self.note_written(&plan, mark).await?;
        }
        self.writer.io.report(StatusEvent::Cascaded(counts));
        Ok(())
    }

    /// If the row has changed, the names of the foreign keys that have other values in it.
    fn changed_keys(
        &self,
        found: &FoundRow,
        new: Option<&SnapshotRow<'_>>,
    ) -> Option<Vec<&'p str>> {
        let (Some((_, old)), Some(new)) = (&found.old, new) else { return Some(Vec::new()) };
        let TableIndex { shape, format, .. } = self.index;
        let changed = shape.served.iter().filter(|it| {
            format.values(old.row(), &it.columns) != values_in(new, &shape.table, &it.columns)
        });
        let changed = Vec::from_iter(changed.map(|it| it.key.name.as_str()));
        (found.has_new_key || found.is_replaced || !changed.is_empty()).then_some(changed)
    }

    fn causes(&self, found: &FoundRow) -> impl Iterator<Item = (&OwedCascade, Action)> + Clone {
        found.causes.iter().filter_map(|&at| {
            let owed = self.cascades.get(at)?;
            let (_, served) = self.index.shape.served(&owed.cascade.constraint)?;
            Some((owed, Action::of(&served.key, owed.cascade.change)?))
        })
    }

    /// The cascades that have named the row, and that would leave it as it is now. If it has not
    /// changed, they are all of them, since they may have passed through it.
    fn fitting_causes(
        &self,
        found: &FoundRow,
        new: Option<&SnapshotRow<'_>>,
        changed: Option<&[&str]>,
    ) -> impl Iterator<Item = &OwedCascade> {
        let shape = &self.index.shape;
        let fits = move |(OwedCascade { cascade, .. }, action): &(&OwedCascade, Action)| {
            let has_new_values = |row| {
                let served = shape.served(&cascade.constraint);
                served
                    .is_some_and(|(_, it)| values_in(row, &shape.table, &it.columns) == cascade.new)
            };
            match (changed, new) {
                (None, _) => true,
                (Some(_), None) => action.deletes(),
                (Some(changed), Some(row)) => {
                    !action.deletes()
                        && has_new_values(row)
                        && (found.old.is_none() || changed.contains(&cascade.constraint.as_str()))
                }
            }
        };
        self.causes(found).filter(fits).map(|(owed, _)| owed)
    }

    /// Says whether the row has got a record.
    async fn write(
        &mut self,
        plan: &Plan,
        found: &FoundRow,
        new: Option<&SnapshotRow<'_>>,
        source: Option<&Source>,
    ) -> Result<bool, Failure> {
        let old =
            found.old.as_ref().map(|(_, content)| self.index.format.published_row(content.row()));
        // Half of a change of key is still owed if the other key has had a record meanwhile.
        let attempts = match (&old, new) {
            (Some(old), Some(new)) if found.has_new_key => {
                vec![
                    DerivedChange::KeyChange(old, new),
                    DerivedChange::Delete(old),
                    DerivedChange::Create(new),
                ]
            }
            (Some(old), Some(new)) => vec![DerivedChange::Update(old, new)],
            (Some(old), None) => vec![DerivedChange::Delete(old)],
            (None, Some(new)) => vec![DerivedChange::Create(new)],
            (None, None) => Vec::new(),
        };
        let mut info = self.writer.snapshot_source(SnapshotMarker::False);
        source
            .into_iter()
            .for_each(|(event, _)| info.set_derived(event, self.writer.io.system_time()));
        let row = source.map_or(0, |&(_, row)| row);
        for change in attempts {
            let buffer = self.writer.committer.buffer();
            let (mark, size) = (buffer.mark(), buffer.content_size());
            let is_written = self.writer.encode(&info, |context| {
                match plan.write_derived(context, row, &change) {
                    Err(error) if error.is_fault_of_row() => Ok(false),
                    written => written.map(|()| true),
                }
            });
            let is_written = is_written.await?;
            let buffer = self.writer.committer.buffer();
            let keys = Vec::from_iter(buffer.since(mark)?.filter_map(|record| record.key));
            // Only a record of this table, under the very key that it had, may be deleted.
            let is_safe = match (&change, &found.old, keys.first()) {
                (
                    DerivedChange::Delete(_) | DerivedChange::KeyChange(..),
                    Some((old_key, content)),
                    Some(key),
                ) => content.is_proven() && self.index.format.sortable_key(key) == *old_key,
                _ => true,
            };
            let is_newer = |key: &&[u8]| {
                self.watch.borrow_mut().is_written(Fingerprint::of_key(key, plan.key_framing()))
            };
            let has_newer_record =
                keys.iter().map(is_newer).find(|it| !matches!(it, Ok(false))).transpose();
            let has_records = !keys.is_empty();
            match has_newer_record {
                Ok(Some(_)) => buffer.drop_since(mark)?,
                Ok(None) if is_written && is_safe => {
                    let bytes = buffer.content_size() - size;
                    let operation = match change {
                        DerivedChange::Create(_) => Operation::Create,
                        DerivedChange::Delete(_) => Operation::Delete,
                        DerivedChange::Update(..) | DerivedChange::KeyChange(..) => {
                            Operation::Update
                        }
                    };
                    self.writer.count(plan.table(), operation, has_records.into(), bytes);
                    return Ok(has_records);
                }
                Ok(None) | Err(_) => {
                    buffer.drop_since(mark)?;
                    flags::doubt(self.index.name(), UNPUBLISHABLE, self.writer);
                    break;
                }
            }
        }
        Ok(false)
    }

    fn pass_on(
        &mut self,
        found: &FoundRow,
        new: Option<&SnapshotRow<'_>>,
        source: Option<Source>,
        is_published: bool,
    ) {
        let TableIndex { shape, format, .. } = self.index;
        if shape.referring.is_empty() {
            return;
        }
        let causes = Vec::from_iter(
            self.causes(found).map(|(owed, action)| (owed.since, owed.idle_hops, action)),
        );
        let (since, idle_hops) =
            match (causes.iter().map(|it| it.0).min(), causes.iter().map(|it| it.1).min()) {
                (Some(since), Some(hops)) => (since, hops),
                _ => self
                    .cascades
                    .iter()
                    .map(|owed| (owed.since, owed.idle_hops))
                    .min()
                    .unwrap_or_default(),
            };
        let idle_hops = if is_published { 0 } else { idle_hops + 1 };
        let serial = self.writer.committer.position().serial();
        for (key, columns) in shape.referring.iter().filter(|_| idle_hops <= MAX_HOPS) {
            let may_have =
                |change| causes.iter().any(|(.., action)| action.change_for(key) == Some(change));
            let (may_be_deleted, may_be_updated) =
                (may_have(ParentChange::Delete), may_have(ParentChange::Update));
            let Some(columns) = columns else {
                if may_be_deleted || may_be_updated || found.new.is_none() || found.has_new_key {
                    flags::flag_from(Action::all_of(key), HIDDEN_PARENT, self.keys, self.writer);
                }
                continue;
            };
            let row = ParentRow {
                old: found.old.as_ref().and_then(|(_, old)| format.values(old.row(), columns)),
                new: new.and_then(|row| values_in(row, &shape.table, columns)),
                exists: new.is_some(),
                may_be_deleted,
                may_be_updated,
            };
            for mut cascade in onward::cascades(key, row) {
                let is_explained = if cascade.change == ParentChange::Delete {
                    may_be_deleted
                } else {
                    may_be_updated
                };
                cascade.source = source.clone().filter(|_| is_explained);
                let owed = OwedCascade::derived(cascade, since, serial, idle_hops);
                self.writer.committer.position_mut().cascades.add(&key.child, owed);
            }
        }
    }

    /// To a snapshot or a resync of the table, the records are like those of the stream.
    async fn note_written(&mut self, plan: &Plan, mark: usize) -> Result<(), Failure> {
        let name = self.index.name();
        if let Some(Window::Keyed(keys)) = &mut self.writer.runtime(name).borrow_mut().window {
            let records = self.writer.committer.buffer().since(mark)?;
            records.filter_map(|record| record.key).try_for_each(|key| keys.insert(key))?;
        }
        if !self.writer.tables.is_published(name) {
            self.writer.tables.edit(name).published = true;
        }
        self.writer.note_written(plan, Author::Cascade, mark).await
    }
}
