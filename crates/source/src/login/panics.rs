//! Turns a panic of the driver during a login into a return value.
//!
//! The driver panics when a server asks for a plugin that it was built without, such as MariaDB's
//! `client_ed25519` and `parsec`, and it has no option that refuses them first.

use std::cell::Cell;
use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::Once;
use std::task::Poll;

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, and returns `None` if it panicked. Only that panic is kept off standard error.
pub(super) async fn caught<T>(work: impl Future<Output = T>) -> Option<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_CATCHING.get() {
                report(info);
            }
        }));
    });
    let mut work = pin!(work);
    poll_fn(|context| {
        IS_CATCHING.set(true);
        let polled = panic::catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context)));
        IS_CATCHING.set(false);
        polled.map_or(Poll::Ready(None), |polled| polled.map(Some))
    })
    .await
}
