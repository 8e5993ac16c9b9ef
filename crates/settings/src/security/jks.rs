//! Reads Java's own format of trust stores and key stores.

use jks::{KeyStore, KeyStoreOptions};
use openssl::pkey::{PKey, Private};
use openssl::sha::sha1;
use openssl::x509::X509;

/// Why a store cannot be read.
pub enum Unreadable {
    StorePassword,
    KeyPassword,
    Damaged,
}

/// The certificates of every entry, and the first private key. As in Java, a store is read unchecked
/// if no password is given.
pub fn read(
    bytes: &[u8],
    password: &str,
    key_password: &str,
) -> Result<(Vec<X509>, Option<PKey<Private>>), Unreadable> {
    let (body, digest) = bytes.split_last_chunk().ok_or(Unreadable::Damaged)?;
    let digest_under = |password: &str| {
        let password = Vec::from_iter(password.encode_utf16().flat_map(u16::to_be_bytes));
        sha1(&[&password[..], b"Mighty Aphrodite", body].concat())
    };
    if !password.is_empty() && digest_under(password) != *digest {
        return Err(Unreadable::StorePassword);
    }
    // The crate always checks the digest, and does so only after it has trusted the lengths before it.
    let mut store = KeyStore::with_options(KeyStoreOptions {
        ordered_aliases: true,
        case_exact_aliases: true,
        ..Default::default()
    });
    store.load(&[body, &digest_under("")].concat()[..], b"").map_err(|_| Unreadable::Damaged)?;
    let (mut certificates, mut key) = (Vec::new(), None);
    for alias in store.aliases() {
        certificates.extend(store.get_trusted_certificate_entry(&alias).map(|it| it.certificate));
        if store.is_private_key_entry(&alias) && key.is_none() {
            // The crate takes each byte for a character.
            let latin1 = key_password.chars().map(u8::try_from).collect::<Result<Vec<_>, _>>();
            let entry = latin1
                .ok()
                .and_then(|password| store.get_private_key_entry(&alias, &password).ok());
            let entry = entry.ok_or(Unreadable::KeyPassword)?;
            key = Some(
                PKey::private_key_from_pkcs8(&entry.private_key)
                    .map_err(|_| Unreadable::Damaged)?,
            );
            certificates.extend(entry.certificate_chain);
        }
    }
    let parsed =
        certificates.iter().map(|it| X509::from_der(&it.content).map_err(|_| Unreadable::Damaged));
    Ok((parsed.collect::<Result<_, _>>()?, key))
}
