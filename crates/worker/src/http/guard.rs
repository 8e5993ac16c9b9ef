//! Decides whether a request may be answered, from its headers alone.

use std::net::IpAddr;

use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HOST, ORIGIN};
use openssl::memcmp;
use openssl::sha::sha256;

use super::Reply;
use crate::config::Listeners;

pub struct Guard {
    /// Digests are of one length, so comparing them takes the same time whatever is sent.
    credentials: Vec<(&'static str, [u8; 32])>,
    is_open: bool,
    hosts: Vec<String>,
}

impl Guard {
    pub fn new(listeners: &Listeners) -> Self {
        let digest = |(scheme, secret): &(_, String)| (*scheme, sha256(secret.as_bytes()));
        Self {
            credentials: listeners.credentials.iter().map(digest).collect(),
            is_open: listeners.are_open,
            hosts: listeners
                .all
                .iter()
                .map(|it| it.host.clone())
                .chain(["localhost".into()])
                .collect(),
        }
    }

    pub fn admit(&self, headers: &HeaderMap) -> Result<(), Reply> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let Some((asked, _)) = self.credentials.first() else {
            // A web page can make a browser on this machine call loopback, also under a name of its own.
            let is_from_page =
                headers.contains_key(ORIGIN) || header(HOST).is_some_and(|it| !self.is_ours(it));
            return match is_from_page && !self.is_open {
                true => Err(Reply::error(
                    403,
                    "with no credentials, no web page is answered, and no other host name. Fix: set rest.auth.*",
                )),
                false => Ok(()),
            };
        };
        let (scheme, secret) =
            header(AUTHORIZATION).and_then(|it| it.split_once(' ')).unwrap_or_default();
        let given = sha256(secret.trim().as_bytes());
        let is_it = |(known, digest): &(&str, [u8; 32])| {
            known.eq_ignore_ascii_case(scheme) && memcmp::eq(digest, &given)
        };
        match self.credentials.iter().any(is_it) {
            true => Ok(()),
            false => Err(Reply::error(401, "the credentials are missing or wrong")
                .with("www-authenticate", format!("{asked} realm=\"rowcast\""))),
        }
    }

    fn is_ours(&self, place: &str) -> bool {
        let host = place
            .rsplit_once(':')
            .filter(|(_, port)| !port.ends_with(']'))
            .map_or(place, |it| it.0);
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || self.hosts.iter().any(|ours| ours.eq_ignore_ascii_case(host))
    }
}
