//! What a run did: the hard cases that it reached, and on request every step in words.

use std::fmt::Write;
use std::time::Duration;

use crate::coverage::{Case, Coverage};

#[derive(Default)]
pub struct Trace {
    pub coverage: Coverage,
    /// `None` unless the steps are wanted.
    pub text: Option<String>,
    pub now: Duration,
}

impl Trace {
    pub fn reach(&mut self, case: Case) {
        self.coverage.insert(case);
    }

    pub fn reach_if(&mut self, holds: bool, case: Case) {
        self.coverage.extend(holds.then_some(case));
    }

    /// `line` must not draw from the run's chance, or a replay would differ from the first run.
    pub fn note(&mut self, line: impl FnOnce() -> String) {
        if let Some(text) = &mut self.text {
            writeln!(text, "{:9.3} ms  {}", self.now.as_secs_f64() * 1000.0, line()).unwrap();
        }
    }
}
