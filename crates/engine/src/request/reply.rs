//! The two ends by which an answer gets from the driver to the engine.

use std::future::poll_fn;
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError, TrySendError};
use std::task::Poll;

use crate::failure::Failure;
use crate::mysql::SourceError;

/// The driver's end. Most requests take one answer, and a scan takes one for each part.
pub struct Reply<T>(SyncSender<T>);

/// The engine's end. Dropping it tells the driver that no more answers are wanted.
pub struct Pending<T>(Receiver<T>);

/// The driver dropped the [`Reply`] with no answer, as when the thread that held it has died.
#[derive(Debug, thiserror::Error)]
#[error("the thread that was to answer has ended")]
pub struct Unanswered;

/// One answer can wait in the channel, which bounds the memory of a scan.
pub fn reply_channel<T>() -> (Reply<T>, Pending<T>) {
    let (sender, receiver) = mpsc::sync_channel(1);
    (Reply(sender), Pending(receiver))
}

impl<T> Reply<T> {
    /// Returns whether the engine still wanted the answer. It blocks while an earlier answer to
    /// the same request has not been taken.
    pub fn send(&self, answer: T) -> bool {
        self.0.send(answer).is_ok()
    }

    /// Like [`send`](Self::send), for a driver with one thread, which must not block.
    pub fn try_send(&self, answer: T) -> Result<(), TrySendError<T>> {
        self.0.try_send(answer)
    }
}

impl<T> Pending<T> {
    pub async fn answer(&mut self) -> Result<T, Unanswered> {
        // The driver steps the engine after every answer, so no waker is needed.
        poll_fn(|_| match self.0.try_recv() {
            Ok(answer) => Poll::Ready(Ok(answer)),
            Err(TryRecvError::Empty) => Poll::Pending,
            Err(TryRecvError::Disconnected) => Poll::Ready(Err(Unanswered)),
        })
        .await
    }
}

impl<T, E: From<Unanswered>> Pending<Result<T, E>> {
    /// The answer, if it has come.
    pub fn try_take(&mut self) -> Option<Result<T, E>> {
        match self.0.try_recv() {
            Ok(answer) => Some(answer),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => Some(Err(Unanswered.into())),
        }
    }
}

impl From<Unanswered> for Failure {
    fn from(error: Unanswered) -> Self {
        Self::Transient(error.to_string())
    }
}

impl From<Unanswered> for SourceError {
    fn from(error: Unanswered) -> Self {
        Self::Unavailable(error.to_string())
    }
}
