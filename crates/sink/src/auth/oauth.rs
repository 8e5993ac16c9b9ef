//! Where OAuth tokens come from.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value as Json, json};
use ureq::Agent;

use super::{Tls, Token, basic, is_tls_refusal};
use crate::SinkError;

/// Of a token that does not tell its own.
const ASSUMED_LIFE: Duration = Duration::from_secs(300);
const LONGEST_LIFE: Duration = Duration::from_secs(365 * 24 * 3600);
const MAX_FILE_BYTES: u64 = 4 << 20;

/// The client credentials grant of RFC 6749.
pub struct ClientCredentials {
    agent: Agent,
    url: String,
    authorization: String,
    scope: Option<String>,
}

impl ClientCredentials {
    pub fn new(
        url: &str,
        (id, secret): (&str, &str),
        scope: Option<&str>,
        (tls, connect_timeout): (&Tls, Duration),
    ) -> Self {
        Self {
            agent: tls.agent(connect_timeout, url.to_ascii_lowercase().starts_with("https:")),
            url: url.into(),
            authorization: basic(format!("{id}:{secret}")),
            scope: scope.map(String::from),
        }
    }

    pub(super) fn request(&self) -> Result<Token, SinkError> {
        let about = |cause: &str| format!("OAuth: the token endpoint: {cause}");
        let failed = |error: ureq::Error| match (&error, error.to_string()) {
            (
                ureq::Error::BadUri(_) | ureq::Error::Http(_) | ureq::Error::RequireHttpsOnly(_),
                _,
            ) => SinkError::Refused(about("its URL is not valid, or leads to plain text")),
            (_, cause) if is_tls_refusal(&cause) => SinkError::Refused(about(&cause)),
            (_, cause) => SinkError::Unavailable(about(&cause)),
        };
        let scope = self.scope.as_deref().map(|scope| ("scope", scope));
        let mut response = (self.agent.post(&self.url))
            .header("authorization", &self.authorization)
            .send_form([("grant_type", "client_credentials")].into_iter().chain(scope))
            .map_err(failed)?;
        let answered = about(&format!("it answered {}", response.status()));
        match response.status().as_u16() {
            200..300 => {}
            408 | 429 | 500.. => return Err(SinkError::Unavailable(answered)),
            _ => {
                let fix = "Fix: check its URL, the client's id and secret, and the scope";
                return Err(SinkError::Refused(format!("{answered}. {fix}")));
            }
        }
        let reply = response.body_mut().read_to_vec().map_err(failed)?;
        let reply: Json = serde_json::from_slice(&reply).unwrap_or_default();
        let text = reply.get("access_token").and_then(Json::as_str);
        let text = text.ok_or_else(|| SinkError::Refused(about("its answer has no token")))?;
        Ok(token(text, reply.get("expires_in").and_then(Json::as_u64)))
    }
}

pub(super) fn read(path: &Path) -> Result<Token, SinkError> {
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(MAX_FILE_BYTES)));
    let failed = |error| SinkError::Unavailable(format!("OAuth: {}: {error}", path.display()));
    Ok(token(text.map_err(failed)?.trim(), None))
}

pub(super) fn unsecured(subject: &str) -> Token {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let parts = [json!({"alg": "none"}), json!({"sub": subject, "iat": now, "exp": now + 3600})];
    let [header, claims] = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
    token(&format!("{header}.{claims}."), None)
}

/// It expires when the first of its issuer's word and its own claim says so.
fn token(text: &str, seconds_left: Option<u64>) -> Token {
    let now = SystemTime::now();
    let claimed = || {
        let claims = URL_SAFE_NO_PAD.decode(text.split('.').nth(1)?).ok()?;
        let seconds = serde_json::from_slice::<Json>(&claims).ok()?.get("exp")?.as_f64()?;
        let expiry = Duration::try_from_secs_f64(seconds).ok()?;
        Some(expiry.saturating_sub(now.duration_since(UNIX_EPOCH).ok()?))
    };
    let life = seconds_left.map(Duration::from_secs).into_iter().chain(claimed()).min();
    Token { text: text.into(), expires: now + life.unwrap_or(ASSUMED_LIFE).min(LONGEST_LIFE) }
}
