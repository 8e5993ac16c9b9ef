//! Caches a bearer token, and renews it once two thirds of its lifetime have passed.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use super::msk::Msk;
use super::oauth::{self, ClientCredentials};
use super::token::Token;
use crate::error::SinkError;

/// How long after a failed renewal the issuer is asked again.
const RENEWAL_PAUSE: Duration = Duration::from_secs(5);

/// Where bearer tokens come from.
pub enum Issuer {
    /// An OAuth token endpoint.
    Endpoint(ClientCredentials),
    /// Another program keeps a token in this file.
    File(PathBuf),
    /// Kafka's unsigned tokens, which only a broker for development takes.
    Unsecured { subject: String },
    /// AWS credentials sign each token, for Amazon MSK's IAM login.
    Msk(Msk),
}

/// An issuer, and the token that it gave last. Threads and clients may share it.
pub struct Tokens {
    issuer: Issuer,
    cached: Mutex<Option<Cached>>,
}

struct Cached {
    token: Token,
    renew_at: SystemTime,
}

impl Tokens {
    pub fn new(issuer: Issuer) -> Self {
        Self { issuer, cached: Mutex::new(None) }
    }

    /// A valid token. An issuer that is down causes no error until the cached token expires.
    pub(crate) fn get(&self) -> Result<Token, SinkError> {
        let mut cached = self.cached.lock().unwrap_or_else(PoisonError::into_inner);
        let now = SystemTime::now();
        let current = match cached.take().filter(|it| now < it.token.expires) {
            Some(valid) if now < valid.renew_at => valid,
            valid => match (self.issue(), valid) {
                (Ok(token), _) => {
                    let lifetime = token.expires.duration_since(now);
                    // If the clock has jumped back, the next call renews the token.
                    Cached { token, renew_at: lifetime.map_or(now, |it| now + it * 2 / 3) }
                }
                (Err(error), Some(valid)) => {
                    tracing::warn!("{error}; the last token is used until it expires");
                    Cached { renew_at: SystemTime::now() + RENEWAL_PAUSE, ..valid }
                }
                (Err(error), None) => return Err(error),
            },
        };
        Ok(cached.insert(current).token.clone())
    }

    fn issue(&self) -> Result<Token, SinkError> {
        let token = match &self.issuer {
            Issuer::Endpoint(client) => client.request()?,
            Issuer::File(path) => oauth::read_file(path)?,
            Issuer::Unsecured { subject } => oauth::unsecured(subject)?,
            Issuer::Msk(msk) => msk.token()?,
        };
        // This is RFC 6750's alphabet. A client quotes a token that it refuses, so no client may
        // be given an illegal token.
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~+/=".contains(&byte);
        if token.text.is_empty() || !token.text.bytes().all(is_legal) {
            Err(SinkError::Refused("OAuth: what was issued is not a bearer token".into()))
        } else if token.expires <= SystemTime::now() {
            Err(SinkError::Unavailable("OAuth: the newest token has already expired".into()))
        } else {
            Ok(token)
        }
    }
}
