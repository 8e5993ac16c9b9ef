//! TLS and SASL for Kafka's clients.

use std::sync::{Arc, Mutex, Once, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use rdkafka::admin::AdminClient;
use rdkafka::client::Client;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, Producer};

use super::faults::Stall;
use super::ffi;
use super::watcher::Watcher;
use crate::auth::Token;
use crate::{SinkError, Tls, Tokens};

#[derive(Clone, Default)]
pub struct Security {
    pub tls: Option<Tls>,
    pub skips_host_name: bool,
    pub sasl: Option<Sasl>,
}

#[derive(Clone)]
pub enum Sasl {
    /// PLAIN or SCRAM.
    Password {
        mechanism: String,
        user: String,
        password: String,
    },
    Bearer(Arc<Bearer>),
}

/// Keeps every live client supplied with an OAUTHBEARER token. A thread does it, since librdkafka
/// asks for one only when it is polled, and a client may be blocked for minutes in a commit.
pub struct Bearer {
    tokens: Arc<Tokens>,
    extensions: Vec<(String, String)>,
    /// Each with the token that it has.
    clients: Mutex<Vec<(Weak<dyn Native>, Token)>>,
    renewing: Once,
}

pub(super) trait Native: Send + Sync {
    fn native(&self) -> &Client<Watcher>;
}

pub(super) trait Connection: Native {
    const IS_POLLED: bool = true;
}

impl Native for BaseProducer<Watcher> {
    fn native(&self) -> &Client<Watcher> {
        self.client()
    }
}

impl Native for BaseConsumer<Watcher> {
    fn native(&self) -> &Client<Watcher> {
        self.client()
    }
}

impl Native for AdminClient<Watcher> {
    fn native(&self) -> &Client<Watcher> {
        self.inner()
    }
}

impl Native for ffi::Transactional {
    fn native(&self) -> &Client<Watcher> {
        &self.client
    }
}

impl Connection for ffi::Transactional {}
impl Connection for BaseProducer<Watcher> {}
impl Connection for BaseConsumer<Watcher> {}
impl Connection for AdminClient<Watcher> {
    const IS_POLLED: bool = false;
}

impl Security {
    /// Under librdkafka's names.
    pub(super) fn settings(&self) -> Vec<(&str, &str)> {
        let protocol = match (&self.sasl, &self.tls) {
            (None, None) => "plaintext",
            (None, Some(_)) => "ssl",
            (Some(_), None) => "sasl_plaintext",
            (Some(_), Some(_)) => "sasl_ssl",
        };
        let mut settings = vec![("security.protocol", protocol)];
        if let Some(Tls { trusted, identity }) = &self.tls {
            let check = if self.skips_host_name { "none" } else { "https" };
            settings.push(("ssl.endpoint.identification.algorithm", check));
            settings.extend(trusted.as_deref().map(|pem| ("ssl.ca.pem", pem)));
            if let Some(identity) = identity {
                settings.push(("ssl.certificate.pem", &identity.chain));
                settings.push(("ssl.key.pem", &identity.key));
            }
        }
        match &self.sasl {
            Some(Sasl::Password { mechanism, user, password }) => settings.extend([
                ("sasl.mechanism", mechanism.as_str()),
                ("sasl.username", user),
                ("sasl.password", password),
            ]),
            Some(Sasl::Bearer(_)) => settings.push(("sasl.mechanism", "OAUTHBEARER")),
            None => {}
        }
        settings
    }

    pub(super) fn log_in<C: Native + 'static>(&self, client: C) -> Result<Arc<C>, SinkError> {
        let client = Arc::new(client);
        if let Some(Sasl::Bearer(bearer)) = &self.sasl {
            bearer.supply(client.clone())?;
        }
        Ok(client)
    }
}

impl Bearer {
    pub fn new(tokens: Arc<Tokens>, extensions: Vec<(String, String)>) -> Arc<Self> {
        Arc::new(Self { tokens, extensions, clients: Mutex::default(), renewing: Once::new() })
    }

    fn supply(self: &Arc<Self>, client: Arc<dyn Native>) -> Result<(), SinkError> {
        let token = self.tokens.get()?;
        if !ffi::set_token(client.native(), &token, &self.extensions) {
            return Err(SinkError::Refused(
                "Kafka's client refuses the token, or an extension_ option of sasl.jaas.config"
                    .into(),
            ));
        }
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        clients.retain(|(client, _)| client.strong_count() > 0);
        clients.push((Arc::downgrade(&client), token));
        let bearer = Arc::downgrade(self);
        self.renewing.call_once(|| drop(thread::spawn(move || Self::keep_renewing(&bearer))));
        Ok(())
    }

    fn keep_renewing(bearer: &Weak<Self>) {
        let mut failing = None;
        while let Some(bearer) = bearer.upgrade() {
            match bearer.tokens.get() {
                Ok(token) => {
                    failing = None;
                    bearer.hand_out(&token);
                }
                Err(error) => {
                    failing.get_or_insert_with(Stall::begin).mention(|| error.to_string())
                }
            }
            drop(bearer);
            thread::sleep(Duration::from_millis(if failing.is_some() { 3000 } else { 500 }));
        }
    }

    fn hand_out(&self, token: &Token) {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        for (client, given) in clients.iter_mut().filter(|(_, given)| given != token) {
            let takes =
                |client: Arc<dyn Native>| ffi::set_token(client.native(), token, &self.extensions);
            if client.upgrade().is_some_and(takes) {
                given.clone_from(token);
            }
        }
    }
}
