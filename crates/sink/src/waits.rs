//! Shows other threads how long a connector's thread has been waiting for Kafka or the registry.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

thread_local! {
    /// Where this thread shows its waits, if another thread has asked to see them.
    static THIS_THREAD: RefCell<Option<Waits>> = const { RefCell::new(None) };
}

/// The service that a thread waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    Kafka,
    Registry,
}

/// What one thread is waiting for, and since when.
#[derive(Clone, Default)]
pub struct Waits(Arc<Mutex<Option<(Awaited, Instant)>>>);

/// Marks a wait, until it is dropped. It does nothing on a thread that has no [`Waits`].
pub(crate) struct Waiting(Option<Waits>);

impl Waits {
    /// Shows the waits of the calling thread from now on.
    pub fn of_this_thread() -> Self {
        let waits = Self::default();
        THIS_THREAD.set(Some(waits.clone()));
        waits
    }

    /// What the thread is waiting for, if that wait has lasted longer than `limit`.
    pub fn longer_than(&self, limit: Duration) -> Option<Awaited> {
        self.current().filter(|(_, since)| since.elapsed() > limit).map(|(awaited, _)| awaited)
    }

    fn current(&self) -> MutexGuard<'_, Option<(Awaited, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Waiting {
    /// A wait within another counts as a part of the outer one.
    pub(crate) fn begin(awaited: Awaited) -> Self {
        let waits = THIS_THREAD.with_borrow(Clone::clone).filter(|waits| waits.current().is_none());
        if let Some(waits) = &waits {
            *waits.current() = Some((awaited, Instant::now()));
        }
        Self(waits)
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        if let Some(waits) = &self.0 {
            *waits.current() = None;
        }
    }
}
