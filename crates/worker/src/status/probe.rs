//! A connector's vitals from Kafka and MySQL, which works wherever it runs, and when it does not.

use std::thread;
use std::time::{Duration, Instant};

use rowcast_decoder::GtidSet;
use rowcast_sink::{Cluster, Isolation, Reader, Stored};
use rowcast_source::Mysql;

use super::{Reached, Report, State, Tables, Vitals, now_micros};
use crate::config::Config;
use crate::failure::Failure;

/// A running connector moves its checkpoint within this, even past changes that it does not capture.
const COMMIT_WAIT: Duration = Duration::from_millis(1500);

pub struct Probe {
    stored: Stored,
    is_running: bool,
    /// When the server had nothing that is not published, if that was so.
    caught_up: Option<u64>,
    retention: Option<Duration>,
}

impl Probe {
    pub fn take(config: &Config) -> Result<Self, Failure> {
        let (cluster, reader) =
            (Cluster::connect(&config.kafka)?, Reader::new(&config.kafka, Isolation::Committed)?);
        let (asked, start) = (now_micros(), Instant::now());
        let server = Mysql::connect(&config.mysql)
            .and_then(|mut it| Ok((it.state()?.executed, it.retention()?.length)));
        let (executed, retention) =
            server.inspect_err(|error| tracing::warn!("{error}")).ok().unzip();
        let is_running = config.store.seems_to_run(&cluster)?;
        loop {
            let (stored, _) = config.store.load(&cluster, &reader)?;
            let done =
                stored.checkpoint.as_ref().and_then(|it| it.gtid_set.parse::<GtidSet>().ok());
            let has_all = done
                .zip(executed.as_ref())
                .is_some_and(|(done, executed)| done.contains_all(executed));
            if has_all || !is_running || start.elapsed() > COMMIT_WAIT {
                return Ok(Self {
                    stored,
                    is_running,
                    caught_up: has_all.then_some(asked),
                    retention: retention.flatten(),
                });
            }
            thread::sleep(COMMIT_WAIT / 5);
        }
    }

    fn reached(&self, quiet_for: Duration) -> Option<Reached> {
        let last = self.stored.checkpoint.as_ref().and_then(|it| it.last.as_ref());
        (self.caught_up.map(|micros| Reached { micros, quiet_for }))
            .or(last.map(|it| Reached::commit(it.commit_micros)))
    }

    pub fn report(&self, name: &str) -> Report {
        let halt = self.stored.halt.as_ref().map(|halt| halt.code.clone());
        let state = match halt {
            Some(_) => State::Halted,
            None if self.is_running => State::Running,
            None => State::Stopped,
        };
        let tables = Tables::of(self.stored.tables.iter(), 0);
        let report = Report { name: name.into(), state, halt, tables, ..Report::default() };
        report.with_lag(self.reached(Duration::MAX), self.retention)
    }
}

impl Vitals {
    /// For a connector that does not stream. Its position can be purged all the same.
    pub fn learn_without_running(&self, config: &Config) {
        if self.report().purge_margin_seconds.is_none()
            && let Ok(probe) = Probe::take(config)
        {
            probe
                .reached(Duration::ZERO)
                .into_iter()
                .for_each(|reached| self.reach_at_least(reached));
            self.set_retention(probe.retention);
            self.set_tables(Tables::of(probe.stored.tables.iter(), 0));
        }
    }
}
