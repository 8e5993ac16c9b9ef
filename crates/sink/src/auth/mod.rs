//! How rowcast proves who it is to Kafka and the registry, and whom it trusts.
//!
//! Nothing here that holds a secret has `Debug`, and no error quotes a request or a reply.

mod aws;
pub(crate) mod http;
mod msk;
mod oauth;
mod tls;
mod token;
mod tokens;

pub use msk::Msk;
pub use oauth::ClientCredentials;
pub use tls::{agent, default_agent};
pub(crate) use token::Token;
pub use tokens::{Issuer, Tokens};
