//! Starts a worker, runs its main loop, and shuts it down.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use rowcast_engine::failure::Failure;
use rowcast_settings::WorkerConfig;

use crate::cluster::status_publisher::StatusPublisher;
use crate::cluster::worker::Worker;
use crate::http::{self, Health, HttpError, Request, Response, Service, StatusCode};
use crate::program::Program;
use crate::rest::RestApi;
use crate::status::{ConnectorStatus, Report};
use crate::stop::Stop;

/// How often the worker compares the connectors that it runs with those that are assigned to it.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How often a worker that is shutting down looks whether its connectors have stopped.
const SHUTDOWN_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Runs a worker until it fails. After SIGTERM or SIGINT, the failure is [`Failure::Stopped`].
pub fn run(config: WorkerConfig, program: Arc<dyn Program>) -> Result<(), Failure> {
    // The worker listens before it is ready, so that a health check can tell a slow start from a
    // dead process.
    let service = Arc::new(WorkerService { api: RestApi::new()?, worker: OnceLock::new() });
    http::serve(&config.listeners, service.clone())?;
    let worker = Arc::new(Worker::connect(config, program)?);
    let stop = Stop::on_signal()?;
    let membership = worker.join_group()?;
    service.worker.get_or_init(|| worker.clone());
    tracing::info!("worker {} is ready, in the cluster {}", worker.config.id, worker.config.group);

    let stop_publishing = Stop::default();
    let publisher = StatusPublisher::new(worker.clone(), stop_publishing.clone());
    let publisher_thread = thread::spawn(move || publisher.run());

    let failure = loop {
        match stop.check().and_then(|()| Ok(membership.poll(POLL_INTERVAL)?)) {
            Ok(slots) => worker.reconcile(&slots),
            Err(failure) => break failure,
        }
    };
    while worker.has_tasks() {
        worker.reconcile(&BTreeSet::new());
        thread::sleep(SHUTDOWN_POLL_INTERVAL);
    }
    stop_publishing.request();
    let _ = publisher_thread.join();
    Err(failure)
}

/// Answers a worker's HTTP requests.
struct WorkerService {
    api: RestApi,
    /// Empty until the worker is ready.
    worker: OnceLock<Arc<Worker>>,
}

impl Service for WorkerService {
    fn health(&self) -> Health {
        match self.worker.get() {
            None => Health::Starting,
            Some(worker) if worker.has_lost_kafka() => Health::Unhealthy("Kafka does not answer"),
            Some(_) => Health::Healthy,
        }
    }

    fn local_statuses(&self) -> Vec<Arc<ConnectorStatus>> {
        self.worker.get().map_or_else(Vec::new, |worker| worker.local_statuses())
    }

    fn reports(&self) -> Vec<Report> {
        self.worker.get().map_or_else(Vec::new, |worker| worker.reports())
    }

    fn workers(&self) -> Vec<String> {
        self.worker.get().map_or_else(Vec::new, |worker| worker.statuses.live_workers())
    }

    fn handle(&self, request: &Request) -> Result<Response, HttpError> {
        match self.worker.get() {
            Some(worker) => self.api.handle(worker, request),
            None => Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "the worker is starting")),
        }
    }
}
