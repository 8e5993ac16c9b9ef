//! Work of several requests that goes on beside the stream.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

/// It moves on only when its owner polls it. Dropping it cancels it.
pub struct Task<'a, T>(Option<Pin<Box<dyn Future<Output = T> + 'a>>>);

impl<'a, T> Task<'a, T> {
    pub fn new(work: impl Future<Output = T> + 'a) -> Self {
        Self(Some(Box::pin(work)))
    }

    /// Runs the work as far as the answers so far allow. It gives the result only once.
    pub fn poll(&mut self) -> Option<T> {
        let mut context = Context::from_waker(Waker::noop());
        let Poll::Ready(result) = self.0.as_mut()?.as_mut().poll(&mut context) else { return None };
        self.0 = None;
        Some(result)
    }
}
