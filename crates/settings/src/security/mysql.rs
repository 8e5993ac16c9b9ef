//! Reads the TLS settings of the connections to MySQL.

use rowcast_engine::settings::{Reloading, Tls};
use rowcast_source::SslMode;

use super::reload::reloading;
use super::stores::{self, Passwords, Source};
use crate::declarations::connector::*;
use crate::values::Values;

/// The mode that is given, or a stricter mode if a certificate would otherwise be ignored.
pub fn ssl_mode(values: &mut Values) -> Option<SslMode> {
    use SslMode::{Disabled, Preferred, Required, VerifyCa, VerifyIdentity};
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
        if values.is_set_but_unusable(authority) {
            values.problems.push(format!(
                "{} names no authority, so the server would not be checked. Fix: name one, or set {}",
                authority.name, SSL_MODE.name
            ));
        }
    }
    Some(if identities.iter().any(|it| values.has(it)) { Required } else { mode })
}

/// The authorities to trust for MySQL, and the certificate that rowcast presents to it.
pub fn tls(values: &mut Values) -> Reloading<Tls> {
    values.allow_only_one(SSL_CA, DB_TRUSTSTORE);
    values.allow_only_one(DB_KEYSTORE, DB_CERTIFICATE);
    reloading(values, |values| {
        let trust = Source::File(if values.has(SSL_CA) { SSL_CA } else { DB_TRUSTSTORE });
        let parts = [DB_KEYSTORE, DB_CERTIFICATE, DB_KEY].map(Source::File);
        let passwords = Passwords { store: DB_KEYSTORE_PASSWORD, key: DB_KEYSTORE_PASSWORD };
        Tls {
            trusted: stores::trusted(values, trust, DB_TRUSTSTORE_PASSWORD),
            identity: stores::identity(values, &parts, passwords),
        }
    })
}
