//! SIGTERM and SIGINT.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::failure::Failure;

/// Ending at any moment loses nothing, so a stop that waits on a dead server is cut short.
const GRACE: Duration = Duration::from_secs(15);

static IS_REQUESTED: AtomicBool = AtomicBool::new(false);

/// Without this, a signal ends the process at once.
pub fn listen() -> Result<(), Failure> {
    let failed = |error: io::Error| Failure::refused(format!("cannot listen for signals: {error}"));
    let mut signals = Signals::new([SIGTERM, SIGINT]).map_err(failed)?;
    thread::spawn(move || {
        signals.forever().next();
        IS_REQUESTED.store(true, Ordering::Relaxed);
        thread::sleep(GRACE);
        tracing::warn!("a server does not answer, so rowcast stops without a last commit");
        signal_hook::low_level::exit(0);
    });
    Ok(())
}

#[inline]
pub fn check() -> Result<(), Failure> {
    if IS_REQUESTED.load(Ordering::Relaxed) { Err(Failure::Stopped) } else { Ok(()) }
}

pub fn sleep(duration: Duration) -> Result<(), Failure> {
    let start = Instant::now();
    while start.elapsed() < duration {
        check()?;
        thread::sleep(duration.min(Duration::from_millis(50)));
    }
    check()
}
