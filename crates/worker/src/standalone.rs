//! What `rowcast run` serves over HTTP for its one connector.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rowcast_engine::failure::Failure;
use rowcast_settings::Config;
use rowcast_settings::secrets::Resolved;

use crate::http::{
    Health, HttpError, Method, Request, Response, Route, Router, Service, StatusCode,
    unknown_connector,
};
use crate::program::Program;
use crate::status::{ConnectorStatus, Report, State, TableEntry};
use crate::steering::{Host, SteeringApi, VerificationOrder, follow_order};
use crate::stop::Stop;

pub struct Standalone {
    config: Arc<Config>,
    program: Arc<dyn Program>,
    pub status: Arc<ConnectorStatus>,
    steering: SteeringApi,
    switches: Router<Switch>,
    target: Mutex<Target>,
}

/// These three routes are Connect's.
#[derive(Clone, Copy)]
enum Switch {
    Pause,
    Resume,
    Restart,
}

/// It is kept only in memory, so a new process always runs.
#[derive(Default)]
struct Target {
    is_paused: bool,
    /// Ends what the main thread is doing, so that it looks at the target again.
    stop: Stop,
}

impl Standalone {
    pub fn new(config: Arc<Config>, program: Arc<dyn Program>) -> Result<Self, Failure> {
        let switches = vec![
            Route::new("/connectors/{connector}/pause").on(Method::PUT, Switch::Pause),
            Route::new("/connectors/{connector}/resume").on(Method::PUT, Switch::Resume),
            Route::new("/connectors/{connector}/restart").on(Method::POST, Switch::Restart),
        ];
        Ok(Self {
            status: ConnectorStatus::new(&config.name).into(),
            steering: SteeringApi::new()?,
            switches: Router::new(switches)?,
            target: Mutex::default(),
            config,
            program,
        })
    }

    /// Whether the connector is to be paused, and a stop that is requested when that changes, at a
    /// restart, and with `exit`.
    pub fn next_target(&self, exit: &Stop) -> (bool, Stop) {
        let mut target = self.target();
        target.stop = exit.child();
        (target.is_paused, target.stop.clone())
    }

    fn target(&self) -> MutexGuard<'_, Target> {
        self.target.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn switch(&self, switch: Switch) -> StatusCode {
        let mut target = self.target();
        let (is_paused, status) = match switch {
            // A halt stays in sight, with its fix, until a restart.
            Switch::Pause => (self.status.report().state != State::Halted, StatusCode::ACCEPTED),
            Switch::Resume => (false, StatusCode::ACCEPTED),
            Switch::Restart => (target.is_paused, StatusCode::NO_CONTENT),
        };
        if is_paused != target.is_paused || matches!(switch, Switch::Restart) {
            target.is_paused = is_paused;
            target.stop.request();
        }
        status
    }

    fn require(&self, connector: &str) -> Result<(), HttpError> {
        if connector == self.config.name { Ok(()) } else { Err(unknown_connector(connector)) }
    }
}

impl Service for Standalone {
    fn health(&self) -> Health {
        let report = self.status.report();
        match report.state {
            State::Running if report.tables.held.held_tables > 0 => {
                Health::Unhealthy("a table is held, and the others go on")
            }
            // A process that failed this probe could not be reached to resume it.
            State::Running | State::Paused => Health::Healthy,
            State::Starting => Health::Starting,
            State::Retrying => Health::Unhealthy(
                self.status.stall_cause().unwrap_or("the connector is retrying after a fault"),
            ),
            _ => Health::Unhealthy("the connector has halted"),
        }
    }

    fn local_statuses(&self) -> Vec<Arc<ConnectorStatus>> {
        vec![self.status.clone()]
    }

    /// People open this listener so that Prometheus can read it. That must not let anyone steer.
    fn is_read_only(&self) -> bool {
        let listeners = &self.config.listeners;
        listeners.credentials.is_empty() && listeners.are_open
    }

    fn handle(&self, request: &Request) -> Result<Response, HttpError> {
        let is_switch = self.switches.has_path_of(request);
        if !is_switch && !self.steering.has_path_of(request) {
            return Err(HttpError::no_such_route());
        }
        if self.is_read_only() && request.method != Method::GET {
            return Err(HttpError::new(
                StatusCode::FORBIDDEN,
                "with rest.allow.unauthenticated, the listener of `rowcast run` changes nothing. Fix: set rest.auth.*",
            ));
        }
        if !is_switch {
            return self.steering.handle(self, request);
        }
        let (switch, params) = self.switches.find(request)?;
        self.require(params.get("connector")?)?;
        Ok(Response::empty(self.switch(switch)))
    }
}

impl Host for Standalone {
    fn program(&self) -> &dyn Program {
        &*self.program
    }

    /// With a subquery, a filter can tell the values of any table that the account may read.
    fn takes_filters(&self) -> bool {
        !self.config.listeners.credentials.is_empty()
    }

    fn config(&self, connector: &str) -> Result<Arc<Config>, HttpError> {
        self.require(connector).map(|()| self.config.clone())
    }

    /// No client can write this connector's settings, and so none can have a secret quoted.
    fn placeholders(&self, connector: &str) -> Result<Resolved, HttpError> {
        self.require(connector).map(|()| Resolved::default())
    }

    fn tables(&self, connector: &str) -> Result<(Vec<TableEntry>, Report), HttpError> {
        self.require(connector).map(|()| (self.status.tables(), self.status.report()))
    }

    fn order(&self, connector: &str, order: VerificationOrder) -> Result<(), HttpError> {
        follow_order(order, &self.status, &self.program, self.config(connector)?);
        Ok(())
    }
}
