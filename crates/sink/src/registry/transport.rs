//! Gets a request to the registry: logged in, at whichever node answers, and again if it may pass.
//!
//! The retries are made here, not by starting the connector again, because a start repeats the
//! requests of every table, and under a rate limit would never get further.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use ureq::Agent;
use ureq::http::Request;

use crate::auth::{basic, is_tls_refusal};
use crate::kafka::Waiting;
use crate::{Awaited, SinkError, Tls, Tokens};

const FIRST_WAIT: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const SLOW: Duration = Duration::from_secs(3);
const RETRIES: u32 = 5;

pub enum RegistryLogin {
    /// Whatever `user:password@` each URL has.
    FromUrl,
    /// As `user:password`.
    Basic(String),
    /// Each with any further headers.
    Token(String, Vec<(&'static str, String)>),
    Issued(Arc<Tokens>, Vec<(&'static str, String)>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Patience {
    /// Each node is tried once.
    None,
    Some,
}

pub(super) struct Transport {
    agent: Agent,
    /// Each URL, and the `user:password` that was taken out of it.
    nodes: Vec<(String, Option<Vec<u8>>)>,
    /// The one that answered last.
    current: AtomicUsize,
    login: RegistryLogin,
}

pub(super) struct Reply {
    pub status: u16,
    body: Vec<u8>,
    retry_after: Option<Duration>,
    /// Users' names are in it, but percent-encoded.
    path: String,
}

impl Transport {
    pub fn new(urls: &[&str], tls: &Tls, login: RegistryLogin, connect_timeout: Duration) -> Self {
        let https_only = urls.iter().all(|url| url.to_ascii_lowercase().starts_with("https:"));
        let nodes = urls.iter().map(|url| without_login(url.trim_end_matches('/'))).collect();
        Self { agent: tls.agent(connect_timeout, https_only), nodes, current: 0.into(), login }
    }

    pub fn has_login(&self) -> bool {
        !matches!(self.login, RegistryLogin::FromUrl)
            || self.nodes.iter().any(|node| node.1.is_some())
    }

    /// A POST if there is a body. The reply is none that says to try again.
    pub fn call(
        &self,
        path: &str,
        body: Option<&str>,
        patience: Patience,
    ) -> Result<Reply, SinkError> {
        let _waiting = Waiting::begin(Awaited::Registry);
        let mut retries = 0;
        loop {
            let mut asked_wait = None;
            match self.call_any_node(path, body, &mut asked_wait) {
                Err(SinkError::Unavailable(cause))
                    if patience == Patience::Some && retries < RETRIES =>
                {
                    let wait = (FIRST_WAIT * (1 << retries)).max(asked_wait.unwrap_or_default());
                    let wait = wait.min(LONGEST_WAIT);
                    tracing::warn!("{cause}; asking again in {wait:?}");
                    thread::sleep(wait);
                    retries += 1;
                }
                outcome => return outcome,
            }
        }
    }

    fn call_any_node(
        &self,
        path: &str,
        body: Option<&str>,
        asked_wait: &mut Option<Duration>,
    ) -> Result<Reply, SinkError> {
        let first = self.current.load(Ordering::Relaxed);
        let mut failure = refused("it has no URL");
        for (index, node) in
            self.nodes.iter().enumerate().cycle().skip(first).take(self.nodes.len())
        {
            failure = match mentioning_delay(|| self.call_node(node, path, body)) {
                Ok(reply) if matches!(reply.status, 408 | 429 | 500..) => {
                    *asked_wait = reply.retry_after;
                    SinkError::Unavailable(about(&format!("it answered {}", reply.status)))
                }
                // A proxy answers so while it has no route to the registry. Taken at its word, it
                // would make a subject look new.
                Ok(reply) if reply.status == 404 && reply.error_code().is_none() => {
                    SinkError::Unavailable(about(
                        "it answered 404, and not as a registry does. Fix: check that this URL leads to a registry's API",
                    ))
                }
                Ok(reply) => {
                    if self.current.swap(index, Ordering::Relaxed) != index {
                        tracing::warn!("{failure}; URL {} of its list is used instead", index + 1);
                    }
                    return Ok(reply);
                }
                Err(error @ SinkError::Unavailable(_)) => error,
                Err(error) => return Err(error),
            };
        }
        Err(failure)
    }

    fn call_node(
        &self,
        (url, user_info): &(String, Option<Vec<u8>>),
        path: &str,
        body: Option<&str>,
    ) -> Result<Reply, SinkError> {
        let (authorization, headers) = match &self.login {
            RegistryLogin::FromUrl => (user_info.as_ref().map(basic), &[][..]),
            RegistryLogin::Basic(user_info) => (Some(basic(user_info)), &[][..]),
            RegistryLogin::Token(token, headers) => (Some(format!("Bearer {token}")), &headers[..]),
            RegistryLogin::Issued(tokens, headers) => {
                (Some(format!("Bearer {}", tokens.get()?.text)), &headers[..])
            }
        };
        let mut request = Request::builder().uri(format!("{url}/{path}"));
        for (name, value) in authorization.map(|it| ("authorization", it)).iter().chain(headers) {
            request = request.header(*name, value);
        }
        let response = match body {
            None => request.body(()).map(|request| self.agent.run(request)),
            Some(body) => (request.method("POST"))
                .header("content-type", "application/vnd.schemaregistry.v1+json")
                .body(body)
                .map(|request| self.agent.run(request)),
        };
        let mut response = response.map_err(|error| failed(error.into()))?.map_err(failed)?;
        let seconds = |header: &ureq::http::HeaderValue| header.to_str().ok()?.parse().ok();
        Ok(Reply {
            status: response.status().as_u16(),
            retry_after: response
                .headers()
                .get("retry-after")
                .and_then(seconds)
                .map(Duration::from_secs),
            body: response.body_mut().read_to_vec().map_err(failed)?,
            path: path.into(),
        })
    }
}

impl Reply {
    /// The registry's own code for a failure. Its message is never shown, since that quotes schemas,
    /// which can hold a column's default.
    pub fn error_code(&self) -> Option<u64> {
        serde_json::from_slice::<serde_json::Value>(&self.body).ok()?.get("error_code")?.as_u64()
    }

    /// Whether the registry says that it has no such subject, version, schema or setting.
    pub fn is_absence(&self) -> bool {
        self.status == 404 && matches!(self.error_code(), Some(40401..=40499))
    }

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

fn mentioning_delay<T>(call: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_until_answered, waiting) = mpsc::channel::<()>();
        scope.spawn(move || {
            if waiting.recv_timeout(SLOW) == Err(RecvTimeoutError::Timeout) {
                tracing::warn!("{}", about(&format!("no answer for {SLOW:?}; still waiting")));
            }
        });
        call()
    })
}

fn without_login(url: &str) -> (String, Option<Vec<u8>>) {
    let split = url.split_once("://").and_then(|(scheme, rest)| {
        let (user_info, _) = rest.split('/').next()?.rsplit_once('@')?;
        let place = rest.get(user_info.len() + 1..)?;
        Some((format!("{scheme}://{place}"), Some(percent_decode_str(user_info).collect())))
    });
    split.unwrap_or_else(|| (url.into(), None))
}

/// The URL is left out, as it can hold a password.
fn about(cause: &str) -> String {
    format!("the schema registry (schema.registry.url): {cause}")
}

pub(super) fn refused(cause: &str) -> SinkError {
    SinkError::Refused(about(cause))
}

fn failed(error: ureq::Error) -> SinkError {
    match (&error, error.to_string()) {
        (ureq::Error::BadUri(_) | ureq::Error::Http(_), _) => {
            refused("the URL or the token is not valid")
        }
        (ureq::Error::RequireHttpsOnly(_), _) => refused("it redirects to plain text"),
        (_, cause) if is_tls_refusal(&cause) => SinkError::Unavailable(about(&format!(
            "{cause}. Fix: check schema.registry.ssl.* and the registry's host name"
        ))),
        (_, cause) => SinkError::Unavailable(about(&cause)),
    }
}
