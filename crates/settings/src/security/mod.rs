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

/// The mode that is given, or a stricter one if a certificate would otherwise be ignored.
pub fn mysql_mode(values: &mut Values) -> Option<SslMode> {
    use SslMode::*;
    let mode =
        values.choice(SSL_MODE, [Disabled, Preferred, Required, VerifyCa, VerifyIdentity])?;
    let (authorities, identities) = ([SSL_CA, DB_TRUSTSTORE], [DB_KEYSTORE, DB_CERTIFICATE]);
    if mode == Disabled {
        values.refuse_any(&[authorities, identities].concat(), "database.ssl.mode is disabled");
        return Some(mode);
    }
    if let Some(authority) = authorities.into_iter().find(|it| values.has(it)) {
        if values.has(SSL_MODE) && mode < VerifyCa {
            tracing::warn!(
                "{} is set, so the server's certificate is checked as under {}=verify_ca",
                authority.name,
                SSL_MODE.name
            );
        }
        return Some(mode.max(VerifyCa));
    }
    if values.has(SSL_MODE) {
        return Some(mode);
    }
    // A variable that was left empty by mistake must not turn the check off.
    for authority in authorities {
        if values.stands_for_nothing(authority) {
            values.problems.push(format!(
                "{} names no authority, so the server would not be checked. Fix: name one, or set {}",
                authority.name, SSL_MODE.name
            ));
        }
    }
    Some(if identities.iter().any(|it| values.has(it)) { Required } else { mode })
}

/// The certificates that MySQL's may be signed by, and our own.
pub fn mysql(values: &mut Values) -> (Option<Vec<u8>>, Option<ClientIdentity>) {
    values.allow_only_one(&[SSL_CA, DB_TRUSTSTORE]);
    values.allow_only_one(&[DB_KEYSTORE, DB_CERTIFICATE]);
    let trust = if values.has(SSL_CA) { SSL_CA } else { DB_TRUSTSTORE };
    let trusted = stores::trusted(values, Source::File(trust), DB_TRUSTSTORE_PASSWORD);
    let parts = [DB_KEYSTORE, DB_CERTIFICATE, DB_KEY].map(Source::File);
    let identity = stores::identity(values, &parts, [DB_KEYSTORE_PASSWORD; 2]);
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
