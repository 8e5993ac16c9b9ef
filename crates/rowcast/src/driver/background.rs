//! Carries out a slow request on a thread of its own. The engine limits how many are under way.

use std::thread;

use rowcast_engine::request::Reply;
use rowcast_sink::waits::Waits;

/// Call it on the driver's thread, which is woken once the answer is there.
pub fn answer<T: Send + 'static>(reply: Reply<T>, work: impl FnOnce() -> T + Send + 'static) {
    let (driver, span) = (thread::current(), tracing::Span::current());
    // If no thread can be had, the reply is dropped, which tells the engine.
    let _ = thread::Builder::new().spawn(Waits::shared_with(move || {
        reply.send(span.in_scope(work));
        driver.unpark();
    }));
}
