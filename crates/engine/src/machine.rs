//! The engine as its driver sees it: a state machine that takes the time and answers, and gives out requests.
//!
//! The engine is written as `async` code, and the compiler makes the state machine from that. There
//! is no runtime. Each `await` is a state in which the engine waits for the answer to a request, and
//! dropping the machine in any state is the same as a crash of the process at that point.

use crate::io::{Io, Task, TempFiles, Time};
use crate::request::Request;

pub struct Machine<'a, T> {
    io: Io,
    work: Task<'a, T>,
}

impl<'a, T> Machine<'a, T> {
    /// `work` is [`connector::run`](crate::connector::run), or a command's part of the engine.
    pub fn new(now: Time, temp_files: TempFiles, work: impl AsyncFnOnce(&Io) -> T + 'a) -> Self {
        let io = Io::new(now, temp_files);
        let lent = io.clone();
        Self { io, work: Task::new(async move { work(&lent).await }) }
    }

    /// Runs until the engine needs an answer, or has finished. Take all of its requests after each
    /// step, the last one too. Step again after taking any request, and after any answer.
    pub fn step(&mut self, now: Time) -> Option<T> {
        self.io.set_time(now);
        self.work.poll()
    }

    pub fn next_request(&mut self) -> Option<Request> {
        self.io.take_request()
    }

    /// Asks the engine to commit what is complete and then to finish.
    pub fn stop(&mut self) {
        self.io.set_stopping();
    }
}

/// Runs work that needs no answer.
#[cfg(test)]
#[expect(clippy::disallowed_methods, reason = "a test has no driver to tell it the time")]
pub(crate) fn without_requests<T>(work: impl AsyncFnOnce(&Io) -> T) -> T {
    let now = Time { instant: std::time::Instant::now(), system: std::time::UNIX_EPOCH };
    Machine::new(now, |_| Box::new(std::io::Cursor::new(Vec::new())), work).step(now).unwrap()
}
