//! Shows other threads how long a connector has been waiting for Kafka or the registry.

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

/// What one connector's threads are waiting for, and since when. The oldest wait comes first.
#[derive(Clone, Default)]
pub struct Waits(Arc<Mutex<Vec<Wait>>>);

type Wait = (Awaited, Instant);

/// Marks a wait, until it is dropped. It does nothing on a thread that has no [`Waits`].
pub(crate) struct Waiting(Option<(Waits, Wait)>);

impl Waits {
    /// Shows the waits of the calling thread from now on.
    pub fn of_this_thread() -> Self {
        let waits = Self::default();
        THIS_THREAD.set(Some(waits.clone()));
        waits
    }

    /// Wraps work for another thread, whose waits then count as those of the calling thread.
    pub fn shared_with(work: impl FnOnce() + Send) -> impl FnOnce() + Send {
        let waits = THIS_THREAD.with_borrow(Clone::clone);
        move || {
            THIS_THREAD.set(waits);
            work();
        }
    }

    /// What the oldest wait is for, if it has lasted longer than `limit`.
    pub fn longer_than(&self, limit: Duration) -> Option<Awaited> {
        self.current().first().filter(|(_, since)| since.elapsed() > limit).map(|wait| wait.0)
    }

    fn current(&self) -> MutexGuard<'_, Vec<Wait>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Waiting {
    pub(crate) fn begin(awaited: Awaited) -> Self {
        Self(THIS_THREAD.with_borrow(Clone::clone).map(|waits| {
            let wait = *waits.current().push_mut((awaited, Instant::now()));
            (waits, wait)
        }))
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        if let Some((waits, wait)) = &self.0 {
            let mut current = waits.current();
            current.iter().rposition(|other| other == wait).map(|index| current.remove(index));
        }
    }
}
