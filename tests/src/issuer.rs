//! An OAuth token endpoint for the client `cdc`, whose tokens a real broker verifies.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::UNIX_EPOCH;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use openssl::hash::MessageDigest;
use openssl::pkey::{PKey, Private};
use openssl::rsa::Rsa;
use openssl::sign::Signer;
use serde_json::json;

use crate::http;
use crate::relay::Listener;
use crate::secret::PASSWORD;

/// An RSA key that signs tokens.
#[derive(Clone)]
pub struct SigningKey(PKey<Private>);

/// A running token endpoint, which counts the tokens that it has issued.
pub struct TokenEndpoint {
    pub url: String,
    issued: Arc<AtomicUsize>,
    _listener: Listener,
}

impl SigningKey {
    pub fn generate() -> Self {
        Self(PKey::from_rsa(Rsa::generate(2048).unwrap()).unwrap())
    }

    pub fn jwks(&self) -> String {
        let rsa = self.0.rsa().unwrap();
        let [n, e] = [rsa.n(), rsa.e()].map(|number| URL_SAFE_NO_PAD.encode(number.to_vec()));
        json!({"keys": [{"kty": "RSA", "kid": "only", "alg": "RS256", "n": n, "e": e}]}).to_string()
    }

    pub fn token(&self, seconds: u64) -> String {
        let now = UNIX_EPOCH.elapsed().unwrap().as_secs();
        let claims =
            json!({"sub": "cdc", "iss": "tests", "aud": "kafka", "iat": now, "exp": now + seconds});
        let parts = [json!({"alg": "RS256", "kid": "only"}), claims];
        let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signer = Signer::new(MessageDigest::sha256(), &self.0).unwrap();
        let signature = signer.sign_oneshot_to_vec(signed.as_bytes()).unwrap();
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature))
    }
}

impl TokenEndpoint {
    /// The client's secret is [`PASSWORD`].
    pub fn start(token: impl Fn() -> String + Send + Sync + 'static) -> Self {
        let issued = Arc::new(AtomicUsize::new(0));
        let (count, login) = (issued.clone(), STANDARD.encode(format!("cdc:{PASSWORD}")));
        let listener = http::serve(move |request| {
            if request.header("authorization") != Some(&format!("Basic {login}"))
                || !request.body.contains("grant_type=client_credentials")
            {
                return Some((401, json!({"error": "invalid_client"}).to_string()));
            }
            count.fetch_add(1, SeqCst);
            Some((200, json!({"access_token": token(), "token_type": "Bearer"}).to_string()))
        });
        Self { url: format!("http://{}/token", listener.address), issued, _listener: listener }
    }

    pub fn issued(&self) -> usize {
        self.issued.load(SeqCst)
    }
}
