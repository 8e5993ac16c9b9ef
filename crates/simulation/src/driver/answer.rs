//! What carrying out a request gives: answers that are yet to reach the engine, or a wait.

use std::sync::mpsc::TrySendError;
use std::time::Duration;

use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::SourceError;
use rowcast_engine::request::Reply;

use crate::network::Fault;
use crate::servers::Servers;

/// A request that waits for a server tries again this often.
pub const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Hands an answer to the engine. It returns false, and must be called again, while the engine has
/// not taken the previous answer to the same request.
pub type Answer = Box<dyn FnMut(&mut Servers) -> bool>;

pub enum Outcome<R> {
    Answers(Vec<Answer>),
    /// The request must be tried again after this long, or when MySQL has logged something.
    Blocked(R, Duration),
}

/// The error that a fault gives the engine.
pub trait Transient {
    fn transient() -> Self;
}

impl Transient for Failure {
    fn transient() -> Self {
        Self::Transient("a simulated fault".into())
    }
}

impl Transient for SourceError {
    fn transient() -> Self {
        Self::Unavailable("a simulated fault".into())
    }
}

impl<R> Outcome<R> {
    pub fn map<S>(self, wrap: impl FnOnce(R) -> S) -> Outcome<S> {
        match self {
            Self::Answers(answers) => Outcome::Answers(answers),
            Self::Blocked(request, wait) => Outcome::Blocked(wrap(request), wait),
        }
    }
}

/// The one answer `value`, or a transient error if the request has a fault.
pub fn succeed<T: 'static, E: Transient + 'static, R>(
    reply: Reply<Result<T, E>>,
    value: T,
    fault: Option<Fault>,
) -> Outcome<R> {
    answer(reply, if fault.is_some() { Err(E::transient()) } else { Ok(value) })
}

pub fn answer<T: 'static, R>(reply: Reply<T>, value: T) -> Outcome<R> {
    answer_each(reply, vec![value])
}

/// Several answers to one request, which arrive one by one.
pub fn answer_each<T: 'static, R>(reply: Reply<T>, values: Vec<T>) -> Outcome<R> {
    let reply = std::rc::Rc::new(reply);
    let answer = |value| -> Answer {
        let (reply, mut value) = (reply.clone(), Some(value));
        Box::new(move |_| match reply.try_send(value.take().expect("it is not yet delivered")) {
            Err(TrySendError::Full(refused)) => value.replace(refused).is_some(),
            Ok(()) | Err(TrySendError::Disconnected(_)) => true,
        })
    };
    Outcome::Answers(values.into_iter().map(answer).collect())
}

/// One answer that is finished only at the moment when it reaches the engine.
pub fn answer_late<T: 'static, R>(
    reply: Reply<T>,
    finish: impl FnOnce(&mut Servers) -> T + 'static,
) -> Outcome<R> {
    let mut finish = Some(finish);
    Outcome::Answers(vec![Box::new(move |servers| {
        reply.send(finish.take().expect("it is not yet delivered")(servers));
        true
    })])
}
