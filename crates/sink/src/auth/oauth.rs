//! The sources of OAuth tokens: a token endpoint, a file, or rowcast itself for unsigned tokens.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value as Json, json};
use ureq::Agent;
use url::Url;

use super::http::{basic_authorization, is_certificate_refusal};
use super::tls::agent;
use super::token::Token;
use crate::error::SinkError;
use rowcast_engine::settings::{Reloading, Tls};

/// The lifetime of a token that does not say when it expires.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(300);
const MAX_LIFETIME: Duration = Duration::from_secs(365 * 24 * 3600);
const MAX_FILE_BYTES: u64 = 4 << 20;

/// A token endpoint, and the login for RFC 6749's client credentials grant there.
pub struct ClientCredentials {
    agent: Reloading<Agent>,
    url: String,
    authorization: String,
    scope: Option<String>,
}

impl ClientCredentials {
    /// It makes no request, so a URL that is not valid fails only the first request.
    pub fn new(
        url: &str,
        id: &str,
        secret: &str,
        scope: Option<&str>,
        tls: &Reloading<Tls>,
        connect_timeout: Duration,
    ) -> Result<Self, SinkError> {
        let is_plain_text = Url::parse(url).is_ok_and(|url| url.scheme() == "http");
        Ok(Self {
            agent: agent(tls, connect_timeout, !is_plain_text)?,
            url: url.into(),
            authorization: basic_authorization(format!("{id}:{secret}")),
            scope: scope.map(String::from),
        })
    }

    pub(super) fn request(&self) -> Result<Token, SinkError> {
        let message = |cause: &str| format!("OAuth: the token endpoint: {cause}");
        let failed = |error: ureq::Error| match error {
            ureq::Error::BadUri(_) | ureq::Error::Http(_) | ureq::Error::RequireHttpsOnly(_) => {
                SinkError::Refused(message("its URL is not valid, or leads to plain text"))
            }
            _ if is_certificate_refusal(&error) => SinkError::Refused(message(&error.to_string())),
            _ => SinkError::Unavailable(message(&error.to_string())),
        };
        let scope = self.scope.as_deref().map(|scope| ("scope", scope));
        let mut response = (self.agent.get().post(&self.url))
            .header("authorization", &self.authorization)
            .send_form([("grant_type", "client_credentials")].into_iter().chain(scope))
            .map_err(failed)?;
        let answered = message(&format!("it answered {}", response.status()));
        match response.status().as_u16() {
            200..300 => {}
            408 | 429 | 500.. => return Err(SinkError::Unavailable(answered)),
            _ => {
                let fix = "Fix: check its URL, the client's id and secret, and the scope";
                return Err(SinkError::Refused(format!("{answered}. {fix}")));
            }
        }
        let reply = response.body_mut().read_to_vec().map_err(failed)?;
        let has_no_token = || SinkError::Refused(message("its answer has no token"));
        let reply: Json = serde_json::from_slice(&reply).map_err(|_| has_no_token())?;
        let text = reply.get("access_token").and_then(Json::as_str).ok_or_else(has_no_token)?;
        Ok(token(text, reply.get("expires_in").and_then(Json::as_u64)))
    }
}

pub(super) fn read_file(path: &Path) -> Result<Token, SinkError> {
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(MAX_FILE_BYTES)));
    let failed = |error| SinkError::Unavailable(format!("OAuth: {}: {error}", path.display()));
    Ok(token(text.map_err(failed)?.trim(), None))
}

/// A JWT with no signature, as Kafka's own client makes when it has no token endpoint.
pub(super) fn unsecured(subject: &str) -> Result<Token, SinkError> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    let now =
        now.map_err(|_| SinkError::Refused("OAuth: the clock is before 1970".into()))?.as_secs();
    let parts = [json!({"alg": "none"}), json!({"sub": subject, "iat": now, "exp": now + 3600})];
    let [header, claims] = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
    Ok(token(&format!("{header}.{claims}."), None))
}

/// The token expires after `seconds_left`, or at its own `exp` claim if that is earlier.
fn token(text: &str, seconds_left: Option<u64>) -> Token {
    let now = SystemTime::now();
    let claimed = || {
        let claims = URL_SAFE_NO_PAD.decode(text.split('.').nth(1)?).ok()?;
        let seconds = serde_json::from_slice::<Json>(&claims).ok()?.get("exp")?.as_f64()?;
        let expiry = Duration::try_from_secs_f64(seconds).ok()?;
        Some(expiry.saturating_sub(now.duration_since(UNIX_EPOCH).ok()?))
    };
    let lifetime = seconds_left.map(Duration::from_secs).into_iter().chain(claimed()).min();
    Token {
        text: text.into(),
        expires: now + lifetime.unwrap_or(ASSUMED_LIFETIME).min(MAX_LIFETIME),
    }
}
