//! Runs one connector.

mod chores;
mod output;
mod owner;
mod pace;
mod pipeline;
mod plans;
mod position;
mod retry;
mod session;
mod start;
mod stream;

use std::time::Instant;

use rowcast_sink::{DecimalMode, TimeMode};

pub use self::owner::Owner;
pub use self::pipeline::{Pipeline, XA_MEMORY_BYTES};
pub use self::position::Position;
pub use self::retry::Retry;
use self::session::Memory;
pub use self::stream::Stream;
use crate::config::Config;
use crate::failure::Failure;
use crate::{servers, stop};

pub fn run(config: &Config, ends_when_caught_up: bool) -> Result<(), Failure> {
    warn_of_lossy_modes(config);
    let cluster = servers::check_all(config)?;
    stop::listen()?;
    let owner = Owner::claim(config, &cluster)?;
    let mut memory =
        Memory { batch_bytes: config.producer.batch_bytes, ends_when_caught_up, target: None };
    let (mut retry, mut is_first) = (Retry::default(), true);
    loop {
        // A new producer would fence a successor, so look for one first.
        let claimed = if std::mem::take(&mut is_first) { Ok(()) } else { owner.check_claim() };
        let Err(failure) = claimed.and_then(|()| session::run(&owner, &mut memory)) else {
            return Ok(());
        };
        let wait = match &failure {
            Failure::SmallerBatches(bytes) => {
                memory.batch_bytes = *bytes;
                continue;
            }
            Failure::Passing(_) => retry.after_failure(Instant::now(), None),
            Failure::Suspect(halt) => retry.after_failure(Instant::now(), Some(halt.code)),
            _ => None,
        };
        match (wait, failure) {
            (Some(wait), failure) => {
                tracing::warn!("{failure}; starting again from the checkpoint in {wait:?}");
                stop::sleep(wait)?;
            }
            (None, Failure::Halted(halt) | Failure::Suspect(halt)) => {
                owner.record(&halt);
                return Err(Failure::Halted(halt));
            }
            (None, failure) => return Err(failure),
        }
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
