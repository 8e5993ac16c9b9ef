//! Runs one connector: it claims the connector, and then runs one session after another.
//!
//! A session starts from the stored checkpoint, and nothing in memory outlives it. So recovering
//! from any fault is the same as starting.

use std::time::Instant;

pub use crate::commit::BufferLimits;
use crate::failure::Failure;
use crate::fixes::Fixer;
use crate::holds::Retries;
use crate::io::Io;
use crate::request::KafkaRequest;
use crate::retry::Retry;
use crate::session::{self, RunState};
use crate::settings::EngineSettings;
use crate::status::StatusEvent;
use crate::{ownership, remedy};

#[derive(Clone, Copy, Default)]
pub struct RunOptions {
    /// Whether to end once all that the server had at the start is published.
    pub ends_when_caught_up: bool,
    pub buffer_limits: BufferLimits,
}

/// It ends with a failure that will not pass, with [`Failure::Stopped`], or when it has caught up
/// if it is to end then.
pub async fn run(io: &Io, settings: &EngineSettings, options: RunOptions) -> Result<(), Failure> {
    let mut retry = Retry::default();
    loop {
        let began = io.now();
        // A claim would fence whoever runs the connector by now.
        io.check_stop()?;
        match claim(io).await {
            Ok(()) => break,
            Err(failure) => wait_to_retry(io, failure, began, &mut retry).await?,
        }
    }
    let mut run = RunState {
        batch_bytes: settings.batch_bytes,
        buffer_limits: options.buffer_limits,
        ends_when_caught_up: options.ends_when_caught_up,
        is_restart: false,
        first_server: None,
        halt: None,
        unsaved_holds: Default::default(),
        has_no_remedy: false,
        last_moved: None,
        retries: Retries::default(),
    };
    loop {
        let began = io.now();
        match session::run(io, settings, &mut run).await {
            Ok(()) => return Ok(()),
            Err(Failure::SmallerBatches(bytes)) => run.batch_bytes = Some(bytes),
            Err(Failure::NewSession) => {}
            // The next start applies the remedy, to the states as they were stored.
            Err(Failure::Halted(halt))
                if remedy::may_exist(&halt, settings) && !run.has_no_remedy =>
            {
                run.halt = Some(halt);
            }
            Err(failure) => {
                if let Err(lasting) = wait_to_retry(io, failure, began, &mut retry).await {
                    return Err(end_with(io, settings, lasting).await);
                }
            }
        }
        run.is_restart = true;
    }
}

/// Stores a halt, and returns the failure that the process reports.
///
/// A successor may have taken the connector over while this process was slow. Its records then look
/// like another writer's. What this process found is void, and must not be stored as the successor's halt.
async fn end_with(io: &Io, settings: &EngineSettings, mut failure: Failure) -> Failure {
    if matches!(failure, Failure::Halted(_) | Failure::Refused(_))
        && matches!(ownership::check_claim(io).await, Err(Failure::Fenced))
    {
        return Failure::Fenced;
    }
    if let Failure::Halted(halt) = &mut failure {
        if halt.fix.is_empty() && !remedy::may_exist(halt, settings) {
            Fixer { settings, captured: &[], is_held: false }.add_fix(halt);
        }
        ownership::record_halt(io, halt).await;
    }
    failure
}

async fn claim(io: &Io) -> Result<(), Failure> {
    io.kafka(KafkaRequest::Claim).await?;
    io.kafka(KafkaRequest::Announce).await
}

/// Returns once it is time to try again, unless the failure is one that stays.
async fn wait_to_retry(
    io: &Io,
    failure: Failure,
    began: Instant,
    retry: &mut Retry,
) -> Result<(), Failure> {
    let now = io.now();
    retry.note_attempt(now - began);
    let wait = match &failure {
        Failure::Transient(_) => Some(retry.wait_after_failure(now)),
        Failure::Suspect(halt) => retry.wait_after_suspicion(now, halt.code),
        _ => None,
    };
    match (wait, failure) {
        (Some(wait), failure) => {
            io.check_stop()?;
            tracing::warn!("{failure}; starting again from the checkpoint in {wait:?}");
            io.report(StatusEvent::Retrying(failure.to_string()));
            io.sleep(wait).await
        }
        (None, Failure::Suspect(halt)) => Err(Failure::Halted(halt)),
        (None, failure) => Err(failure),
    }
}
