//! Where HTTP is served, and what credentials a request needs.
//!
//! Invariant: an address that another machine can reach has credentials, or an explicit opt-out.

use std::net::SocketAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rowcast_engine::settings::{Identity, Reloading};
use url::Url;

use crate::aliases::has_prefix;
use crate::declarations::serving::*;
use crate::layers::Entry;
use crate::salt;
use crate::security::reload::reloading;
use crate::security::stores::{self, Passwords, Source};
use crate::values::Values;

/// The prefixes of Kafka Connect's own settings for protecting its API. Ignoring one would leave
/// rowcast's API open, so they are refused.
const UNSUPPORTED: [&str; 4] =
    ["rest.extension.classes", "admin.listeners", "listeners.", "rest.auth."];

/// The addresses that a process serves HTTP on, and how requests to them are authenticated.
#[derive(Default)]
pub struct Listeners {
    pub all: Vec<Listener>,
    /// Each scheme that is accepted, with what must follow it in the `Authorization` header.
    pub credentials: Vec<(&'static str, String)>,
    /// Whether the user has chosen to do without credentials.
    pub are_open: bool,
    /// The certificate and key of the `https` listeners.
    pub identity: Reloading<Option<Identity>>,
}

/// One address to serve HTTP on.
pub struct Listener {
    /// The host in the listener's URL, which may be a name. An IPv6 address has its brackets.
    pub host: String,
    pub address: SocketAddr,
    pub is_secure: bool,
}

impl Listener {
    fn parse(text: &str) -> Result<Self, String> {
        const SHAPE: &str = "each must be http://HOST:PORT or https://HOST:PORT";
        // Kafka Connect reads an empty host as every address, but a URL must have a host.
        let text = text.trim_end_matches('/').replacen("://:", "://0.0.0.0:", 1);
        let url = Url::parse(&text).map_err(|_| SHAPE)?;
        let (host, port) = url.host_str().zip(url.port_or_known_default()).ok_or(SHAPE)?;
        // `Url` does not tell the scheme's default port from none, and the port must be written.
        let has_port = text.ends_with(&format!(":{port}"));
        let is_bare = url.as_str().strip_suffix('/') == Some(&url.origin().ascii_serialization());
        if !matches!(url.scheme(), "http" | "https") || !has_port || !is_bare {
            return Err(SHAPE.into());
        }
        let addresses = url.socket_addrs(|| None).map_err(|error| format!("{host}: {error}"))?;
        let address = addresses.into_iter().min().ok_or(format!("{host} has no address"))?;
        Ok(Self { host: host.into(), address, is_secure: url.scheme() == "https" })
    }

    /// The URL at which a client on the same machine reaches this listener.
    pub fn url(&self) -> String {
        let host = if self.address.ip().is_unspecified() { "localhost" } else { &self.host };
        format!("http{}://{host}:{}", if self.is_secure { "s" } else { "" }, self.address.port())
    }
}

impl Listeners {
    pub(crate) fn new(values: &mut Values) -> Self {
        let all: Result<_, _> =
            values.items(LISTENERS).iter().map(|url| Listener::parse(url)).collect();
        let all: Vec<_> = values.accept(LISTENERS, all).unwrap_or_default();
        if all.is_empty() {
            return Self::default();
        }
        let is_unsupported =
            |entry: &mut Entry| has_prefix(&entry.key, &UNSUPPORTED) && !entry.value.is_empty();
        for entry in values.unclaimed.extract_if(.., is_unsupported) {
            values.problems.push(format!(
                "rowcast lacks {}. The nearest that it has: rest.auth.user, rest.auth.token, and a key store for https",
                salt::redacted(&entry.written_key)
            ));
        }
        let mut identity = Reloading::default();
        if all.iter().any(|listener| listener.is_secure) {
            values.require(REST_KEYSTORE);
            identity = reloading(values, server_identity);
        } else {
            values.refuse_any(&[REST_KEYSTORE], "no listener is https://");
        }
        let (credentials, are_open) =
            (credentials(values), values.is_on(REST_ALLOW_UNAUTHENTICATED));
        for listener in all.iter().filter(|it| !it.address.ip().is_loopback()) {
            let address = listener.address;
            if credentials.is_empty() && !are_open {
                values.problems.push(format!(
                    "listeners: other machines could reach {address} with no credentials. Fix: set rest.auth.user \
                     and rest.auth.password, or rest.auth.token, or else rest.allow.unauthenticated=true"
                ));
            } else if !credentials.is_empty() && !listener.is_secure {
                tracing::warn!(
                    "listeners: {address} is not https, so credentials cross the network in the clear"
                );
            }
        }
        Self { all, credentials, are_open, identity }
    }
}

fn server_identity(values: &mut Values) -> Option<Identity> {
    let passwords = Passwords { store: REST_KEYSTORE_PASSWORD, key: REST_KEY_PASSWORD };
    stores::identity(values, &[Source::File(REST_KEYSTORE)], passwords)
}

fn credentials(values: &mut Values) -> Vec<(&'static str, String)> {
    for setting in [REST_USER, REST_PASSWORD, REST_TOKEN] {
        if values.is_set_but_unusable(setting) {
            values
                .problems
                .push(format!("{} has a placeholder that stands for nothing", setting.name));
        }
    }
    if values.has(REST_USER) || values.has(REST_PASSWORD) {
        [REST_USER, REST_PASSWORD].into_iter().for_each(|setting| values.require(setting));
    }
    let login = values.given(REST_USER).zip(values.given(REST_PASSWORD));
    let basic =
        login.map(|(user, password)| ("Basic", STANDARD.encode(format!("{user}:{password}"))));
    basic
        .into_iter()
        .chain(values.given(REST_TOKEN).map(|token| ("Bearer", token.into())))
        .collect()
}
