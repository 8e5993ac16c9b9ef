//! One connector on one worker: the thread that runs it, and restarts it after a failure.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rowcast_engine::backoff::Backoff;
use rowcast_engine::failure::Failure;
use rowcast_settings::WorkerConfig;

use super::config_store::{Connector, TargetState};
use super::status_store::StatusRecord;
use crate::program::Program;
use crate::status::{ConnectorStatus, Report, State, now_micros};
use crate::stop::{GRACE_PERIOD, STACK_BYTES, Stop};

/// The first wait before a restart. It also gives a worker that was fenced the time to learn that
/// the connector has moved to another worker.
const FIRST_WAIT: Duration = Duration::from_secs(3);
/// The longest wait before a restart. After a run that lasted longer, the waits start again.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Lower than every revision that is stored, since those start at 1.
const NO_REVISION: u64 = 0;

/// A connector that is assigned to this worker. The task outlives changes to the connector.
pub struct ConnectorTask {
    status: Arc<ConnectorStatus>,
    /// The revision that was last started, or `NO_REVISION` once the task is asked to stop.
    revision: u64,
    thread: Option<ConnectorThread>,
}

/// The thread that runs one revision of a connector.
struct ConnectorThread {
    handle: JoinHandle<()>,
    stop: Stop,
    stopping_since: Option<Instant>,
}

impl ConnectorTask {
    pub fn new(name: &str) -> Self {
        Self { status: ConnectorStatus::new(name).into(), revision: NO_REVISION, thread: None }
    }

    pub fn status(&self) -> &Arc<ConnectorStatus> {
        &self.status
    }

    /// The connector's present status, as the worker `worker_id` writes it to the status topic.
    pub fn status_record(&self, worker_id: &str) -> StatusRecord {
        let report = Report { worker: Some(worker_id.into()), ..self.status.report() };
        StatusRecord { revision: self.revision, written_micros: now_micros(), report }
    }

    /// Asks the connector to stop, and returns whether it has. A thread that outlasts the grace
    /// period counts as stopped, which is safe because the connector's next run fences it.
    pub fn try_stop(&mut self) -> bool {
        self.revision = NO_REVISION;
        self.thread.take_if(|thread| {
            thread.stop.request();
            thread.handle.is_finished()
                || thread.stopping_since.get_or_insert_with(Instant::now).elapsed() > GRACE_PERIOD
        });
        self.thread.is_none()
    }

    /// Starts this revision of the connector, unless it was started already. While an earlier
    /// revision still runs, this only asks it to stop, and must be called again.
    pub fn ensure_running(
        &mut self,
        connector: &Arc<Connector>,
        worker_config: &Arc<WorkerConfig>,
        program: &Arc<dyn Program>,
    ) {
        if self.revision == connector.revision || !self.try_stop() {
            return;
        }
        self.revision = connector.revision;
        self.status.set_state(match connector.target {
            TargetState::Paused => State::Paused,
            TargetState::Stopped => State::Stopped,
            TargetState::Running => State::Starting,
        });
        let stop = Stop::default();
        let supervisor = Supervisor {
            connector: connector.clone(),
            worker_config: worker_config.clone(),
            program: program.clone(),
            stop: stop.clone(),
            status: self.status.clone(),
        };
        let builder = thread::Builder::new().name(connector.name.clone()).stack_size(STACK_BYTES);
        match builder.spawn(move || supervisor.run()) {
            Ok(handle) => {
                self.thread = Some(ConnectorThread { handle, stop, stopping_since: None });
            }
            Err(error) => {
                let failure = Failure::refused(format!("cannot start a thread: {error}"));
                self.status.record_failure(&failure);
            }
        }
    }
}

/// Nobody could see the results of a connector that has left this worker.
impl Drop for ConnectorTask {
    fn drop(&mut self) {
        self.status.verifications().cancel(|_| true);
    }
}

/// Runs one revision of a connector, on the connector's own thread.
struct Supervisor {
    connector: Arc<Connector>,
    worker_config: Arc<WorkerConfig>,
    program: Arc<dyn Program>,
    stop: Stop,
    status: Arc<ConnectorStatus>,
}

impl Supervisor {
    fn run(&self) {
        let _span = tracing::error_span!("connector", connector = %self.connector.name).entered();
        match self.connector.target {
            TargetState::Running => self.run_with_restarts(),
            TargetState::Paused | TargetState::Stopped => self.probe_status(),
        }
    }

    /// Only a halt waits for an operator. Every other failure leads to a restart, because an unmet
    /// prerequisite may be no more than a server that is down.
    fn run_with_restarts(&self) {
        self.status.watch_this_thread();
        let mut backoff = Backoff::new(FIRST_WAIT, LONGEST_WAIT);
        let mut wait = Duration::ZERO;
        while self.stop.sleep(wait).is_ok() {
            let started = Instant::now();
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.run_once()));
            let outcome = outcome.unwrap_or_else(|_| {
                Err(Failure::refused("rowcast failed within itself, and the log says where"))
            });
            if started.elapsed() > LONGEST_WAIT {
                backoff.reset();
            }
            wait = backoff.next_wait();
            match outcome {
                _ if self.stop.is_requested() => return,
                Ok(()) => return self.status.set_state(State::Stopped),
                Err(fenced @ Failure::Fenced) => {
                    tracing::warn!(
                        "{fenced}; claiming it again in {wait:?}, if it is still this worker's"
                    );
                    self.status.record_retry(&fenced);
                }
                Err(failure) => {
                    failure.log();
                    self.status.record_failure(&failure);
                    self.probe_status();
                    if matches!(failure, Failure::Halted(_)) {
                        return;
                    }
                }
            }
        }
    }

    /// The settings are loaded anew for each run, since a placeholder's value may have changed.
    fn run_once(&self) -> Result<(), Failure> {
        self.status.redact(self.worker_config.resolved(self.connector.settings()));
        let config = self.worker_config.connector(self.connector.settings())?;
        self.program.run_connector(&config, &self.stop, &self.status)
    }

    /// Finds the lag of a connector that is not running, if its settings are valid.
    fn probe_status(&self) {
        self.status.redact(self.worker_config.resolved(self.connector.settings()));
        if let Ok(config) = self.worker_config.connector(self.connector.settings()) {
            self.status.fill_from_probe(&config);
        }
    }
}
