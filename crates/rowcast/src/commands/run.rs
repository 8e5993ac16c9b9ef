//! `rowcast run`: runs one connector in the foreground, and serves its status.

use std::sync::Arc;
use std::time::Duration;

use rowcast_engine::failure::Failure;
use rowcast_settings::Config;
use rowcast_worker::http::{self, Health, Service};
use rowcast_worker::status::{ConnectorStatus, State};
use rowcast_worker::stop::Stop;

use crate::{driver, prerequisites};

pub fn run(config: &Config, ends_when_caught_up: bool) -> Result<(), Failure> {
    let status = Arc::new(ConnectorStatus::new(&config.name));
    http::serve(&config.listeners, Arc::new(SingleConnector(status.clone())))?;
    let cluster = prerequisites::check(config)?;
    let stop = Stop::on_signal()?;
    status.watch_this_thread();
    // If the process exited, an orchestrator would restart it again and again, into the same halt.
    let stays_up_after_halt = !config.listeners.all.is_empty() && !ends_when_caught_up;
    match driver::run(config, &cluster, &stop, &status, ends_when_caught_up) {
        Err(halt @ Failure::Halted(_)) if stays_up_after_halt => {
            drop(cluster);
            halt.log();
            status.fill_from_probe(config);
            status.record_failure(&halt);
            tracing::warn!(
                "rowcast stays up to serve its status. Apply the fix, and start it again"
            );
            stop.sleep(Duration::MAX)
        }
        outcome => outcome,
    }
}

/// Serves the health, the metrics and the status of a process that runs one connector.
struct SingleConnector(Arc<ConnectorStatus>);

impl Service for SingleConnector {
    fn health(&self) -> Health {
        let report = self.0.report();
        match report.state {
            State::Running if report.tables.held.held_tables > 0 => {
                Health::Unhealthy("a table is held, and the others go on")
            }
            State::Running => Health::Healthy,
            State::Starting => Health::Starting,
            State::Retrying => Health::Unhealthy(
                self.0.stall_cause().unwrap_or("the connector is retrying after a fault"),
            ),
            _ => Health::Unhealthy("the connector has halted"),
        }
    }

    fn local_statuses(&self) -> Vec<Arc<ConnectorStatus>> {
        vec![self.0.clone()]
    }
}
