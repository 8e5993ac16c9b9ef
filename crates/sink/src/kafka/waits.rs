//! Shows other threads how long a connector's thread has been waiting for Kafka or the registry.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

thread_local! {
    static WATCHED: RefCell<Option<Waits>> = const { RefCell::new(None) };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    Kafka,
    Registry,
}

/// What one thread is waiting for, and since when.
#[derive(Clone, Default)]
pub struct Waits(Arc<Mutex<Option<(Awaited, Instant)>>>);

/// Marks a wait, until it is dropped. On a thread that nobody watches it does nothing.
pub(crate) struct Waiting(Option<Waits>);

impl Waits {
    /// Follows the calling thread from now on.
    pub fn of_this_thread() -> Self {
        let waits = Self::default();
        WATCHED.set(Some(waits.clone()));
        waits
    }

    /// What the thread is waiting for, if that wait has lasted longer than `limit`.
    pub fn longer_than(&self, limit: Duration) -> Option<Awaited> {
        self.present().filter(|(_, since)| since.elapsed() > limit).map(|(awaited, _)| awaited)
    }

    fn present(&self) -> MutexGuard<'_, Option<(Awaited, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Waiting {
    /// A wait within another counts as a part of the outer one.
    pub(crate) fn begin(awaited: Awaited) -> Self {
        let waits = WATCHED.with_borrow(Clone::clone).filter(|waits| waits.present().is_none());
        if let Some(waits) = &waits {
            *waits.present() = Some((awaited, Instant::now()));
        }
        Self(waits)
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        if let Some(waits) = &self.0 {
            *waits.present() = None;
        }
    }
}
