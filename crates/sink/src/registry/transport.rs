//! Gets a request to the registry: with a login, to whichever node answers, and again after a
//! transient failure.
//!
//! The retries are made here and not by starting the connector again, because a start repeats the
//! requests of every table, and under a rate limit would never get further.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rowcast_engine::backoff::Backoff;
use serde::de::DeserializeOwned;
use ureq::Agent;
use ureq::http::Request;

use super::node::Node;
use super::pace::Pace;
use crate::auth::http::{basic_authorization, is_certificate_refusal};
use crate::auth::{Tokens, agent};
use crate::error::SinkError;
use crate::waits::{Awaited, Waiting};
use rowcast_engine::settings::{Reloading, Tls};

const RETRIES: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(200);
/// This also limits the wait that a `Retry-After` header asks for.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// A request that takes longer than this is logged.
const SLOW: Duration = Duration::from_secs(3);

/// How requests to the registry are authorised.
pub enum RegistryLogin {
    /// With the `user:password@` of each URL, if the URL has one.
    FromUrl,
    /// With this `user:password`.
    Basic(String),
    /// With a fixed bearer token, and these further headers.
    Token(String, Vec<(&'static str, String)>),
    /// With an issuer's current bearer token, and these further headers.
    Issued(Arc<Tokens>, Vec<(&'static str, String)>),
}

/// The HTTP client of one registry.
pub(super) struct Transport {
    agent: Reloading<Agent>,
    /// `None` stands for a URL that is not valid, which fails the requests that get to it.
    nodes: Vec<Option<Node>>,
    /// The index of the node that answered last, which is tried first.
    current: AtomicUsize,
    login: RegistryLogin,
    /// Of reads and of writes. A registry may limit each by itself.
    paces: [Mutex<Pace>; 2],
}

/// What a request that is no GET sends.
pub(super) struct Body<'a> {
    pub method: &'static str,
    pub headers: Vec<(&'static str, &'a str)>,
    pub text: &'a str,
}

/// An HTTP response of the registry.
pub(super) struct Reply {
    pub status: u16,
    body: Vec<u8>,
    retry_after: Option<Duration>,
    /// The request's path. Errors may show it, since the names in it are percent-encoded.
    path: String,
}

impl Transport {
    pub fn new(
        urls: &[&str],
        tls: &Reloading<Tls>,
        login: RegistryLogin,
        connect_timeout: Duration,
    ) -> Result<Self, SinkError> {
        let nodes: Vec<_> = urls.iter().map(|url| Node::parse(url)).collect();
        let agent = agent(tls, connect_timeout, nodes.iter().flatten().all(Node::is_https))?;
        Ok(Self { agent, nodes, current: 0.into(), login, paces: Default::default() })
    }

    /// The URL of the first node, without any login.
    pub fn url(&self) -> Option<String> {
        Some(self.nodes.first()?.as_ref()?.url_of("").trim_end_matches('/').into())
    }

    pub fn has_login(&self) -> bool {
        !matches!(self.login, RegistryLogin::FromUrl)
            || self.nodes.iter().flatten().any(|node| node.user_info.is_some())
    }

    /// A GET, unless there is a body. A status that says to try again is retried
    /// and then becomes an error, so it is never the reply.
    pub fn call(&self, path: &str, body: Option<&Body<'_>>) -> Result<Reply, SinkError> {
        let _waiting = Waiting::begin(Awaited::Registry);
        let mut backoff = Backoff::new(FIRST_WAIT, LONGEST_WAIT);
        for _ in 0..RETRIES {
            let mut retry_after = Duration::ZERO;
            match self.call_any_node(path, body, &mut retry_after) {
                Err(SinkError::Unavailable(cause)) => {
                    let wait = backoff.next_wait().max(retry_after.min(LONGEST_WAIT));
                    tracing::warn!("{cause}; asking again in {wait:?}");
                    thread::sleep(wait);
                }
                outcome => return outcome,
            }
        }
        self.call_once(path, body)
    }

    /// Like [`call`](Self::call), but it tries each node only once.
    pub fn call_once(&self, path: &str, body: Option<&Body<'_>>) -> Result<Reply, SinkError> {
        let _waiting = Waiting::begin(Awaited::Registry);
        self.call_any_node(path, body, &mut Duration::default())
    }

    /// Sets `retry_after` if a node asks for a wait.
    fn call_any_node(
        &self,
        path: &str,
        body: Option<&Body<'_>>,
        retry_after: &mut Duration,
    ) -> Result<Reply, SinkError> {
        let first = self.current.load(Ordering::Relaxed);
        let mut failure = None;
        for (index, node) in
            self.nodes.iter().enumerate().cycle().skip(first).take(self.nodes.len())
        {
            let node = node.as_ref().ok_or_else(invalid_request)?;
            failure = Some(match self.call_at_pace(node, path, body) {
                Ok(reply) if matches!(reply.status, 408 | 429 | 500..) => {
                    *retry_after = reply.retry_after.unwrap_or(Duration::ZERO);
                    unavailable(&format!("it answered {}", reply.status))
                }
                // A proxy answers so while it has no route to the registry. If that were believed,
                // an existing subject would look new.
                Ok(reply) if reply.status == 404 && reply.error_code().is_none() => unavailable(
                    "it answered 404, and not as a registry does. Fix: check that this URL leads to a registry's API",
                ),
                Ok(reply) => {
                    if let Some(failure) = failure
                        && self.current.swap(index, Ordering::Relaxed) != index
                    {
                        tracing::warn!("{failure}; URL {} of its list is used instead", index + 1);
                    }
                    return Ok(reply);
                }
                Err(error @ SinkError::Unavailable(_)) => error,
                Err(error) => return Err(error),
            });
        }
        Err(failure.unwrap_or_else(|| refused("it has no URL")))
    }

    fn call_at_pace(
        &self,
        node: &Node,
        path: &str,
        body: Option<&Body<'_>>,
    ) -> Result<Reply, SinkError> {
        let [reads, writes] = &self.paces;
        let pace = || -> MutexGuard<'_, Pace> {
            body.map_or(reads, |_| writes).lock().unwrap_or_else(PoisonError::into_inner)
        };
        let reserved = Instant::now();
        let turn = pace().reserve(reserved);
        thread::sleep(turn - reserved);
        let reply = warning_if_slow(|| self.call_node(node, path, body))?;
        match reply.status {
            429 => pace().note_refusal(reserved, Instant::now()),
            _ => pace().note_answer(),
        }
        Ok(reply)
    }

    fn call_node(
        &self,
        node: &Node,
        path: &str,
        body: Option<&Body<'_>>,
    ) -> Result<Reply, SinkError> {
        let (authorization, headers): (_, &[_]) = match &self.login {
            RegistryLogin::FromUrl => (node.user_info.as_ref().map(basic_authorization), &[]),
            RegistryLogin::Basic(user_info) => (Some(basic_authorization(user_info)), &[]),
            RegistryLogin::Token(token, headers) => (Some(format!("Bearer {token}")), headers),
            RegistryLogin::Issued(tokens, headers) => {
                (Some(format!("Bearer {}", tokens.get()?.text)), headers)
            }
        };
        let mut request = Request::builder().uri(node.url_of(path));
        for (name, value) in authorization.map(|it| ("authorization", it)).iter().chain(headers) {
            request = request.header(*name, value);
        }
        let response = match body {
            None => request.body(()).map(|request| self.agent.get().run(request)),
            Some(Body { method, headers, text }) => (headers.iter())
                .fold(request.method(*method), |request, (name, value)| {
                    request.header(*name, *value)
                })
                .body(*text)
                .map(|request| self.agent.get().run(request)),
        };
        let mut response = response.map_err(|_| invalid_request())?.map_err(failed)?;
        let retry_after = response.headers().get("retry-after");
        let seconds = retry_after.and_then(|header| header.to_str().ok()?.parse().ok());
        Ok(Reply {
            status: response.status().as_u16(),
            retry_after: seconds.map(Duration::from_secs),
            body: response.body_mut().read_to_vec().map_err(failed)?,
            path: path.into(),
        })
    }
}

impl Reply {
    /// The registry's own code for a failure. The registry's message is never shown, since it quotes
    /// schemas, which can hold a column's default.
    pub fn error_code(&self) -> Option<u64> {
        self.member("error_code")?.as_u64()
    }

    /// The name of the exception behind one of Apicurio's failures.
    pub fn error_name(&self) -> Option<String> {
        self.member("name")?.as_str().map(String::from)
    }

    fn member(&self, name: &str) -> Option<serde_json::Value> {
        serde_json::from_slice::<serde_json::Value>(&self.body).ok()?.get(name).cloned()
    }

    /// The body of a successful reply. Any other status is an error.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, SinkError> {
        let Self { status, body, path, .. } = self;
        match status {
            200..300 => {
                serde_json::from_slice(body).map_err(|_| refused("its answer is not a registry's"))
            }
            401 => Err(refused("it answered 401. Fix: check basic.auth.* or bearer.auth.*")),
            403 => Err(refused(&format!("it answered 403. Fix: allow the account /{path}"))),
            _ => Err(refused(&format!("it answered {status} for /{path}"))),
        }
    }
}

fn warning_if_slow<T>(call: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_until_answered, answered) = mpsc::channel::<()>();
        scope.spawn(move || {
            if answered.recv_timeout(SLOW) == Err(RecvTimeoutError::Timeout) {
                tracing::warn!("{}", message(&format!("no answer for {SLOW:?}; still waiting")));
            }
        });
        call()
    })
}

/// It names the setting and not the URL, which can hold a password.
fn message(cause: &str) -> String {
    format!("the schema registry (schema.registry.url): {cause}")
}

pub(super) fn refused(cause: &str) -> SinkError {
    SinkError::Refused(message(cause))
}

fn unavailable(cause: &str) -> SinkError {
    SinkError::Unavailable(message(cause))
}

fn invalid_request() -> SinkError {
    refused("the URL or the token is not valid")
}

fn failed(error: ureq::Error) -> SinkError {
    match error {
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => invalid_request(),
        ureq::Error::RequireHttpsOnly(_) => refused("it redirects to plain text"),
        _ if is_certificate_refusal(&error) => unavailable(&format!(
            "{error}. Fix: check schema.registry.ssl.* and the registry's host name"
        )),
        _ => unavailable(&error.to_string()),
    }
}
