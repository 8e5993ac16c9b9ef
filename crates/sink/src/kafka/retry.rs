//! Waiting for Kafka: the time limits, repeating a request, and warning of a long wait.

use std::fmt::Display;
use std::thread;
use std::time::{Duration, Instant};

use rowcast_engine::backoff::Backoff;

use crate::error::SinkError;
use crate::waits::{Awaited, Waiting};

/// How long a request that should be quick may take, with all of its attempts.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one attempt of a request may take, where the request is then repeated.
pub(super) const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a wait lasts before it is first logged, and the least time between two like warnings.
pub(super) const WARNING_DELAY: Duration = Duration::from_secs(5);

/// Repeats `attempt` until it succeeds, fails in a way that cannot pass, or `limit` is over.
pub(super) fn retry_for<T>(
    limit: Duration,
    attempt: impl Fn() -> Result<T, SinkError>,
) -> Result<T, SinkError> {
    let mut wait = LoggedWait::begin();
    let mut backoff = Backoff::new(Duration::from_millis(2), Duration::from_millis(500));
    loop {
        match attempt() {
            Err(SinkError::Unavailable(cause)) if wait.start.elapsed() < limit => {
                wait.warn_if_due(|| cause);
                thread::sleep(backoff.next_wait());
            }
            outcome => return outcome,
        }
    }
}

/// A wait for Kafka, which shows in the connector's status and, once it is long, in the log.
pub(super) struct LoggedWait {
    start: Instant,
    /// Counted from `start`.
    next_warning: Duration,
    _waiting: Waiting,
}

impl LoggedWait {
    pub fn begin() -> Self {
        Self::warning_after(WARNING_DELAY)
    }

    /// For a wait for the brokers' acknowledgements. It warns sooner, since a broker's failover can
    /// be over within the usual delay.
    pub fn for_acknowledgements() -> Self {
        Self::warning_after(Duration::from_secs(2))
    }

    fn warning_after(delay: Duration) -> Self {
        let _waiting = Waiting::begin(Awaited::Kafka);
        Self { start: Instant::now(), next_warning: delay, _waiting }
    }

    pub fn warn_if_due<C: Display>(&mut self, cause: impl FnOnce() -> C) {
        let length = self.start.elapsed();
        if length >= self.next_warning {
            self.next_warning = length + WARNING_DELAY * 2;
            tracing::warn!("{}; still trying after {} s", cause(), length.as_secs());
        }
    }
}
