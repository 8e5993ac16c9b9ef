//! Calls a running rowcast process over HTTP.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, thread};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rowcast_engine::failure::Failure;
use rowcast_settings::WorkerConfig;
use rowcast_sink::auth::default_agent;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ureq::http::Response;
use ureq::{Agent, Body, RequestBuilder};
use url::Url;

/// What comes between a listener's URL and a connector's name.
pub const CONNECTORS: &str = "/connectors/";
const DEFAULT_URL: &str = "http://127.0.0.1:8083";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A request about many tables looks at each of them before it is answered.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_ANSWER_BYTES: u64 = 256 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const LONGEST_OUTAGE: Duration = Duration::from_secs(60);

pub struct Client {
    agent: Agent,
    address: Address,
}

/// One connector of the process that a client calls.
pub struct Remote {
    pub client: Client,
    pub connector: String,
}

#[derive(Deserialize)]
struct ErrorBody {
    message: String,
}

/// A listener's URL, split so that no message can show its password.
struct Address {
    /// The URL without its credentials, and without a slash at its end.
    base: String,
    /// The `Authorization` header for the user and the password that the URL had.
    authorization: Option<String>,
}

impl Address {
    fn parse(text: &str) -> Option<Self> {
        let mut url = Url::parse(text).ok()?;
        let authorization = (!url.username().is_empty() || url.password().is_some()).then(|| {
            let login = format!("{}:{}", url.username(), url.password().unwrap_or(""));
            format!("Basic {}", BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&login))))
        });
        url.set_username("").and(url.set_password(None)).ok()?;
        // An unescaped `/`, `?` or `#` in a password ends the host early, and leaves the `@` behind.
        let base = Some(url.as_str().trim_end_matches('/')).filter(|base| !base.contains('@'))?;
        Some(Self { base: base.into(), authorization })
    }
}

impl Client {
    /// The worker's file supplies the default URL, and credentials. It also returns the name of the
    /// connector that the URL ends in, if any.
    pub fn new(
        url: Option<&str>,
        worker: Option<&Path>,
    ) -> Result<(Self, Option<String>), Failure> {
        let worker = worker.map(WorkerConfig::load).transpose()?;
        let listeners = worker.map(|worker| worker.listeners).unwrap_or_default();
        let url = url.map(String::from).or(listeners.all.first().map(|listener| listener.url()));
        let url = url.as_deref().unwrap_or(DEFAULT_URL).trim_end_matches('/');
        let (url, connector) = match url.rsplit_once(CONNECTORS) {
            Some((url, name)) if !name.contains(['/', '@']) => (url, Some(name.into())),
            _ => (url, None),
        };
        let mut address =
            Address::parse(url).ok_or_else(|| Failure::refused("the URL is malformed"))?;
        let from_token = env::var("ROWCAST_TOKEN").ok().map(|token| format!("Bearer {token}"));
        let from_worker_file =
            listeners.credentials.first().map(|(scheme, secret)| format!("{scheme} {secret}"));
        address.authorization = from_token.or(from_worker_file).or(address.authorization);
        Ok((Self { agent: default_agent(CONNECT_TIMEOUT)?, address }, connector))
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        self.answer(self.authorized(self.agent.get(self.url(path))).call())
    }

    /// Like [`get`](Self::get), for an answer that can take minutes.
    fn fetch<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        self.answer(patient(self.authorized(self.agent.get(self.url(path)))).call())
    }

    fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, Failure> {
        self.answer(patient(self.authorized(self.agent.post(self.url(path)))).send_json(body))
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.address.base)
    }

    fn authorized<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        match &self.address.authorization {
            Some(authorization) => request.header("authorization", authorization),
            None => request,
        }
    }

    fn answer<T: DeserializeOwned>(
        &self,
        response: Result<Response<Body>, ureq::Error>,
    ) -> Result<T, Failure> {
        let refused = |cause: &str| Failure::refused(format!("{}: {cause}", self.address.base));
        let mut response = response.map_err(|error| match error {
            // The messages of these errors can quote their input.
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => {
                refused("the URL or the token is malformed")
            }
            error => Failure::Transient(format!(
                "cannot reach {}: {error}. Fix: give the URL of its listener, or the connector's file",
                self.address.base
            )),
        })?;
        let status = response.status().as_u16();
        let body = response.body_mut().with_config().limit(MAX_ANSWER_BYTES);
        match status {
            200..300 => body.read_json().map_err(|_| refused("it is not rowcast's")),
            401 => Err(refused(
                "it needs credentials. Fix: give --worker FILE, ROWCAST_TOKEN, or USER:PASSWORD@ in the URL",
            )),
            _ => {
                let other = || format!("{} answers {status}", self.address.base);
                let message = body.read_json().map_or_else(|_| other(), |it: ErrorBody| it.message);
                Err(match status {
                    500.. => Failure::Transient(message),
                    _ => Failure::Refused(message.lines().map(String::from).collect()),
                })
            }
        }
    }

    /// `path` follows the connector's own.
    pub fn get_of<T: DeserializeOwned>(&self, connector: &str, path: &str) -> Result<T, Failure> {
        self.fetch(&format!("{CONNECTORS}{}/{path}", segment(connector)))
    }
}

impl Remote {
    /// `path` follows the connector's own.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        self.client.get_of(&self.connector, path)
    }

    pub fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, Failure> {
        self.client.post(&format!("{CONNECTORS}{}/{path}", segment(&self.connector)), body)
    }

    /// Like [`get`](Self::get), for a command that waits. It outlasts a restart of the process.
    pub fn poll<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        let began = Instant::now();
        loop {
            thread::sleep(POLL_INTERVAL);
            match self.get(path) {
                Err(Failure::Transient(_)) if began.elapsed() < LONGEST_OUTAGE => {}
                outcome => return outcome,
            }
        }
    }
}

/// A name as one segment of a path.
pub fn segment(name: &str) -> String {
    utf8_percent_encode(name, NON_ALPHANUMERIC).to_string()
}

fn patient<B>(request: RequestBuilder<B>) -> RequestBuilder<B> {
    request.config().timeout_global(Some(ANSWER_TIMEOUT)).build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_move_from_the_url_to_a_header() {
        for (url, base, login) in [
            ("http://host:8083/", "http://host:8083", None),
            ("https://ops:p@s=s@host/cdc/", "https://host/cdc", Some("ops:p@s=s")),
            ("http://ops:a%2Fb@host", "http://host", Some("ops:a/b")),
        ] {
            let address = Address::parse(url).unwrap();
            let header = login.map(|login| format!("Basic {}", BASE64_STANDARD.encode(login)));
            assert_eq!((address.base.as_str(), address.authorization), (base, header));
        }
    }

    #[test]
    fn a_password_that_breaks_the_url_is_never_taken_for_its_address() {
        for url in ["http://ops:12/secret@host", "http://ops:a#secret@host", "://host"] {
            assert!(Address::parse(url).is_none(), "{url}");
        }
    }
}
