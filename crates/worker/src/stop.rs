//! Asks work to end, after SIGTERM or SIGINT, or when a worker stops one of its connectors.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rowcast_engine::failure::Failure;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// How long a connector may take to stop. A connector loses nothing if it ends at any moment, so
/// one that is still waiting for a dead server after this time is abandoned.
pub(crate) const GRACE_PERIOD: Duration = Duration::from_secs(15);
/// For a thread that does a command's work. It is the same as a main thread's.
pub(crate) const STACK_BYTES: usize = 8 << 20;
/// How often a sleep looks whether a stop was requested.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// A flag that asks work to end. All clones share one flag.
#[derive(Clone, Default)]
pub struct Stop {
    flag: Arc<AtomicBool>,
    parent: Option<Arc<Stop>>,
}

impl Stop {
    /// A stop that SIGTERM or SIGINT requests. If the process still runs after the grace period, it
    /// exits. Until this is called, either signal ends the process at once.
    pub fn on_signal() -> Result<Self, Failure> {
        let mut signals = Signals::new([SIGTERM, SIGINT])
            .map_err(|error| Failure::refused(format!("cannot listen for signals: {error}")))?;
        let stop = Self::default();
        let signalled = stop.clone();
        thread::spawn(move || {
            signals.forever().next();
            signalled.request();
            thread::sleep(GRACE_PERIOD);
            tracing::warn!("a server does not answer, so rowcast stops without a last commit");
            signal_hook::low_level::exit(0);
        });
        Ok(stop)
    }

    /// A stop that is requested with this one, and can also be requested alone.
    pub fn child(&self) -> Self {
        Self { flag: Arc::default(), parent: Some(self.clone().into()) }
    }

    pub fn request(&self) {
        self.flag.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_requested(&self) -> bool {
        self.flag.load(Ordering::Relaxed) || self.parent.as_deref().is_some_and(Self::is_requested)
    }

    /// Fails with [`Failure::Stopped`] if a stop was requested.
    #[inline]
    pub fn check(&self) -> Result<(), Failure> {
        if self.is_requested() { Err(Failure::Stopped) } else { Ok(()) }
    }

    /// Sleeps for `duration`, or fails with [`Failure::Stopped`] as soon as a stop is requested.
    pub fn sleep(&self, duration: Duration) -> Result<(), Failure> {
        let start = Instant::now();
        while start.elapsed() < duration {
            self.check()?;
            thread::sleep(duration.min(CHECK_INTERVAL));
        }
        self.check()
    }
}
