//! One run of the `rowcast` binary. Every run that ends is searched for the secret.

use std::fmt;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::process::{Process, last_lines};
use crate::{secret, wait};

/// A `rowcast` process that may still be running.
pub struct Running {
    pub process: Process,
    started: Instant,
    /// Whether the command is `tail`, or has a flag that asks for keys or values.
    prints_values: bool,
}

impl Running {
    pub fn spawn(command: &mut Command) -> Self {
        Self {
            prints_values: command.get_args().any(|argument| {
                ["tail", "--show-keys", "--show-values"].iter().any(|it| argument == *it)
            }),
            process: Process::spawn(command).expect("build rowcast, or set ROWCAST_BIN"),
            started: Instant::now(),
        }
    }

    /// Waits until `holds`, and fails with the log if the process ends first.
    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl FnMut(&Process) -> bool) {
        if let Err(error) = self.process.wait_until(what, holds) {
            panic!("{error:#}");
        }
    }

    /// Waits for a line of the log that holds all of `words`, above the diagnostic levels.
    #[track_caller]
    pub fn until_it_logs(&mut self, words: &[&str]) {
        self.until(&format!("a line with {words:?}"), |process| {
            !lines_with(&process.stderr(), words).is_empty()
        });
    }

    pub fn has_ended(&mut self) -> bool {
        self.process.exit_status().unwrap().is_some()
    }

    #[track_caller]
    pub fn stop_with(mut self, signal: &str) -> Run {
        if let Err(error) = self.process.signal(signal) {
            panic!("{error:#}");
        }
        self.finish()
    }

    #[track_caller]
    pub fn finish(self) -> Run {
        self.finish_within(wait::TIMEOUT)
    }

    #[track_caller]
    pub fn finish_within(mut self, limit: Duration) -> Run {
        let mut peak_memory = None;
        let ended = wait::poll("rowcast to end", limit, || {
            peak_memory = peak_memory.max(self.process.peak_memory());
            self.process.exit_status()
        });
        let status = match ended {
            Ok(status) => status,
            Err(error) => panic!("{error}\n{}", self.process.output_tail()),
        };
        let run = Run {
            code: status.code(),
            stdout: self.process.stdout(),
            stderr: self.process.stderr(),
            elapsed: self.started.elapsed(),
            peak_memory,
        };
        assert_eq!(secret::find_leak(&run.stderr), None, "a value is in the log");
        if !self.prints_values {
            assert_eq!(secret::find_leak(&run.stdout), None, "a value is in the output");
        }
        assert!(!run.stderr.contains("panicked at"), "{run}");
        run
    }
}

/// What a `rowcast` process that has ended printed, and how it ended.
pub struct Run {
    /// `None` if a signal killed it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub elapsed: Duration,
    pub peak_memory: Option<u64>,
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit {code}, but got {self}");
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Expects exit 2 within seconds, with a message that holds each of `names`.
    #[track_caller]
    pub fn is_refused(self, names: &[&str]) -> Self {
        let run = self.exits(2);
        assert!(run.elapsed < Duration::from_secs(30), "refused only after {:?}", run.elapsed);
        let message = without_diagnostics(&run.stderr);
        for name in names {
            assert!(message.contains(name), "the refusal does not name {name}: {run}");
        }
        run
    }

    /// Expects exit 3, with a report that holds `code`, a fix and each of `names`.
    #[track_caller]
    pub fn halts(self, code: &str, names: &[&str]) -> Self {
        self.reports("halted", code, names)
    }

    /// The same for a run that has ended with a table held.
    #[track_caller]
    pub fn holds(self, code: &str, names: &[&str]) -> Self {
        self.reports("held", code, names)
    }

    #[track_caller]
    fn reports(self, heading: &str, code: &str, names: &[&str]) -> Self {
        let run = self.exits(3);
        let Some(start) = run.stderr.find(&format!("{heading}: {code}")) else {
            panic!("expected the halt {code}, but got {run}");
        };
        let report = without_diagnostics(&run.stderr[start..]);
        for name in names.iter().chain(&["fix:"]) {
            assert!(report.contains(name), "the halt does not name {name}: {run}");
        }
        run
    }

    /// Expects that no table was flagged. The stored state cannot show that, since a resync clears
    /// a flag.
    #[track_caller]
    pub fn flags_nothing(self) -> Self {
        assert!(!self.logs(&["needs_resync"]), "a table was flagged: {self}");
        self
    }

    /// Whether one line of the log holds all of `words`, above the diagnostic levels.
    pub fn logs(&self, words: &[&str]) -> bool {
        !lines_with(&self.stderr, words).is_empty()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}", self.stdout))
    }
}

/// The lines that hold all of `words`, of those that a user would see at the default level: a name
/// in a trace line does not count as a message.
pub fn lines_with<'a>(log: &'a str, words: &[&str]) -> Vec<&'a str> {
    let shown = log.lines().filter(|line| !line.contains("TRACE") && !line.contains("DEBUG"));
    shown.filter(|line| words.iter().all(|word| line.contains(word))).collect()
}

fn without_diagnostics(log: &str) -> String {
    lines_with(log, &[]).join("\n")
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            Some(code) => writeln!(f, "exit {code}")?,
            None => writeln!(f, "death by signal")?,
        }
        f.write_str(&last_lines(&without_diagnostics(&self.stderr), 30))
    }
}
