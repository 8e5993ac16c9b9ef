//! A consumer of a keyless table's topic, which replays it as a bag of rows.

use super::changes::Place;
use super::envelope::{Envelope, Image};
use super::violation::Violation;
use super::violation::ViolationKind::Reordered;

pub struct KeylessTopic {
    table: &'static str,
    rows: Vec<Image>,
    /// The place of the last streamed change.
    last: Place,
}

impl KeylessTopic {
    pub fn new(table: &'static str) -> Self {
        Self { table, rows: Vec::new(), last: Place::default() }
    }

    pub fn rows(&self) -> impl Iterator<Item = &Image> {
        self.rows.iter()
    }

    pub fn last_transaction(&self) -> usize {
        self.last.transaction
    }

    pub fn apply_change(&mut self, record: Envelope, place: Place) -> Result<(), Violation> {
        if place <= self.last {
            return Reordered.because(format!(
                "{}: {record} follows a record of transaction {}",
                self.table, self.last.transaction
            ));
        }
        self.last = place;
        let is_old =
            |row: &Image| record.before.as_ref().is_some_and(|it| it.version == row.version);
        if let Some(index) = self.rows.iter().position(is_old) {
            self.rows.remove(index);
        }
        self.rows.extend(record.after);
        Ok(())
    }

    pub fn apply_read(&mut self, record: Envelope) {
        self.rows.extend(record.after);
    }

    pub fn truncate(&mut self) {
        self.rows.clear();
    }
}
