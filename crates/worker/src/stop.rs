//! Asking work to end: by SIGTERM or SIGINT, or by a worker's word to one of its connectors.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::failure::Failure;

/// Ending at any moment loses nothing, so a stop that waits on a dead server is cut short.
pub const GRACE: Duration = Duration::from_secs(15);

#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// Without this, a signal ends the process at once.
    pub fn on_signal() -> Result<Self, Failure> {
        let failed =
            |error: io::Error| Failure::refused(format!("cannot listen for signals: {error}"));
        let mut signals = Signals::new([SIGTERM, SIGINT]).map_err(failed)?;
        let stop = Self::default();
        let signalled = stop.clone();
        thread::spawn(move || {
            signals.forever().next();
            signalled.request();
            thread::sleep(GRACE);
            tracing::warn!("a server does not answer, so rowcast stops without a last commit");
            signal_hook::low_level::exit(0);
        });
        Ok(stop)
    }

    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn check(&self) -> Result<(), Failure> {
        if self.0.load(Ordering::Relaxed) { Err(Failure::Stopped) } else { Ok(()) }
    }

    pub fn sleep(&self, duration: Duration) -> Result<(), Failure> {
        let start = Instant::now();
        while start.elapsed() < duration {
            self.check()?;
            thread::sleep(duration.min(Duration::from_millis(50)));
        }
        self.check()
    }
}
