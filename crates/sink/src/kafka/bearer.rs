//! Gives Kafka's clients their OAUTHBEARER tokens, and renews those tokens.

use std::sync::{Arc, Mutex, Once, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use rdkafka::client::Client;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, Producer};

use super::context::Context;
use super::ffi::token::set_token;
use super::ffi::transactions::TransactionalClient;
use super::retry::LoggedWait;
use crate::auth::{Token, Tokens};
use crate::error::SinkError;

/// How often the thread asks for the current token, which is nearly always the cached one.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// The same while there is no valid token, so that each check is a request to the issuer.
const CHECK_INTERVAL_WHILE_FAILING: Duration = Duration::from_secs(3);

/// Keeps every live client supplied with a token. A thread does this, since librdkafka asks for a
/// token only when it is polled, and a client may be blocked in a commit for minutes.
pub struct Bearer {
    tokens: Arc<Tokens>,
    /// The SASL extensions that go with each token.
    extensions: Vec<(String, String)>,
    /// Each client, with the token that it was last given.
    clients: Mutex<Vec<(Weak<dyn AnyClient>, Token)>>,
    renewal_thread: Once,
}

/// Any of the kinds of client that rowcast creates.
pub(super) trait AnyClient: Send + Sync {
    fn base_client(&self) -> &Client<Context>;
}

impl AnyClient for BaseProducer<Context> {
    fn base_client(&self) -> &Client<Context> {
        self.client()
    }
}

impl AnyClient for BaseConsumer<Context> {
    fn base_client(&self) -> &Client<Context> {
        self.client()
    }
}

impl AnyClient for TransactionalClient {
    fn base_client(&self) -> &Client<Context> {
        &self.base
    }
}

impl Bearer {
    pub fn new(tokens: Arc<Tokens>, extensions: Vec<(String, String)>) -> Arc<Self> {
        Arc::new(Self {
            tokens,
            extensions,
            clients: Mutex::default(),
            renewal_thread: Once::new(),
        })
    }

    /// Gives a new client the current token, and every later token for as long as the client lives.
    pub(super) fn add_client(
        self: &Arc<Self>,
        client: Arc<dyn AnyClient>,
    ) -> Result<(), SinkError> {
        let token = self.tokens.get()?;
        if set_token(client.base_client(), &token, &self.extensions).is_err() {
            return Err(SinkError::Refused(
                "Kafka's client refuses the token, or an extension_ option of sasl.jaas.config"
                    .into(),
            ));
        }
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        clients.retain(|(client, _)| client.strong_count() > 0);
        clients.push((Arc::downgrade(&client), token));
        let bearer = Arc::downgrade(self);
        self.renewal_thread.call_once(|| drop(thread::spawn(move || Self::keep_renewing(&bearer))));
        Ok(())
    }

    fn keep_renewing(bearer: &Weak<Self>) {
        let mut failing = None;
        while let Some(bearer) = bearer.upgrade() {
            match bearer.tokens.get() {
                Ok(token) => {
                    failing = None;
                    bearer.update_clients(&token);
                }
                Err(error) => failing.get_or_insert_with(LoggedWait::begin).warn_if_due(|| error),
            }
            drop(bearer);
            thread::sleep(match failing {
                Some(_) => CHECK_INTERVAL_WHILE_FAILING,
                None => CHECK_INTERVAL,
            });
        }
    }

    fn update_clients(&self, token: &Token) {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        for (client, given) in clients.iter_mut().filter(|(_, given)| given != token) {
            if let Some(client) = client.upgrade()
                && set_token(client.base_client(), token, &self.extensions).is_ok()
            {
                given.clone_from(token);
            }
        }
    }
}
