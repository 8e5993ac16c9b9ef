//! The verifications that have been requested over HTTP: which wait, which run, and what they found.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::clock::now_micros;
use crate::stop::Stop;

/// Tables that are verified together share one reading of the connector's state.
const TABLES_PER_BATCH: usize = 100;

/// A table's latest verification.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Verification {
    pub state: Verdict,
    /// Both times are in milliseconds since 1970.
    pub requested_millis: u64,
    pub ended_millis: Option<u64>,
    /// What `rowcast verify` prints for the table, or why it failed.
    pub message: Option<String>,
    /// The table's entry in `rowcast verify --json`.
    pub report: Option<Json>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    #[default]
    Queued,
    Running,
    Equal,
    Different,
    /// The table is held, or has rows that could not be judged.
    Inconclusive,
    Cancelled,
    /// A later release's state also reads as this.
    #[serde(other)]
    Failed,
}

/// The verifications of one connector, by `db.table`.
#[derive(Default)]
pub(crate) struct Verifications {
    by_table: BTreeMap<String, Verification>,
    /// Ends the batch that is being verified. It is `None` while no thread serves the queue.
    batch_stop: Option<Stop>,
}

impl Verification {
    pub fn ended(state: Verdict, message: String, report: Option<Json>) -> Self {
        let ended_millis = Some(now_micros() / 1000);
        Self { state, requested_millis: 0, ended_millis, message: Some(message), report }
    }

    pub fn has_ended(&self) -> bool {
        self.ended_millis.is_some()
    }
}

impl Verifications {
    pub fn get(&self, table: &str) -> Option<&Verification> {
        self.by_table.get(table)
    }

    /// Returns whether the caller must start a thread that serves the queue.
    pub fn queue(&mut self, tables: Vec<String>, requested_millis: u64) -> bool {
        let queued = Verification { requested_millis, ..Verification::default() };
        self.by_table.extend(tables.into_iter().map(|table| (table, queued.clone())));
        let is_served = self.batch_stop.is_some();
        self.batch_stop.get_or_insert_default();
        !is_served
    }

    pub fn cancel(&mut self, is_meant: impl Fn(&str) -> bool) {
        for (_, it) in self.by_table.iter_mut().filter(|it| !it.1.has_ended() && is_meant(it.0)) {
            self.batch_stop.iter().filter(|_| it.state == Verdict::Running).for_each(Stop::request);
            (it.state, it.ended_millis) = (Verdict::Cancelled, Some(now_micros() / 1000));
        }
    }

    /// The tables that the last batch left unfinished come again. After `None` the thread must end.
    pub fn next_batch(&mut self) -> Option<(Vec<String>, Stop)> {
        let unfinished = self.by_table.iter_mut().filter(|(_, it)| !it.has_ended());
        let mut batch = Vec::new();
        for (table, verification) in unfinished.take(TABLES_PER_BATCH) {
            verification.state = Verdict::Running;
            batch.push(table.clone());
        }
        self.batch_stop = (!batch.is_empty()).then(Stop::default);
        Some((batch, self.batch_stop.clone()?))
    }

    /// The result is dropped if the table has been cancelled or requested again meanwhile.
    pub fn finish(&mut self, table: &str, result: Verification) {
        if let Some(it) = self.by_table.get_mut(table).filter(|it| it.state == Verdict::Running) {
            *it = Verification { requested_millis: it.requested_millis, ..result };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cancellation_ends_the_batch_and_its_other_tables_are_verified_all_the_same() {
        let (mut all, names) = (Verifications::default(), |it: &[&str]| it.join(" "));
        let equal = || Verification::ended(Verdict::Equal, String::new(), None);
        assert!(all.queue(["a", "b", "c"].map(String::from).into(), 1));
        let (_, stop) = all.next_batch().unwrap();
        assert!(!all.queue(vec!["c".into()], 2));
        all.cancel(|table| table == "a");
        ["a", "c"].into_iter().for_each(|table| all.finish(table, equal()));
        assert!(stop.is_requested());

        let (batch, stop) = all.next_batch().unwrap();
        assert_eq!((batch.join(" "), stop.is_requested()), (names(&["b", "c"]), false));
        batch.iter().for_each(|table| all.finish(table, equal()));
        assert!(all.next_batch().is_none());
        let ends = ["a", "c"].map(|it| all.get(it).map(|it| (it.state, it.requested_millis)));
        assert_eq!(ends, [Some((Verdict::Cancelled, 1)), Some((Verdict::Equal, 2))]);
        assert!(all.queue(vec!["a".into()], 3));
    }
}
