//! Which of the server's changes are published, and whether the checkpoint says the same.
//!
//! Invariant: after every Kafka commit, a change is published exactly if the checkpoint covers it.
//! So a loss or a repeat is found at the commit that makes it possible, with no crash needed. A held
//! table has a checkpoint of its own.

use std::collections::BTreeMap;

use super::envelope::{Envelope, Image, ValueRules};
use super::stored::{Checkpoint, Stored};
use super::violation::Violation;
use super::violation::ViolationKind::{Lost, Repeated, Torn, WrongRecord};
use crate::mysql::server::Server;
use crate::mysql::table::{Change, KeyKind, Row};
use crate::tables::{self, LARGE_TRANSACTION_CHANGES};

/// A change's place in the binlog.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub transaction: usize,
    pub index: usize,
}

/// What has been published of one change. A change of key is a delete and a create.
#[derive(Clone, Copy, Default, PartialEq)]
struct Published {
    before: bool,
    after: bool,
}

const WHOLE: Published = Published { before: true, after: true };

#[derive(Default)]
pub struct Changes {
    /// The last transaction before the connector's first position.
    pub start: usize,
    /// By transaction, with an entry for each of its changes.
    published: BTreeMap<usize, Vec<Published>>,
}

/// What one Kafka commit has done to the checkpoint of some tables.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub tables: &'a [&'a str],
    pub from: &'a Checkpoint,
    pub to: &'a Checkpoint,
    pub stored: &'a Stored,
}

impl Place {
    /// After all of a transaction's changes.
    pub fn end_of(transaction: usize) -> Self {
        Self { transaction, index: usize::MAX }
    }
}

impl Published {
    fn overlaps(self, other: Self) -> bool {
        self.before && other.before || self.after && other.after
    }
}

/// The index of the logged change that a record tells of, and the part of it.
fn find_change(
    table: &str,
    number: usize,
    record: &Envelope,
    server: &Server,
    rules: ValueRules,
) -> Option<(usize, Published)> {
    let changes = server.transactions.get(number).map_or(&[][..], |it| &it.changes);
    changes.iter().enumerate().find_map(|(index, change)| {
        let definition = server.view(number).get(table).filter(|_| change.table == table)?;
        let shows = |image: &Option<Image>, row: Option<&Row>| match (image, row) {
            (Some(image), Some(row)) => image.shows(row, definition, rules),
            (image, row) => image.is_none() && row.is_none(),
        };
        let (before, after) = (change.before.as_deref(), change.after.as_deref());
        let moves = definition.key != KeyKind::None
            && before.zip(after).is_some_and(|(old, new)| old.id() != new.id());
        let (part, before, after) = match (record.op, moves) {
            ('d', true) => (Published { before: true, after: false }, before, None),
            ('c', true) => (Published { before: false, after: true }, None, after),
            ('c', false) if before.is_none() => (WHOLE, before, after),
            ('d', false) if after.is_none() => (WHOLE, before, after),
            ('u', false) if before.is_some() && after.is_some() => (WHOLE, before, after),
            _ => return None,
        };
        (shows(&record.before, before) && shows(&record.after, after)).then_some((index, part))
    })
}

impl Changes {
    /// Finds the change that a streamed record tells of, and notes that it is published.
    pub fn publish(
        &mut self,
        table: &str,
        number: usize,
        record: &Envelope,
        server: &Server,
        rules: ValueRules,
    ) -> Result<Place, Violation> {
        let found = find_change(table, number, record, server, rules);
        let Some((index, part)) = found else {
            return WrongRecord.because(format!("{table}: no change was made like {record}"));
        };
        let all = self.published.entry(number);
        let published = &mut all.or_insert_with(|| {
            vec![Published::default(); server.transactions[number].changes.len()]
        })[index];
        if published.overlaps(part) {
            return Repeated.because(format!("{table}: {record} is published twice"));
        }
        published.before |= part.before;
        published.after |= part.after;
        Ok(Place { transaction: number, index })
    }

    /// Whether the record tells of a logged change that is not yet published.
    pub fn awaits(
        &self,
        table: &str,
        number: usize,
        record: &Envelope,
        server: &Server,
        rules: ValueRules,
    ) -> bool {
        find_change(table, number, record, server, rules).is_some_and(|(index, part)| {
            !self.published.get(&number).is_some_and(|all| all[index].overlaps(part))
        })
    }

    /// Call it after each Kafka commit, so that every table is in one step.
    pub fn check(&self, step: Step<'_>, server: &Server) -> Result<(), Violation> {
        let Step { from: earlier, to: checkpoint, .. } = step;
        if let Some(number) = earlier.done.difference(&checkpoint.done).next() {
            return Repeated
                .because(format!("the checkpoint went back before transaction {number}"));
        }
        for &number in checkpoint.done.difference(&earlier.done) {
            if number > server.last_logged() {
                return Lost.because(format!("the checkpoint has {number}, which is yet to come"));
            }
            let is_new = |change: &Change, nth| nth >= earlier.changes_done(number, change.table);
            if let Some(change) = self.first_missing(number, is_new, step, server) {
                let is_invalid = change.rows().any(|row| row.has_invalid_date());
                let why = if is_invalid { "cannot be cast" } else { "is not published" };
                return Lost.because(format!(
                    "the checkpoint has passed transaction {number}, whose change {change} {why}"
                ));
            }
        }
        let is_begun = |number: &&usize| {
            !checkpoint.done.contains(number)
                && self
                    .with_progress(**number, step, server)
                    .any(|(.., it)| it != Published::default())
        };
        let split = checkpoint.splits.keys().filter(|number| !checkpoint.done.contains(number));
        for &number in self.published.keys().filter(is_begun).chain(split) {
            self.check_unfinished(number, step, server)?;
        }
        Ok(())
    }

    /// For a transaction that the checkpoint has not passed, and of which something is committed.
    fn check_unfinished(
        &self,
        number: usize,
        step: Step<'_>,
        server: &Server,
    ) -> Result<(), Violation> {
        let Step { from: earlier, to: checkpoint, .. } = step;
        let changes = &server.transactions[number].changes;
        let split = checkpoint.splits.get(&number);
        if split.is_none() || changes.len() < LARGE_TRANSACTION_CHANGES {
            return match self.first_missing(number, |_, _| true, step, server) {
                Some(change) => Torn.because(format!(
                    "a part of transaction {number} is committed, without its change {change}"
                )),
                None => Repeated.because(format!(
                    "transaction {number} is committed ahead of the checkpoint, so a crash repeats it"
                )),
            };
        }
        let count = |of: &Checkpoint, table: &str| of.changes_done(number, table);
        let is_newly_done = |change: &Change, nth: usize| {
            (count(earlier, change.table)..count(checkpoint, change.table)).contains(&nth)
        };
        if let Some(change) = self.first_missing(number, is_newly_done, step, server) {
            return Lost.because(format!(
                "the split of transaction {number} has passed {change}, which is not published"
            ));
        }
        let mut changes = self.with_progress(number, step, server);
        let is_ahead = |(change, nth, published): &(&Change, usize, Published)| {
            *published != Published::default() && *nth >= count(checkpoint, change.table)
        };
        match changes.find(is_ahead) {
            Some((change, ..)) => Repeated.because(format!(
                "{change} is committed ahead of the split of transaction {number}, so a crash repeats it"
            )),
            None => Ok(()),
        }
    }

    /// The first of the changes that `is_due` picks which must have a record by now, and has none.
    fn first_missing<'s>(
        &self,
        number: usize,
        is_due: impl Fn(&Change, usize) -> bool,
        step: Step<'_>,
        server: &'s Server,
    ) -> Option<&'s Change> {
        let (logged_at, stored) = (server.logged_at(number), step.stored);
        let needs_record = |change: &Change| {
            // A keyless table's change is dropped or held while the table awaits a snapshot.
            let is_in_snapshot = |table| {
                tables::key_of(table) == KeyKind::None && stored.recent_status(table).has_snapshot
            };
            // Rows that cannot be named are passed over if the table is about to be read anyway.
            let is_passed_over = |table| {
                server.needs_stored_definition(logged_at)
                    && !stored.settled_definitions.contains(table)
                    && stored.recent_status(table).work.is_some()
            };
            logged_at > self.start && !is_passed_over(change.table) && !is_in_snapshot(change.table)
        };
        self.with_progress(number, step, server).find_map(|(change, nth, published)| {
            (published != WHOLE && is_due(change, nth) && needs_record(change)).then_some(change)
        })
    }

    /// Each change of the transaction to the step's tables, how many of its table's precede it, and
    /// what is published of it.
    fn with_progress<'s>(
        &self,
        number: usize,
        step: Step<'_>,
        server: &'s Server,
    ) -> impl Iterator<Item = (&'s Change, usize, Published)> {
        let (published, mut counts) = (self.published.get(&number), BTreeMap::<_, usize>::new());
        let changes = server.transactions[number].changes.iter().enumerate();
        changes.filter(move |(_, change)| step.tables.contains(&change.table)).map(
            move |(index, change)| {
                let count = counts.entry(change.table).or_default();
                *count += 1;
                (change, *count - 1, published.map(|all| all[index]).unwrap_or_default())
            },
        )
    }
}
