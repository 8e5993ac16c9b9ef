//! How rowcast proves who it is to Kafka and the registry, and whom it trusts.
//!
//! Nothing here that holds a secret has `Debug`, and no error quotes a request or a reply.

mod aws;
mod msk;
mod oauth;
mod tls;
mod tokens;

pub use msk::Msk;
pub use oauth::ClientCredentials;
pub(crate) use tls::is_tls_refusal;
pub use tls::{Identity, Tls};
pub(crate) use tokens::Token;
pub use tokens::{Issuer, Tokens};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// The `Authorization` header for `user:password`.
pub(crate) fn basic(user_info: impl AsRef<[u8]>) -> String {
    format!("Basic {}", STANDARD.encode(user_info))
}
