//! What a running connector tells of itself, for `/health`, `/metrics` and statuses.
//!
//! Invariant: the lag is the age of the last moment up to which all is known to be published. It is
//! worked out when it is asked for, so it grows while the connector is stuck, halted or paused.

pub mod metrics;
mod probe;
mod report;

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use prometheus::Histogram;
use rowcast_sink::{Awaited, Waits};

pub use self::probe::Probe;
pub use self::report::{Operation, Report, State, Tables, Tally};
use crate::config::secrets::Resolved;
use crate::failure::Failure;

/// A healthy broker or registry answers within this, even on a busy machine.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub struct Vitals {
    readings: Mutex<Readings>,
    commit_times: Option<Histogram>,
}

#[derive(Default)]
struct Readings {
    report: Report,
    reached: Option<Reached>,
    retention: Option<Duration>,
    /// The topics that were written since they were last taken.
    topics: BTreeSet<String>,
    hidden: Resolved,
    waits: Waits,
    /// What held the connector up, until it gets on again. One wait that ends may just have timed out.
    stalled_on: Option<Awaited>,
}

/// A moment up to which all of the server's changes are published.
#[derive(Clone, Copy)]
pub struct Reached {
    pub micros: u64,
    /// If the server had nothing more then, how long it may take to say so again.
    pub quiet_for: Duration,
}

pub fn now_micros() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64
}

impl Reached {
    pub fn commit(micros: u64) -> Self {
        Self { micros, quiet_for: Duration::ZERO }
    }

    fn lag(self, now_micros: u64) -> Duration {
        let age = Duration::from_micros(now_micros.saturating_sub(self.micros));
        if age <= self.quiet_for { Duration::ZERO } else { age }
    }
}

impl Report {
    /// A binlog is kept for `retention` after its last write, which is no earlier than `reached`.
    pub fn with_lag(self, reached: Option<Reached>, retention: Option<Duration>) -> Self {
        let lag = reached.map(|reached| reached.lag(now_micros()).as_secs_f64());
        let margin = retention.zip(lag).map(|(retention, lag)| retention.as_secs_f64() - lag);
        Self { lag_seconds: lag, purge_margin_seconds: margin, ..self }
    }
}

impl Readings {
    fn stall(&mut self) -> Option<&'static str> {
        if self.report.state != State::Running {
            return None;
        }
        self.stalled_on = self.waits.longer_than(LONGEST_WAIT).or(self.stalled_on);
        self.stalled_on.map(|awaited| match awaited {
            Awaited::Kafka => "the connector is waiting for Kafka, which does not answer",
            Awaited::Registry => {
                "the connector is waiting for the schema registry, which does not answer"
            }
        })
    }
}

impl Vitals {
    pub fn new(name: &str) -> Self {
        let report = Report { name: name.into(), ..Report::default() };
        Self {
            readings: Readings { report, ..Readings::default() }.into(),
            commit_times: metrics::commit_times(name),
        }
    }

    fn readings(&self) -> MutexGuard<'_, Readings> {
        self.readings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The readings, for a change which shows that nothing holds the connector up any more.
    fn progressing(&self) -> MutexGuard<'_, Readings> {
        let mut readings = self.readings();
        readings.stalled_on = None;
        readings
    }

    pub fn report(&self) -> Report {
        let mut readings = self.readings();
        let cause = readings.report.cause.as_deref().map(|cause| readings.hidden.undo(cause));
        let mut report = Report { cause, ..readings.report.clone() };
        for cause in report.tables.deferred_causes.values_mut() {
            *cause = readings.hidden.undo(cause);
        }
        if let Some(stall) = readings.stall() {
            (report.state, report.cause) = (State::Retrying, Some(stall.into()));
        }
        report.with_lag(readings.reached, readings.retention)
    }

    /// Call it on the thread that runs the connector. Its long waits then show in reports.
    pub fn watch_this_thread(&self) {
        self.readings().waits = Waits::of_this_thread();
    }

    /// Why a running connector is held up, if Kafka or the registry has long kept it waiting.
    pub fn stall(&self) -> Option<&'static str> {
        self.readings().stall()
    }

    /// No cause will show what these stand for.
    pub fn hide(&self, placeholders: Resolved) {
        self.readings().hidden = placeholders;
    }

    pub fn enter(&self, state: State) {
        let report = &mut self.progressing().report;
        (report.state, report.cause, report.halt) = (state, None, None);
    }

    pub fn retry_after(&self, failure: &Failure) {
        let report = &mut self.readings().report;
        (report.state, report.cause) = (State::Retrying, Some(failure.to_string()));
        report.retries += 1;
    }

    pub fn fail(&self, failure: &Failure) {
        let report = &mut self.readings().report;
        (report.state, report.cause) = (State::Failed, Some(failure.to_string()));
        if let Failure::Halted(halt) = failure {
            (report.state, report.halt) = (State::Halted, Some(halt.code.name().into()));
            *report.halts.entry(halt.code.name().into()).or_default() += 1;
        }
    }

    pub fn count_commit(&self, published: Tally, length: Duration) {
        self.commit_times.iter().for_each(|times| times.observe(length.as_secs_f64()));
        let report = &mut self.progressing().report;
        report.published += published;
        report.commits += 1;
        report.commit_seconds += length.as_secs_f64();
    }

    pub fn reach(&self, reached: Reached) {
        self.progressing().reached = Some(reached);
    }

    /// At a start. A checkpoint's last commit is older than a quiet that was heard since.
    pub fn reach_at_least(&self, reached: Reached) {
        let known = &mut self.readings().reached;
        *known = known.filter(|known| known.micros > reached.micros).or(Some(reached));
    }

    pub fn set_retention(&self, retention: Option<Duration>) {
        self.readings().retention = retention;
    }

    pub fn set_tables(&self, tables: Tables) {
        self.readings().report.tables = tables;
    }

    pub fn note_topics<'a>(&self, topics: impl Iterator<Item = &'a str>) {
        self.readings().topics.extend(topics.map(String::from));
    }

    pub fn take_topics(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.readings().topics)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lag_is_none_only_while_the_server_keeps_saying_so() {
        let quiet = Reached { micros: 10_000_000, quiet_for: Duration::from_secs(2) };
        assert_eq!(quiet.lag(11_500_000), Duration::ZERO);
        assert_eq!(quiet.lag(15_000_000), Duration::from_secs(5));
        assert_eq!(Reached::commit(10_000_000).lag(11_000_000), Duration::from_secs(1));
        assert_eq!(Reached::commit(10_000_000).lag(9_000_000), Duration::ZERO);
    }
}
