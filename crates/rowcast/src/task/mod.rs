//! Runs one connector.

mod adoption;
mod chores;
mod gauge;
mod herald;
mod outlet;
mod output;
mod owner;
mod pace;
mod pipeline;
mod plans;
mod position;
mod retry;
mod session;
mod sideline;
mod signals;
mod start;
mod stream;
mod topics;

use std::time::Instant;

use rowcast_sink::{Cluster, DecimalMode, TimeMode};

pub use self::adoption::{UNKNOWN_RECORDS_FIX, take_over_topics};
pub use self::owner::Owner;
pub use self::pipeline::{Pipeline, XA_MEMORY_BYTES};
pub use self::position::{INHERITED, Position};
pub use self::retry::Retry;
use self::session::Memory;
pub use self::start::check_position;
pub use self::stream::Stream;
pub use self::topics::compaction;
pub use self::topics::reads::KeyPartitions;
use crate::config::Config;
use crate::failure::Failure;
use crate::servers;
use crate::stop::Stop;
use crate::vitals::Vitals;

/// Fails with every unmet prerequisite.
pub fn prepare(config: &Config) -> Result<Cluster, Failure> {
    warn_of_lossy_modes(config);
    servers::check_all(config)
}

pub fn run(
    config: &Config,
    cluster: &Cluster,
    watch: (&Stop, &Vitals),
    ends_when_caught_up: bool,
) -> Result<(), Failure> {
    let mut retry = Retry::default();
    let (_presence, owner) = loop {
        let began = Instant::now();
        // A claim would fence whoever runs the connector by now.
        watch.0.check()?;
        let claimed = Owner::claim(config, cluster);
        match claimed.and_then(|owner| Ok((config.store.announce(cluster)?, owner))) {
            Ok(claimed) => break claimed,
            Err(failure) => wait_out(failure, began, &mut retry, watch)?,
        }
    };
    let mut memory = Memory {
        batch_bytes: config.producer.batch_bytes,
        ends_when_caught_up,
        ..Memory::default()
    };
    loop {
        let began = Instant::now();
        // A new producer would fence a successor, so look for one first.
        let claimed = if memory.is_restart { owner.check_claim() } else { Ok(()) };
        match claimed.and_then(|()| session::run(&owner, &mut memory, watch)) {
            Ok(()) => return Ok(()),
            Err(Failure::SmallerBatches(bytes)) => memory.batch_bytes = bytes,
            Err(failure) => wait_out(failure, began, &mut retry, watch).inspect_err(|failure| {
                if let Failure::Halted(halt) = failure {
                    owner.record(halt);
                }
            })?,
        }
        memory.is_restart = true;
    }
}

/// Returns once it is time to try again, unless the failure is one that stays.
fn wait_out(
    failure: Failure,
    began: Instant,
    retry: &mut Retry,
    (stop, vitals): (&Stop, &Vitals),
) -> Result<(), Failure> {
    let now = Instant::now();
    retry.note_attempt(now - began);
    let wait = match &failure {
        Failure::Passing(_) => retry.after_failure(now, None),
        Failure::Suspect(halt) => retry.after_failure(now, Some(halt.code)),
        _ => None,
    };
    match (wait, failure) {
        (Some(wait), failure) => {
            stop.check()?;
            tracing::warn!("{failure}; starting again from the checkpoint in {wait:?}");
            vitals.retry_after(&failure);
            stop.sleep(wait)
        }
        (None, Failure::Suspect(halt)) => Err(Failure::Halted(halt)),
        (None, failure) => Err(failure),
    }
}

fn warn_of_lossy_modes(config: &Config) {
    let modes = config.rules.format.modes;
    if modes.decimal == DecimalMode::Double {
        tracing::warn!("decimal.handling.mode=double rounds each DECIMAL to about 16 digits");
    }
    if modes.time == TimeMode::Connect {
        tracing::warn!("time.precision.mode=connect drops the microseconds of TIME and DATETIME");
    }
}
