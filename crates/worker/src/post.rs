//! One connector on one worker: the thread that runs it, and what follows when that fails.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::roster::{Connector, Target};
use super::statuses::Status;
use crate::config::WorkerConfig;
use crate::failure::Failure;
use crate::stop::{GRACE, Stop};
use crate::vitals::{self, Report, State, Vitals};
use crate::{state_prefix, task};

/// After a fence, this is also the time in which a worker learns that the connector has moved.
const FIRST_WAIT: Duration = Duration::from_secs(3);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub struct Post {
    pub vitals: Arc<Vitals>,
    /// The connector's revision that it serves. 0 once it is asked to wind down.
    pub revision: u64,
    run: Option<Run>,
}

struct Run {
    thread: JoinHandle<()>,
    stop: Stop,
    stopping_since: Option<Instant>,
}

impl Post {
    pub fn new(name: &str) -> Self {
        Self { vitals: Vitals::new(name).into(), revision: 0, run: None }
    }

    /// Asks the connector to stop, and says whether it has. One that waits on a dead server is left
    /// behind: whoever runs it next fences it.
    pub fn wind_down(&mut self) -> bool {
        self.revision = 0;
        self.run.take_if(|run| {
            run.stop.request();
            run.thread.is_finished()
                || run.stopping_since.get_or_insert_with(Instant::now).elapsed() > GRACE
        });
        self.run.is_none()
    }

    /// Does nothing while an earlier run is still winding down.
    pub fn take_up(&mut self, connector: &Arc<Connector>, worker: &Arc<WorkerConfig>) {
        if self.revision == connector.revision || !self.wind_down() {
            return;
        }
        self.revision = connector.revision;
        self.vitals.enter(match connector.target {
            Target::Paused => State::Paused,
            Target::Stopped => State::Stopped,
            Target::Running => State::Starting,
        });
        let stop = Stop::default();
        let (connector, worker, watch) =
            (connector.clone(), worker.clone(), (stop.clone(), self.vitals.clone()));
        let spawned = thread::Builder::new()
            .name(connector.name.clone())
            .stack_size(8 << 20)
            .spawn(move || {
                let _entered =
                    tracing::error_span!("connector", connector = %connector.name).entered();
                keep_running(&connector, &worker, (&watch.0, &watch.1));
            });
        match spawned {
            Ok(thread) => self.run = Some(Run { thread, stop, stopping_since: None }),
            Err(error) => {
                self.vitals.fail(&Failure::refused(format!("cannot start a thread: {error}")))
            }
        }
    }

    pub fn status(&self, worker: &str) -> Status {
        let report = Report { worker: Some(worker.into()), ..self.vitals.report() };
        Status { revision: self.revision, micros: vitals::now_micros(), report }
    }
}

/// Only a halt waits for an operator. A refusal may be no more than a server that is down.
fn keep_running(connector: &Connector, worker: &WorkerConfig, (stop, vitals): (&Stop, &Vitals)) {
    let load = || worker.connector(connector.config.iter().flatten());
    let learn = || load().into_iter().for_each(|config| vitals.learn_without_running(&config));
    if connector.target != Target::Running {
        return learn();
    }
    vitals.watch_this_thread();
    let attempt = || {
        vitals.hide(worker.resolved(connector.config.iter().flatten()));
        let config = load()?;
        let cluster = task::prepare(&config)?;
        state_prefix::refuse_if_changed(&config, &cluster)?;
        task::run(&config, &cluster, (stop, vitals), false)
    };
    let mut wait = Duration::ZERO;
    while stop.sleep(wait).is_ok() {
        let began = Instant::now();
        let outcome = panic::catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|_| {
            Err(Failure::refused("rowcast failed within itself, and the log says where"))
        });
        let last_wait = if began.elapsed() > LONGEST_WAIT { Duration::ZERO } else { wait };
        wait = (last_wait * 2).clamp(FIRST_WAIT, LONGEST_WAIT);
        match outcome {
            _ if stop.check().is_err() => return,
            Ok(()) => return vitals.enter(State::Stopped),
            Err(fenced @ Failure::Fenced) => {
                tracing::warn!(
                    "{fenced}; claiming it again in {wait:?}, if it is still this worker's"
                );
                vitals.retry_after(&fenced);
            }
            Err(failure) => {
                failure.log();
                vitals.fail(&failure);
                learn();
                if matches!(failure, Failure::Halted(_)) {
                    return;
                }
            }
        }
    }
}
