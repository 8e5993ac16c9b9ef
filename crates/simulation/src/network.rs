//! How long requests take, and which of them fail.

use std::time::Duration;

use crate::random::Random;

/// About what one read from a socket brings.
pub const READ_BYTES: usize = 256 << 10;

/// Kinds of request that each have a speed of their own in a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Query,
    /// A chunk, or a part of a scan.
    Read,
    Dump,
    Kafka,
    /// A batch of records.
    Send,
    Registry,
    /// What the Kafka client answers from its own memory.
    Local,
}

/// A transient error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The request has no effect.
    RequestLost,
    /// The request takes effect, and the engine still gets an error.
    AnswerLost,
}

pub struct Network {
    pub random: Random,
    /// One read of a dump ends with the event that takes it to this size.
    pub read_bytes: usize,
    /// For each service, the most milliseconds that a request or its answer is under way.
    latencies: [usize; 7],
    /// Of a thousand requests and answers, so many are held up for up to two seconds.
    stalls: usize,
    /// Of a thousand requests, so many fail.
    errors: usize,
    /// Whether the binlog may arrive in small pieces.
    fragments: bool,
}

impl Network {
    /// Every answer comes at once, and nothing fails.
    pub fn perfect() -> Self {
        Self {
            random: Random::new(0),
            read_bytes: READ_BYTES,
            latencies: [0; 7],
            stalls: 0,
            errors: 0,
            fragments: false,
        }
    }

    pub fn unreliable(mut random: Random) -> Self {
        let choices: [&[usize]; 7] =
            [&[0, 1, 5], &[0, 5, 20, 60], &[0, 1, 20], &[0, 1, 10], &[0, 5, 60], &[0, 5, 50], &[0]];
        Self {
            latencies: choices.map(|choices| random.one_of(choices)),
            stalls: random.one_of(&[0, 0, 2, 5]),
            errors: random.one_of(&[0, 0, 2, 6]),
            fragments: random.percent(70),
            read_bytes: READ_BYTES,
            random,
        }
    }

    /// Makes each batch of records take about a tenth of a second.
    pub fn slow_down_sends(&mut self) {
        self.latencies[Service::Send as usize] = 100;
    }

    /// From here on nothing fails or stalls, so that the run can come to rest.
    pub fn calm_down(&mut self) {
        (self.stalls, self.errors) = (0, 0);
        self.latencies = self.latencies.map(|latency| latency.min(5));
    }

    pub fn delay(&mut self, service: Service) -> Duration {
        if service != Service::Local && self.random.within(0..=999) < self.stalls {
            return self.random.millis(200..=2000);
        }
        self.random.millis(0..=self.latencies[service as usize])
    }

    /// `weight` makes a request so many times as likely to fail.
    pub fn fault(&mut self, weight: usize) -> Option<Fault> {
        let fails = self.random.within(0..=999) < self.errors * weight;
        fails.then(|| self.random.one_of(&[Fault::RequestLost, Fault::AnswerLost]))
    }

    /// How many binlog events one read of a dump brings at most.
    pub fn events_in_read(&mut self) -> usize {
        if self.fragments { self.random.one_of(&[1, 2, 3, 5, 20, 100]) } else { usize::MAX }
    }
}
