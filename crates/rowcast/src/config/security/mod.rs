//! The settings that secure each connection.
//!
//! Invariant: a setting that asks for security either takes effect or is refused. No message shows
//! a value, since most of these are secrets.

mod jaas;
mod kafka;
mod registry;
mod stores;

use rowcast_sink::Identity;
use rowcast_source::{ClientIdentity, SslMode};

pub use self::kafka::kafka;
pub use self::registry::registry;
use self::stores::Source;
use super::settings::*;
use super::values::Values;

/// The certificates that MySQL's may be signed by, and our own.
pub fn mysql(values: &mut Values, mode: SslMode) -> (Option<Vec<u8>>, Option<ClientIdentity>) {
    values.allow_only_one(&[SSL_CA, DB_TRUSTSTORE]);
    values.allow_only_one(&[DB_KEYSTORE, DB_CERTIFICATE]);
    let trust = if values.has(SSL_CA) { SSL_CA } else { DB_TRUSTSTORE };
    let trusted = stores::trusted(values, Source::File(trust), DB_TRUSTSTORE_PASSWORD);
    let parts = [DB_KEYSTORE, DB_CERTIFICATE, DB_KEY].map(Source::File);
    let identity = stores::identity(values, &parts, [DB_KEYSTORE_PASSWORD; 2]);
    if trusted.is_some() && mode < SslMode::VerifyCa {
        tracing::warn!(
            "{} has no effect until {} is verify_ca or verify_identity",
            trust.name,
            SSL_MODE.name
        );
    }
    if mode == SslMode::Disabled {
        values.refuse_any(&[DB_KEYSTORE, DB_CERTIFICATE], "database.ssl.mode is disabled");
    }
    let identity = identity.map(|identity| identity.to_pkcs12().map(ClientIdentity));
    let identity = values.accept(DB_KEYSTORE, identity.transpose()).flatten();
    (trusted.map(String::into_bytes), identity)
}

/// What the `https` listeners show.
pub fn server(values: &mut Values) -> Option<Identity> {
    let passwords = [REST_KEYSTORE_PASSWORD, REST_KEY_PASSWORD];
    let pair = stores::identity(values, &[Source::File(REST_KEYSTORE)], passwords)?;
    values.accept(REST_KEYSTORE, pair.to_pem())
}
