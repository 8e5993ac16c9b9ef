//! `rowcast run`: runs one connector in the foreground, and lets its listener pause and restart it.

use std::sync::Arc;
use std::time::Duration;

use rowcast_engine::failure::Failure;
use rowcast_settings::Config;
use rowcast_worker::program::Program;
use rowcast_worker::status::State;
use rowcast_worker::stop::Stop;
use rowcast_worker::{Standalone, http};

use crate::{driver, prerequisites};

/// A prerequisite that is unmet after a pause may be no more than a server that is down.
const PREREQUISITE_WAIT: Duration = Duration::from_secs(10);

pub fn run(
    config: Arc<Config>,
    program: Arc<dyn Program>,
    ends_when_caught_up: bool,
) -> Result<(), Failure> {
    let service = Arc::new(Standalone::new(config.clone(), program)?);
    http::serve(&config.listeners, service.clone())?;
    let (status, mut first_cluster) = (&service.status, Some(prerequisites::check(&config)?));
    let exit = Stop::on_signal()?;
    status.watch_this_thread();
    // If the process exited, an orchestrator would restart it again and again, into the same halt.
    let stays_up_after_halt = !config.listeners.all.is_empty() && !ends_when_caught_up;
    loop {
        let (is_paused, stop) = service.next_target(&exit);
        exit.check()?;
        status.set_state(if is_paused { State::Paused } else { State::Starting });
        if is_paused {
            tracing::info!("the connector is paused");
            status.fill_from_probe(&config);
            let _ = stop.sleep(Duration::MAX);
            continue;
        }
        let cluster = match first_cluster.take().map_or_else(|| prerequisites::check(&config), Ok) {
            Ok(cluster) => cluster,
            Err(failure) => {
                failure.log();
                status.record_failure(&failure);
                let _ = stop.sleep(PREREQUISITE_WAIT);
                continue;
            }
        };
        match driver::run(&config, &cluster, &stop, status, ends_when_caught_up) {
            Err(Failure::Stopped) if stop.is_requested() => {}
            Err(halt @ Failure::Halted(_)) if stays_up_after_halt => {
                drop(cluster);
                halt.log();
                status.fill_from_probe(&config);
                status.record_failure(&halt);
                tracing::warn!(
                    "rowcast stays up to serve its status. Apply the fix, and start it again"
                );
                let _ = stop.sleep(Duration::MAX);
            }
            outcome => return outcome,
        }
    }
}
