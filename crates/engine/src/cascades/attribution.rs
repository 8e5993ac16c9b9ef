//! Decides which logged transaction a derived change names as its source.
//!
//! A search sees only that a row has changed. The cascade that named the row is the cause unless a
//! *rival*, which is an owed cascade of another transaction, could have changed it instead:
//!
//! - A later one could, if the row was written after the first cascade.
//! - An earlier one could, by another foreign key, or if the parent was written again in between.
//!
//! The stream has passed all that the rows show, so every rival is known. In doubt, no source is named.

use std::collections::BTreeMap;
use std::rc::Rc;

use rowcast_casting::TableName;
use rowcast_records::decode::KeyValue;
use rowcast_records::encode::EventSource;

use super::index::TableIndex;
use super::search::Findings;
use crate::foreign_keys::ForeignKeys;
use crate::position::OwedCascade;
use crate::writer::Writer;

/// A rows event, and the index of a change in it.
pub(super) type Source = (Rc<EventSource>, u32);

pub(super) struct Rivals<'i> {
    index: &'i TableIndex,
    /// Those that are still in the tables above, and so could reach any row.
    above: Option<Serials>,
    /// Those that the search has not finished, by their foreign keys' places and [`exact`] values.
    beside: BTreeMap<(usize, Vec<KeyValue>), Serials>,
    /// The last transactions that wrote a row of the table, and of one of its parents.
    written_in: u64,
    parents_written_in: u64,
}

/// The first and the last transaction of some cascades.
#[derive(Clone, Copy)]
struct Serials {
    first: u64,
    last: u64,
}

impl Serials {
    /// Cascades from before the session all have the serial 0, and their order is not known.
    fn of(owed: &OwedCascade) -> Self {
        Self { first: owed.since, last: owed.since.max(1) }
    }

    fn join(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }
}

impl<'i> Rivals<'i> {
    pub fn new(
        index: &'i TableIndex,
        findings: &Findings,
        keys: &ForeignKeys,
        writer: &mut Writer<'_>,
    ) -> Self {
        let (name, own_keys) = (index.name(), keys.of_child(index.name()));
        let mut written_in = |name: &TableName| match writer.tables.captures(name) {
            true => writer.runtime(name).borrow().written_in,
            false => u64::MAX,
        };
        let parents_written_in = match own_keys {
            [key] => written_in(&key.parent),
            _ => u64::MAX,
        };
        let written_in = written_in(name);

        let owed = &writer.committer.position().cascades;
        let tables = own_keys.iter().flat_map(|key| keys.at_or_above(&key.parent));
        let mut above =
            tables.flat_map(|it| owed.of_table(it)).map(Serials::of).reduce(Serials::join);
        if owed.has_flag(name)
            || writer.tables.get(name).is_some_and(|it| it.phase.flag().is_some())
        {
            above = Some(Serials { first: 0, last: u64::MAX });
        }
        let mut beside = BTreeMap::<_, Serials>::new();
        for it in owed.of_table(name).filter(|it| findings.progress.get(&it.id) != Some(&None)) {
            if let (Some((place, _)), Some(old)) =
                (index.shape.served(&it.cascade.constraint), &it.cascade.old)
            {
                let serials = beside.entry((place, exact(old))).or_insert(Serials::of(it));
                *serials = serials.join(Serials::of(it));
            }
        }
        Self { index, above, beside, written_in, parents_written_in }
    }

    /// `causes` have named the row and fit its change. `old` is the row as the index has it.
    pub fn source<'c>(
        &self,
        mut causes: impl Iterator<Item = &'c OwedCascade>,
        old: Option<&[u8]>,
    ) -> Option<Source> {
        let cause = causes.next()?;
        let source = cause.cascade.source.as_ref()?;
        let is_same = |other: &OwedCascade| {
            other
                .cascade
                .source
                .as_ref()
                .is_some_and(|(event, _)| event.transaction() == source.0.transaction())
        };
        let references = old.into_iter().flat_map(|row| self.index.values_of(row)).enumerate();
        let beside =
            references.filter_map(|(place, values)| self.beside.get(&(place, exact(&values?))));
        let is_rival = |Serials { first, last }: &Serials| {
            *last > cause.since && self.written_in >= cause.since
                || *first < cause.since && self.parents_written_in >= *first
        };
        (causes.all(is_same) && !self.above.iter().chain(beside).any(is_rival))
            .then(|| source.clone())
    }
}

/// Only the server can tell whether two strings differ, so only the numbers are kept.
fn exact(values: &[KeyValue]) -> Vec<KeyValue> {
    values.iter().filter(|it| matches!(it, KeyValue::Number(_))).cloned().collect()
}
