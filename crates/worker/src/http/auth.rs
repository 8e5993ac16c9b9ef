//! Decides from a request's headers whether it may be answered.

use std::net::IpAddr;

use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST, HeaderName, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, Method, StatusCode};
use openssl::memcmp;
use openssl::sha::sha256;
use rowcast_settings::listeners::Listeners;

use super::response::HttpError;

/// Checks a request's credentials, or where it comes from if no credentials are configured.
pub(super) struct Authorizer {
    credentials: Vec<Credential>,
    /// Whether the user has set `rest.allow.unauthenticated`.
    allows_unauthenticated: bool,
    /// The names under which this server expects to be called.
    host_names: Vec<String>,
}

/// One value of the `Authorization` header that is accepted.
struct Credential {
    scheme: &'static str,
    /// All digests have one length, so a comparison takes the same time whatever a client sends.
    secret_digest: [u8; 32],
}

impl Authorizer {
    pub fn new(listeners: &Listeners) -> Self {
        let credentials = listeners.credentials.iter().map(|(scheme, secret)| Credential {
            scheme,
            secret_digest: sha256(secret.as_bytes()),
        });
        let host_names = listeners.all.iter().map(|listener| listener.host.clone());
        Self {
            credentials: credentials.collect(),
            allows_unauthenticated: listeners.are_open,
            host_names: host_names.chain(["localhost".into()]).collect(),
        }
    }

    /// A browser cannot send a token for a page that it opens. So where only a token is accepted, the
    /// status page's files are served to anyone, and the page asks for the token.
    pub fn authorize_page(&self, headers: &HeaderMap) -> Result<(), HttpError> {
        match self.credentials.first() {
            Some(preferred) if preferred.scheme == "Bearer" => Ok(()),
            _ => self.authorize(&Method::GET, headers),
        }
    }

    pub fn authorize(&self, method: &Method, headers: &HeaderMap) -> Result<(), HttpError> {
        if may_be_forged(method, headers) {
            return Err(HttpError::new(StatusCode::FORBIDDEN, "another site may change nothing"));
        }
        match self.credentials.first() {
            Some(_) if self.has_valid_credentials(headers) => Ok(()),
            Some(preferred) => Err(HttpError::unauthorized(preferred.scheme)),
            None if self.allows_unauthenticated || !self.may_be_from_other_site(headers) => Ok(()),
            None => Err(HttpError::new(
                StatusCode::FORBIDDEN,
                "with no credentials, no other site is answered, and no other host name. Fix: set rest.auth.*",
            )),
        }
    }

    fn has_valid_credentials(&self, headers: &HeaderMap) -> bool {
        let given = header(headers, AUTHORIZATION).and_then(|value| value.split_once(' '));
        let Some((scheme, secret)) = given else { return false };
        let digest = sha256(secret.trim().as_bytes());
        self.credentials.iter().any(|known| {
            known.scheme.eq_ignore_ascii_case(scheme) && memcmp::eq(&known.secret_digest, &digest)
        })
    }

    /// A web page can make a browser on this machine call a loopback address. The browser then sends
    /// that page's `Origin`, or, after DNS rebinding, the page's own name as the `Host`.
    fn may_be_from_other_site(&self, headers: &HeaderMap) -> bool {
        has_other_origin(headers)
            || header(headers, HOST).is_some_and(|host| !self.is_expected_host(host))
    }

    /// Whether a `Host` header is an IP address or one of this server's names, with any port.
    fn is_expected_host(&self, host_header: &str) -> bool {
        let Ok(authority) = host_header.parse::<Authority>() else { return false };
        let host = authority.host();
        let is_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        let is_our_name = self.host_names.iter().any(|name| name.eq_ignore_ascii_case(host));
        // An authority may start with a user's name, which a `Host` header never has.
        (is_address || is_our_name) && !host_header.contains('@')
    }
}

/// A browser adds a password that it remembers to any site's request, and with no credentials it needs
/// none. Of the requests that change something, another site can send only a POST that is not JSON.
/// For any other the browser asks this server first, which never agrees.
fn may_be_forged(method: &Method, headers: &HeaderMap) -> bool {
    let is_json =
        header(headers, CONTENT_TYPE).is_some_and(|it| it.starts_with("application/json"));
    method == Method::POST && !is_json && has_other_origin(headers)
}

fn has_other_origin(headers: &HeaderMap) -> bool {
    let origin = header(headers, ORIGIN).and_then(|origin| Some(origin.split_once("://")?.1));
    let is_own = origin.zip(header(headers, HOST)).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b));
    headers.contains_key(ORIGIN) && !is_own
}

fn header(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_no_credentials_only_an_address_or_our_own_name_is_a_valid_host() {
        let authorizer = Authorizer::new(&Listeners::default());
        for (host, is_allowed) in [
            ("localhost", true),
            ("LocalHost:8083", true),
            ("127.0.0.1:8083", true),
            ("[::1]", true),
            ("[::1]:8083", true),
            ("example.com:8083", false),
            ("localhost.example.com", false),
            ("example.com@localhost", false),
            ("localhost/example.com", false),
            ("", false),
        ] {
            let headers = HeaderMap::from_iter([(HOST, host.parse().unwrap())]);
            assert_eq!(authorizer.authorize(&Method::GET, &headers).is_ok(), is_allowed, "{host}");
        }
    }

    #[test]
    fn another_site_changes_nothing_whatever_the_credentials() {
        let password = Listeners { credentials: vec![("Basic", "a".into())], ..Default::default() };
        let open = Listeners { are_open: true, ..Default::default() };
        for listeners in [Listeners::default(), password, open] {
            for (origin, is_allowed) in [
                ("http://localhost:8083", true),
                ("http://localhost:8084", false),
                ("https://example.com", false),
                ("null", false),
            ] {
                let headers =
                    [(HOST, "localhost:8083"), (ORIGIN, origin), (AUTHORIZATION, "Basic a")];
                let headers = HeaderMap::from_iter(headers.map(|it| (it.0, it.1.parse().unwrap())));
                let outcome = Authorizer::new(&listeners).authorize(&Method::POST, &headers);
                assert_eq!(outcome.is_ok(), is_allowed, "{origin}");
            }
        }
    }
}
