//! Bearer tokens, each kept until most of its life has passed.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use super::{ClientCredentials, Msk, oauth};
use crate::SinkError;

/// How long to keep a token that is due, after its issuer has failed.
const RENEWAL_PAUSE: Duration = Duration::from_secs(5);

pub enum Issuer {
    Endpoint(ClientCredentials),
    /// Another program keeps a token in this file.
    File(PathBuf),
    /// Kafka's unsigned tokens, which only a broker for development takes.
    Unsecured {
        subject: String,
    },
    Msk(Msk),
}

#[derive(Clone, PartialEq)]
pub(crate) struct Token {
    pub text: String,
    pub expires: SystemTime,
}

pub struct Tokens {
    issuer: Issuer,
    /// With when to ask for the next.
    current: Mutex<Option<(Token, SystemTime)>>,
}

impl Tokens {
    pub fn new(issuer: Issuer) -> Self {
        Self { issuer, current: Mutex::new(None) }
    }

    /// An issuer that is down does no harm while the last token lasts.
    pub(crate) fn get(&self) -> Result<Token, SinkError> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        let now = SystemTime::now();
        let valid = current.take().filter(|(token, _)| now < token.expires);
        let (token, renewal) = match valid {
            Some((token, renewal)) if now < renewal => (token, renewal),
            valid => match (self.issue(), valid) {
                (Ok(token), _) => {
                    let life = token.expires.duration_since(now).unwrap_or_default();
                    (token, now + life * 2 / 3)
                }
                (Err(error), Some((token, _))) => {
                    tracing::warn!("{error}; the last token is used until it expires");
                    (token, SystemTime::now() + RENEWAL_PAUSE)
                }
                (Err(error), None) => return Err(error),
            },
        };
        Ok(current.insert((token, renewal)).0.clone())
    }

    fn issue(&self) -> Result<Token, SinkError> {
        let token = match &self.issuer {
            Issuer::Endpoint(client) => client.request()?,
            Issuer::File(path) => oauth::read(path)?,
            Issuer::Unsecured { subject } => oauth::unsecured(subject),
            Issuer::Msk(msk) => msk.token()?,
        };
        // RFC 6750's alphabet. Clients quote a token that they refuse, so none may see a bad one.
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
