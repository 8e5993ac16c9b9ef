//! `rowcast run`.

use std::sync::Arc;
use std::time::Duration;

use crate::config::Config;
use crate::failure::Failure;
use crate::http::{self, Health, Service};
use crate::stop::Stop;
use crate::vitals::{State, Vitals};
use crate::{state_prefix, task};

struct Alone(Arc<Vitals>);

impl Service for Alone {
    fn health(&self) -> Health {
        match self.0.report().state {
            State::Running => Health::Healthy,
            State::Starting => Health::Starting,
            State::Retrying => Health::Unhealthy(
                self.0.stall().unwrap_or("the connector is retrying after a fault"),
            ),
            _ => Health::Unhealthy("the connector has halted"),
        }
    }

    fn vitals(&self) -> Vec<Arc<Vitals>> {
        vec![self.0.clone()]
    }
}

pub fn run(config: &Config, ends_when_caught_up: bool) -> Result<(), Failure> {
    let vitals = Arc::new(Vitals::new(&config.name));
    http::serve(&config.listeners, Arc::new(Alone(vitals.clone())))?;
    let cluster = task::prepare(config)?;
    state_prefix::refuse_if_changed(config, &cluster)?;
    let stop = Stop::on_signal()?;
    vitals.watch_this_thread();
    match task::run(config, &cluster, (&stop, &vitals), ends_when_caught_up) {
        // An orchestrator would start it again and again, to the same halt.
        Err(halt @ Failure::Halted(_))
            if !config.listeners.all.is_empty() && !ends_when_caught_up =>
        {
            drop(cluster);
            halt.log();
            vitals.learn_without_running(config);
            vitals.fail(&halt);
            tracing::warn!(
                "rowcast stays up to serve its status. Take the way on, and start it again"
            );
            stop.sleep(Duration::MAX)
        }
        outcome => outcome,
    }
}
