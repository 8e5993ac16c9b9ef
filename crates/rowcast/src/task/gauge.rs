//! Counts what is staged, and tells the vitals of it once it is committed.

use std::time::Duration;

use crate::vitals::{Reached, Tally, Vitals};

pub struct Gauge<'a> {
    pub vitals: &'a Vitals,
    /// Of the records that are not yet settled.
    pub open: Tally,
    settled: Tally,
    /// How far the settled records reach, if they have moved on since the last commit.
    pub reached: Option<Reached>,
}

impl<'a> Gauge<'a> {
    pub fn new(vitals: &'a Vitals) -> Self {
        Self { vitals, open: Tally::default(), settled: Tally::default(), reached: None }
    }

    #[inline]
    pub fn settle(&mut self) {
        self.settled += std::mem::take(&mut self.open);
    }

    pub fn commit(&mut self, length: Duration) {
        self.vitals.count_commit(std::mem::take(&mut self.settled), length);
        self.reached.take().into_iter().for_each(|reached| self.vitals.reach(reached));
    }
}
