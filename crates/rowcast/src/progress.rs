//! Shows the progress of a long read on standard error.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::{
    HumanCount, HumanDuration, MultiProgress, ProgressDrawTarget, ProgressState, ProgressStyle,
};
use rowcast_engine::printable;

/// How often progress is logged when no bar can be drawn.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// Every bar of the process. Bars are drawn only if standard error is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Writes a line to standard error. The bars are cleared first, and drawn again below the line.
pub fn write_between_bars(line: &str) -> io::Result<()> {
    BARS.suspend(|| io::stderr().write_all(line.as_bytes()))
}

/// Makes every bar log its progress instead of drawing it, even on a terminal.
pub fn hide_bars() {
    BARS.set_draw_target(ProgressDrawTarget::hidden());
}

/// Counts rows. On a terminal it draws a bar, and elsewhere it logs a line every ten seconds.
pub struct ProgressBar {
    bar: indicatif::ProgressBar,
    expected: u64,
    last_logged: Instant,
}

impl ProgressBar {
    /// `expected` is an estimate of the total, and grows if it proves too low.
    pub fn new(label: String, done: u64, expected: u64) -> Self {
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {status}")
            .unwrap_or_else(|_| ProgressStyle::default_bar())
            .with_key("status", |state: &ProgressState, out: &mut dyn std::fmt::Write| {
                let expected = state.len().unwrap_or(state.pos());
                let _ = out.write_str(&status(state.pos(), expected, state.per_sec(), state.eta()));
            });
        let expected = expected.max(done);
        let bar = indicatif::ProgressBar::hidden()
            .with_style(style)
            .with_prefix(printable::line(label))
            .with_position(done);
        bar.set_length(expected);
        bar.reset_eta();
        Self { bar: BARS.add(bar), expected, last_logged: Instant::now() }
    }

    pub fn done(&self) -> u64 {
        self.bar.position()
    }

    pub fn expected(&self) -> u64 {
        self.expected
    }

    pub fn advance(&mut self, rows: usize) {
        let done = self.done() + rows as u64;
        self.expected = self.expected.max(done);
        self.bar.set_length(self.expected());
        self.bar.set_position(done);
        if BARS.is_hidden() && self.last_logged.elapsed() >= LOG_INTERVAL {
            self.last_logged = Instant::now();
            let status = status(done, self.expected, self.bar.per_sec(), self.bar.eta());
            tracing::info!("{}: {status}", self.bar.prefix());
        }
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        BARS.remove(&self.bar);
    }
}

fn status(done: u64, expected: u64, rows_per_second: f64, time_left: Duration) -> String {
    let [done, expected, rate] = [done, expected, rows_per_second as u64].map(HumanCount);
    format!("{done} of about {expected} rows, {rate}/s, {} left", HumanDuration(time_left))
}
