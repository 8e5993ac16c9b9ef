//! The live status of a connector in this process.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::settings::Patterns;
use rowcast_engine::state::Phase;
use rowcast_engine::status::{Reached, StatusEvent, TableStatus, TableSummary};
use rowcast_settings::Config;
use rowcast_settings::secrets::Resolved;
use rowcast_sink::waits::{Awaited, Waits};

use super::commit_durations::CommitDurations;
use super::probe::Probe;
use super::report::{Report, State};
use super::table_list::TableEntry;
use super::verifications::Verifications;

/// A longer wait is a stall. A healthy broker or registry answers sooner, even on a busy machine.
const STALL_THRESHOLD: Duration = Duration::from_secs(5);

/// One connector's state, lag and counters. The connector's thread writes them, and any thread may
/// read them.
pub struct ConnectorStatus {
    inner: Mutex<Inner>,
    verifications: Mutex<Verifications>,
    pub(super) commit_durations: CommitDurations,
}

#[derive(Default)]
struct Inner {
    /// The report, without its lag and its purge margin, and with causes that are not yet redacted.
    report: Report,
    reached: Option<Reached>,
    tables: BTreeMap<TableName, TableStatus>,
    /// The tables that have metrics of their own.
    labelled_tables: Patterns,
    /// How long the server keeps a binlog file.
    retention: Option<Duration>,
    /// The topics that the connector has written to since they were last taken.
    written_topics: BTreeSet<String>,
    /// The placeholders whose values a report must not show.
    placeholders: Resolved,
    waits: Waits,
    /// The server that stalled the connector. Only progress clears this, because a wait that ends
    /// may just have timed out.
    stalled_on: Option<Awaited>,
}

impl ConnectorStatus {
    pub fn new(name: &str) -> Self {
        let report = Report { name: name.into(), ..Report::default() };
        Self {
            inner: Inner { report, ..Inner::default() }.into(),
            verifications: Mutex::default(),
            commit_durations: CommitDurations::new(name),
        }
    }

    /// The status at this moment. A stalled connector is reported as retrying.
    pub fn report(&self) -> Report {
        let mut inner = self.lock();
        let mut report = inner.report.clone();
        let TableSummary { deferred_causes, blocked_flags, held, .. } = &mut report.tables;
        let of_holds = held.holds.values_mut().flat_map(|it| it.halt.texts_mut());
        let obstacles = blocked_flags.values_mut().map(|flag| &mut flag.obstacle);
        for cause in report
            .cause
            .iter_mut()
            .chain(&mut report.fix)
            .chain(deferred_causes.values_mut())
            .chain(obstacles)
            .chain(of_holds)
        {
            *cause = inner.placeholders.undo(cause);
        }
        if let Some(cause) = inner.stall_cause() {
            report.state = State::Retrying;
            report.cause = Some(cause.into());
        }
        report.with_lag(inner.reached, inner.retention)
    }

    /// Every captured table, in the order of their names.
    pub fn tables(&self) -> Vec<TableEntry> {
        self.tables_where(|_| true)
    }

    /// The tables that have metrics of their own.
    pub(super) fn labelled_tables(&self) -> Vec<TableEntry> {
        let labelled = self.lock().labelled_tables.clone();
        if labelled.is_empty() { Vec::new() } else { self.tables_where(|it| labelled.matches(it)) }
    }

    pub fn label_tables(&self, tables: &Patterns) {
        self.lock().labelled_tables = tables.clone();
    }

    /// The connector's thread waits only while the statuses are copied.
    fn tables_where(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<TableEntry> {
        let (statuses, placeholders) = {
            let inner = self.lock();
            (Vec::from_iter(inner.tables.values().cloned()), inner.placeholders.clone())
        };
        let verifications = self.verifications();
        let entry = |mut status: TableStatus| {
            let mut verification = verifications.get(&status.table).cloned();
            let message = verification.iter_mut().flat_map(|it| &mut it.message);
            placeholders.undo_in(status.causes_mut().chain(message));
            TableEntry { verification, ..status.into() }
        };
        statuses.into_iter().filter(|status| is_wanted(&status.table)).map(entry).collect()
    }

    pub(crate) fn verifications(&self) -> MutexGuard<'_, Verifications> {
        self.verifications.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Why a running connector is stalled, if Kafka or the registry has kept it waiting for long.
    pub fn stall_cause(&self) -> Option<&'static str> {
        self.lock().stall_cause()
    }

    /// Makes reports show the calling thread's stalls. Call it on the thread that runs the connector.
    pub fn watch_this_thread(&self) {
        self.lock().waits = Waits::of_this_thread();
    }

    /// Takes in what the engine reports.
    pub fn apply(&self, event: StatusEvent) {
        let mut inner = self.lock();
        match event {
            StatusEvent::Running => inner.set_state(State::Running),
            StatusEvent::Retrying(cause) => inner.record_retry(cause),
            StatusEvent::Committed { rows, tables, duration } => {
                for (name, activity) in tables {
                    match inner.tables.get_mut(&name) {
                        Some(table) => table.activity.add(activity),
                        None => inner.add_table(&name).activity = activity,
                    }
                }
                self.commit_durations.observe(duration);
                inner.report.published += rows;
                inner.report.commits += 1;
                inner.report.commit_seconds += duration.as_secs_f64();
                inner.stalled_on = None;
            }
            StatusEvent::Reached(reached) => {
                inner.reached = Some(reached);
                inner.stalled_on = None;
            }
            // The checkpoint's last commit can be older than a heartbeat that an earlier run received.
            StatusEvent::Resumed(reached) => {
                if inner.reached.is_none_or(|known| known.micros <= reached.micros) {
                    inner.reached = Some(reached);
                }
            }
            StatusEvent::Retention(retention) => inner.retention = retention,
            StatusEvent::Tables(tables) => inner.report.tables = *tables,
            StatusEvent::TablesLoaded(tables) => {
                let earlier = std::mem::replace(&mut inner.tables, BTreeMap::from_iter(tables));
                for (name, table) in &mut inner.tables {
                    table.activity = earlier.get(name).map(|it| it.activity).unwrap_or_default();
                }
            }
            StatusEvent::TablesChanged(tables) => {
                for (name, status) in tables {
                    let activity = inner.tables.remove(&name).unwrap_or_default().activity;
                    inner.tables.extend(status.map(|it| (name, TableStatus { activity, ..it })));
                }
            }
            StatusEvent::ResyncRead(reads) => inner.report.resyncs.read += reads,
            StatusEvent::Cascaded(counts) => inner.report.cascaded += counts,
            StatusEvent::Resynced(result) => inner.report.resyncs.add(&result),
            // These are for progress bars. A report has the same figures from `Tables`.
            StatusEvent::SnapshotBegan { .. }
            | StatusEvent::SnapshotAdvanced { .. }
            | StatusEvent::SnapshotEnded { .. } => {}
        }
    }

    /// Sets the state, and clears the cause of an earlier failure.
    pub fn set_state(&self, state: State) {
        self.lock().set_state(state);
    }

    /// Notes that the connector will start again after `failure`.
    pub fn record_retry(&self, failure: &Failure) {
        self.lock().record_retry(failure.to_string());
    }

    /// Notes that the connector has halted or failed.
    pub fn record_failure(&self, failure: &Failure) {
        let mut inner = self.lock();
        inner.set_state(State::Failed);
        let report = &mut inner.report;
        report.cause = Some(failure.to_string());
        if let Failure::Halted(halt) = failure {
            report.halted_table = halt.table.as_ref().map(ToString::to_string);
            report.fix.clone_from(&halt.fix);
            report.state = State::Halted;
            report.halt = Some(halt.code.name().into());
            *report.halts.entry(halt.code.name().into()).or_default() += 1;
        }
    }

    /// Asks Kafka and MySQL for the lag and the purge margin, unless they are known. This is for a
    /// connector that is not running, whose position the server can purge all the same.
    pub fn fill_from_probe(&self, config: &Config) {
        if self.report().purge_margin_seconds.is_none()
            && let Ok(probe) = Probe::take(config)
        {
            if let Some(reached) = probe.reached(Duration::ZERO) {
                self.apply(StatusEvent::Resumed(reached));
            }
            self.apply(StatusEvent::Retention(probe.retention));
            self.apply(StatusEvent::Tables(probe.tables().into()));
            self.apply(StatusEvent::tables_loaded(&config.engine, &probe.stored));
        }
    }

    /// Notes topics that the connector has written to, for the REST API's list of its topics.
    pub fn note_topics<'a>(&self, topics: impl Iterator<Item = &'a str>) {
        self.lock().written_topics.extend(topics.map(String::from));
    }

    /// The topics that were noted since the last call.
    pub(crate) fn take_topics(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.lock().written_topics)
    }

    /// Makes each cause in a report show these placeholders instead of their values.
    pub(crate) fn redact(&self, placeholders: Resolved) {
        self.lock().placeholders = placeholders;
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Inner {
    /// A new table's first rows can be committed before its status is reported.
    fn add_table(&mut self, name: &TableName) -> &mut TableStatus {
        let (table, phase) = (name.to_string(), Phase::Streaming.name().into());
        self.tables.entry(name.clone()).or_insert(TableStatus {
            table,
            phase,
            ..Default::default()
        })
    }

    fn set_state(&mut self, state: State) {
        self.report.state = state;
        self.report.cause = None;
        self.report.halt = None;
        self.report.halted_table = None;
        self.report.fix.clear();
        self.stalled_on = None;
    }

    fn record_retry(&mut self, cause: String) {
        self.report.state = State::Retrying;
        self.report.cause = Some(cause);
        self.report.retries += 1;
    }

    fn stall_cause(&mut self) -> Option<&'static str> {
        if self.report.state != State::Running {
            return None;
        }
        self.stalled_on = self.waits.longer_than(STALL_THRESHOLD).or(self.stalled_on);
        self.stalled_on.map(|awaited| match awaited {
            Awaited::Kafka => "the connector is waiting for Kafka, which does not answer",
            Awaited::Registry => {
                "the connector is waiting for the schema registry, which does not answer"
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::status::now_micros;

    #[test]
    fn a_restart_clears_the_cause_and_keeps_the_counters() {
        let status = ConnectorStatus::new("a");
        let duration = Duration::from_millis(500);
        status.apply(StatusEvent::Committed { rows: Default::default(), tables: vec![], duration });
        status.apply(StatusEvent::Retrying("no broker".into()));
        let report = status.report();
        assert_eq!((report.state, report.cause.as_deref()), (State::Retrying, Some("no broker")));

        status.apply(StatusEvent::Running);
        let report = status.report();
        assert_eq!((report.state, report.cause), (State::Running, None));
        assert_eq!((report.retries, report.commits, report.commit_seconds), (1, 1, 0.5));
    }

    #[test]
    fn resuming_from_an_older_checkpoint_does_not_raise_the_lag() {
        let status = ConnectorStatus::new("a");
        status.apply(StatusEvent::Resumed(Reached::commit(1)));
        assert!(status.report().lag_seconds > Some(1e9));

        let quiet = Reached { micros: now_micros(), quiet_for: Duration::MAX };
        status.apply(StatusEvent::Reached(quiet));
        status.apply(StatusEvent::Resumed(Reached::commit(1)));
        status.apply(StatusEvent::Retention(Some(Duration::from_secs(60))));
        let report = status.report();
        assert_eq!((report.lag_seconds, report.purge_margin_seconds), (Some(0.0), Some(60.0)));
    }
}
