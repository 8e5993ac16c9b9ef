//! Asks a running rowcast process for the status of its connectors, over HTTP.

use std::env;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use rowcast_engine::failure::Failure;
use rowcast_settings::listeners::Listeners;
use rowcast_sink::auth::Tls;
use rowcast_worker::http::STATUS_PATH;
use rowcast_worker::status::Report;
use serde::Deserialize;
use url::Url;

const DEFAULT_URL: &str = "http://127.0.0.1:8083";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct StatusBody {
    connectors: Vec<Report>,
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

/// `listeners` are those of the worker's file, if one was given. They supply the default URL, and
/// credentials.
pub fn fetch_reports(url: Option<&str>, listeners: &Listeners) -> Result<Vec<Report>, Failure> {
    let url = url.map(String::from).or(listeners.all.first().map(|listener| listener.url()));
    let address = Address::parse(url.as_deref().unwrap_or(DEFAULT_URL))
        .ok_or_else(|| Failure::refused("cannot get the status: the URL is malformed"))?;
    let base = &address.base;
    let refused =
        |cause: &str| Failure::refused(format!("cannot get the status from {base}: {cause}"));

    let from_token = env::var("ROWCAST_TOKEN").ok().map(|token| format!("Bearer {token}"));
    let from_worker_file =
        listeners.credentials.first().map(|(scheme, secret)| format!("{scheme} {secret}"));
    let agent = Tls::default().agent(CONNECT_TIMEOUT, false)?;
    let mut request = agent.get(format!("{base}{STATUS_PATH}"));
    if let Some(authorization) = from_token.or(from_worker_file).or(address.authorization) {
        request = request.header("authorization", authorization);
    }
    let mut response = request.call().map_err(|error| match error {
        // The messages of these errors can quote their input.
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => {
            refused("the URL or the token is malformed")
        }
        error => {
            refused(&format!("{error}. Fix: give the URL of its listener, or the connector's file"))
        }
    })?;
    match response.status().as_u16() {
        200 => match response.body_mut().read_json::<StatusBody>() {
            Ok(body) => Ok(body.connectors),
            Err(_) => Err(refused("it is not rowcast's")),
        },
        401 => Err(refused(
            "it needs credentials. Fix: give --worker FILE, ROWCAST_TOKEN, or USER:PASSWORD@ in the URL",
        )),
        status => Err(refused(&format!("it answers {status}"))),
    }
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
