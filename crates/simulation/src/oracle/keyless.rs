//! A consumer of a keyless table's topic, which replays it as a bag of rows.
//!
//! A delete removes a row with the same values. Which values count depends on the reader's schema,
//! so the records are kept, and are replayed for each question.

use super::changes::Place;
use super::envelope::Envelope;
use super::held_row::{HeldRow, Location};
use super::violation::Violation;
use super::violation::ViolationKind::Reordered;
use crate::mysql::table::Table;

pub struct KeylessTopic {
    table: &'static str,
    /// The last `op=t`.
    pub truncation: Option<Location>,
    /// The records after it.
    records: Vec<(Envelope, Location)>,
    /// The place of the last streamed change.
    last: Place,
}

impl KeylessTopic {
    pub fn new(table: &'static str) -> Self {
        Self { table, truncation: None, records: Vec::new(), last: Place::default() }
    }

    pub fn rows(&self, table: Option<&Table>) -> Vec<HeldRow<'_>> {
        let mut rows = Vec::<HeldRow<'_>>::new();
        for &(Envelope { ref before, ref after, .. }, location) in &self.records {
            let old = before
                .as_ref()
                .and_then(|old| rows.iter().position(|it| it.image.equals(old, table)));
            old.map(|index| rows.remove(index));
            rows.extend(after.iter().map(|image| HeldRow {
                image,
                location,
                since: 0,
                is_withdrawn: false,
            }));
        }
        rows
    }

    pub fn last_transaction(&self) -> usize {
        self.last.transaction
    }

    pub fn apply_change(
        &mut self,
        record: Envelope,
        place: Place,
        location: Location,
    ) -> Result<(), Violation> {
        if place <= self.last {
            return Reordered.because(format!(
                "{}: {record} follows a record of transaction {}",
                self.table, self.last.transaction
            ));
        }
        self.last = place;
        self.records.push((record, location));
        Ok(())
    }

    /// For a record of a snapshot or a resync.
    pub fn apply_read(&mut self, record: Envelope, location: Location) {
        self.records.push((record, location));
    }

    pub fn truncate(&mut self, location: Location) {
        self.records.clear();
        self.truncation = Some(location);
    }
}
