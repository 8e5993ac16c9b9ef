//! Where HTTP is served, and who may ask.
//!
//! Invariant: an address that another machine can reach has credentials, or an explicit opt-out.

use std::net::{SocketAddr, ToSocketAddrs};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rowcast_sink::Identity;

use super::layers::shown;
use super::security;
use super::settings::*;
use super::values::Values;

/// Connect's ways to guard its API. To pass one over would leave ours open.
const LACKING: [&str; 4] =
    ["rest.extension.classes", "admin.listeners", "listeners.", "rest.auth."];

#[derive(Default)]
pub struct Listeners {
    pub all: Vec<Listener>,
    /// Each scheme that is accepted, with what must follow it in the `Authorization` header.
    pub credentials: Vec<(&'static str, String)>,
    /// Whether the user has chosen to do without credentials.
    pub are_open: bool,
    pub identity: Option<Identity>,
}

pub struct Listener {
    /// As it is written. Empty for every address.
    pub host: String,
    pub address: SocketAddr,
    pub is_secure: bool,
}

impl Listener {
    fn parse(url: &str) -> Result<Self, String> {
        const SHAPE: &str = "each must be http://HOST:PORT or https://HOST:PORT";
        let url = url.trim_end_matches('/').to_ascii_lowercase();
        let (scheme, place) = url.split_once("://").filter(|_| !url.contains('@')).ok_or(SHAPE)?;
        let (host, port) = place.rsplit_once(':').ok_or(SHAPE)?;
        let (port, "http" | "https") = (port.parse::<u16>().map_err(|_| SHAPE)?, scheme) else {
            return Err(SHAPE.into());
        };
        let name = if host.is_empty() { "0.0.0.0" } else { host.trim_matches(['[', ']']) };
        let addresses =
            (name, port).to_socket_addrs().map_err(|error| format!("{host}: {error}"))?;
        let address = addresses.min().ok_or(format!("{host} has no address"))?;
        Ok(Self { host: host.into(), address, is_secure: scheme == "https" })
    }

    /// For a client on the same machine.
    pub fn url(&self) -> String {
        let host = if self.address.ip().is_unspecified() { "localhost" } else { &self.host };
        format!("http{}://{host}:{}", if self.is_secure { "s" } else { "" }, self.address.port())
    }
}

impl Listeners {
    pub(super) fn new(values: &mut Values) -> Self {
        let all = values.items(LISTENERS).iter().map(|url| Listener::parse(url)).collect();
        let all: Vec<_> = values.accept(LISTENERS, all).unwrap_or_default();
        if all.is_empty() {
            return Self::default();
        }
        let is_lacking = |key: &str| LACKING.iter().any(|start| key.starts_with(start));
        for entry in values.rest.extract_if(.., |it| is_lacking(&it.key) && !it.value.is_empty()) {
            values.problems.push(format!(
                "rowcast lacks {}. The nearest that it has: rest.auth.user, rest.auth.token, and a key store for https",
                shown(&entry.spelt)
            ));
        }
        let mut identity = None;
        if all.iter().any(|listener| listener.is_secure) {
            values.require(REST_KEYSTORE);
            identity = security::server(values);
        } else {
            values.refuse_any(&[REST_KEYSTORE], "no listener is https://");
        }
        let (credentials, are_open) = (credentials(values), values.is_on(REST_IS_OPEN));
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

fn credentials(values: &mut Values) -> Vec<(&'static str, String)> {
    for setting in [REST_USER, REST_PASSWORD, REST_TOKEN] {
        if values.stands_for_nothing(setting) {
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
