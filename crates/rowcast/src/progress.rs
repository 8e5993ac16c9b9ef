//! Shows on standard error how far long work has come.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::{
    HumanCount, HumanDuration, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressState,
    ProgressStyle,
};

use crate::printable;

const LINE_INTERVAL: Duration = Duration::from_secs(10);

/// It draws nothing unless standard error is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Writes to standard error a line that must not break into a bar.
pub fn write_between_bars(line: &str) -> io::Result<()> {
    BARS.suspend(|| io::stderr().write_all(line.as_bytes()))
}

pub fn hide_bars() {
    BARS.set_draw_target(ProgressDrawTarget::hidden());
}

/// A bar on a terminal, and elsewhere a line now and then.
pub struct Meter {
    bar: ProgressBar,
    last_line: Instant,
}

impl Meter {
    /// `expected` is an estimate, and grows if it proves too low.
    pub fn new(label: String, done: u64, expected: u64) -> Self {
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {status}")
            .unwrap_or_else(|_| ProgressStyle::default_bar())
            .with_key("status", |state: &ProgressState, out: &mut dyn std::fmt::Write| {
                let expected = state.len().unwrap_or_default();
                let _ = out.write_str(&status(state.pos(), expected, state.per_sec(), state.eta()));
            });
        let bar = ProgressBar::hidden()
            .with_style(style)
            .with_prefix(printable::line(label))
            .with_position(done);
        bar.set_length(expected.max(done));
        bar.reset_eta();
        Self { bar: BARS.add(bar), last_line: Instant::now() }
    }

    /// The rows done, and those expected.
    pub fn reading(&self) -> (u64, u64) {
        (self.bar.position(), self.bar.length().unwrap_or_default())
    }

    pub fn advance(&mut self, rows: usize) {
        let bar = &self.bar;
        let done = bar.position() + rows as u64;
        let expected = bar.length().unwrap_or_default().max(done);
        bar.set_length(expected);
        bar.set_position(done);
        if BARS.is_hidden() && self.last_line.elapsed() >= LINE_INTERVAL {
            self.last_line = Instant::now();
            tracing::info!(
                "{}: {}",
                bar.prefix(),
                status(done, expected, bar.per_sec(), bar.eta())
            );
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        BARS.remove(&self.bar);
    }
}

fn status(done: u64, expected: u64, rate: f64, left: Duration) -> String {
    let [done, expected, rate] = [done, expected, rate as u64].map(HumanCount);
    format!("{done} of about {expected} rows, {rate}/s, {} left", HumanDuration(left))
}
