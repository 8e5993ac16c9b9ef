//! Kafka's failures: which may pass, how long to wait for them, and which name a missing ACL.

use std::fmt::Display;
use std::thread;
use std::time::{Duration, Instant};

use super::{Awaited, Waiting};
use crate::SinkError;

/// How long a request that should be quick may take.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);
/// How often a wait that goes on is mentioned.
pub(super) const REMINDER: Duration = Duration::from_secs(5);

/// An operation, and the name of the resource that it must be allowed on.
#[derive(Clone, Copy)]
pub(super) enum Acl<'a> {
    Topic(&'static str, &'a str),
    Group(&'static str, &'a str),
    TransactionalId(&'static str, &'a str),
}

impl Acl<'_> {
    pub fn missing(self) -> SinkError {
        let (kind, flag, operation, name) = match self {
            Self::Topic(operation, name) => ("Topic", "topic", operation, name),
            Self::Group(operation, name) => ("Group", "group", operation, name),
            Self::TransactionalId(operation, name) => {
                ("TransactionalId", "transactional-id", operation, name)
            }
        };
        SinkError::Refused(format!(
            "Kafka: no ACL allows {operation} on {kind} {name}. Fix: kafka-acls.sh --add \
             --allow-principal User:NAME --operation {operation} --{flag} {name}"
        ))
    }

    /// The failure of a request that needs this ACL.
    pub fn failed(self, doing: &str, cause: impl Display) -> SinkError {
        if is_denial(&cause) { self.missing() } else { failed(doing, cause) }
    }
}

pub(super) fn is_denial(cause: &impl Display) -> bool {
    cause.to_string().to_lowercase().contains("authorization failed")
}

pub(super) fn failed(doing: &str, cause: impl Display) -> SinkError {
    let message = format!("Kafka: {doing}: {cause}");
    if is_denial(&message) { SinkError::Refused(message) } else { SinkError::Unavailable(message) }
}

/// Tries until `attempt` succeeds, fails for good, or the time is up.
pub(super) fn persist<T>(
    limit: Duration,
    attempt: impl Fn() -> Result<T, SinkError>,
) -> Result<T, SinkError> {
    let mut stall = Stall::begin();
    loop {
        match attempt() {
            Err(SinkError::Unavailable(cause)) if stall.length() < limit => {
                stall.mention(|| cause);
                thread::sleep((stall.length() / 4).clamp(Duration::from_millis(2), PATIENCE / 60));
            }
            outcome => return outcome,
        }
    }
}

/// A wait, which shows in the log once it is long.
pub(super) struct Stall {
    start: Instant,
    next_mention: Duration,
    _waiting: Waiting,
}

impl Stall {
    pub fn begin() -> Self {
        Self {
            start: Instant::now(),
            next_mention: REMINDER,
            _waiting: Waiting::begin(Awaited::Kafka),
        }
    }

    /// For the brokers' acknowledgements. A failover can be over before the usual first mention.
    pub fn begin_alert() -> Self {
        let mut stall = Self::begin();
        stall.next_mention = Duration::from_secs(2);
        stall
    }

    pub fn length(&self) -> Duration {
        self.start.elapsed()
    }

    pub fn mention(&mut self, cause: impl FnOnce() -> String) {
        let length = self.length();
        if length >= self.next_mention {
            self.next_mention = length + REMINDER * 2;
            tracing::warn!("{}; still trying after {} s", cause(), length.as_secs());
        }
    }
}
