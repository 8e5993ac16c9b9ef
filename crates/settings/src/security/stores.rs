//! Reads trust stores and key stores. As in Java, a store's format is detected from its bytes,
//! whatever its `type` setting says.

use openssl::error::ErrorStack;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{SslContext, SslMethod};
use openssl::x509::X509;
use rowcast_engine::settings::{Identity, Reloading, Tls};

use super::jks::{self, Unreadable};
use super::reload::reloading;
use crate::declarations::security::StoreSettings;
use crate::declarations::setting::Setting;
use crate::file;
use crate::values::Values;

/// OpenSSL 3's `ERR_R_UNSUPPORTED`. It is the reason given for a cipher that only the legacy
/// provider has, such as the RC2 of older Java releases.
const UNSUPPORTED_ALGORITHM: i32 = 0x8010c;

/// The setting that holds a store, or a part of one.
#[derive(Clone, Copy)]
pub enum Source {
    /// The setting's value is a file's path.
    File(&'static Setting),
    /// The setting's value is itself PEM.
    Inline(&'static Setting),
}

/// The settings that hold a store's password, and the password of an encrypted PEM key.
#[derive(Clone, Copy)]
pub struct Passwords {
    pub store: &'static Setting,
    /// If this setting is not given, the store's password opens the key.
    pub key: &'static Setting,
}

/// A password, with the name of its setting for messages.
struct Password<'a> {
    setting: &'a str,
    text: &'a str,
}

#[derive(Default)]
struct Store {
    certificates: Vec<X509>,
    key: Option<PKey<Private>>,
}

/// The certificates to trust and the client's identity, from the settings in `names`.
pub fn tls(values: &mut Values, names: &StoreSettings) -> Reloading<Tls> {
    values.allow_only_one(names.truststore, names.certificates);
    values.allow_only_one(names.keystore, names.key);
    let trust = match values.has(names.certificates) {
        true => Source::Inline(names.certificates),
        false => Source::File(names.truststore),
    };
    let parts =
        [Source::File(names.keystore), Source::Inline(names.chain), Source::Inline(names.key)];
    let passwords = Passwords { store: names.keystore_password, key: names.key_password };
    let trust_password = names.truststore_password;
    reloading(values, move |values| Tls {
        identity: identity(values, &parts, passwords),
        trusted: trusted(values, trust, trust_password),
    })
}

/// The certificates of a trust store, as PEM.
pub fn trusted(values: &mut Values, source: Source, password: &'static Setting) -> Option<String> {
    let pem = match read(values, source, Passwords { store: password, key: password })? {
        Store { certificates, .. } if certificates.is_empty() => {
            Err("it holds no certificate".into())
        }
        Store { certificates, .. } => to_pem(&certificates),
    };
    values.accept(source.setting(), pem)
}

/// The key and the certificates from all of the `parts` that are given.
pub fn identity(values: &mut Values, parts: &[Source], passwords: Passwords) -> Option<Identity> {
    let given: Vec<_> = parts.iter().filter(|part| values.has(part.setting())).collect();
    let (named, mut all) = (given.first()?.setting(), Store::default());
    for &part in given {
        let store = read(values, part, passwords)?;
        all.certificates.extend(store.certificates);
        all.key = all.key.or(store.key);
    }
    let pair = all.key.ok_or("no private key goes with it".to_owned()).and_then(|key| {
        let is_own = |it: &X509| it.public_key().is_ok_and(|public| public.public_eq(&key));
        let own = all.certificates.iter().position(is_own);
        let own = all.certificates.remove(own.ok_or("no certificate matches its private key")?);
        check_usable(&own, &all.certificates)
            .map_err(|error| format!("OpenSSL refuses it: {error}"))?;
        let chain = to_pem([&own].into_iter().chain(&all.certificates))?;
        Ok(Identity { chain, key: text(key.private_key_to_pem_pkcs8())? })
    });
    values.accept(named, pair)
}

/// A key or a signature can be too weak for OpenSSL, which would otherwise show only in a connection.
fn check_usable(own: &X509, issuers: &[X509]) -> Result<(), ErrorStack> {
    let mut context = SslContext::builder(SslMethod::tls())?;
    context.set_certificate(own)?;
    issuers.iter().try_for_each(|issuer| context.add_extra_chain_cert(issuer.clone()))
}

fn read(values: &mut Values, source: Source, passwords: Passwords) -> Option<Store> {
    let (given, mut opened) = (values.given(source.setting())?, None);
    let key_password = if values.has(passwords.key) { passwords.key } else { passwords.store };
    let secret = |it: &'static Setting| Password { setting: it.name, text: values.text(it) };
    let store = match source {
        Source::Inline(_) => from_pem(given.as_bytes(), secret(key_password)),
        // Without this check, a pasted key would be quoted as the name of a missing file.
        Source::File(_) if given.contains("-----") => Err("it must be a file's path".into()),
        Source::File(_) => values
            .path(source.setting(), given)
            .and_then(|path| {
                file::read_bytes(opened.insert(path)).map_err(|error| error.to_string())
            })
            .and_then(|bytes| match bytes[..] {
                [0xfe, 0xed, 0xfe, 0xed, ..] => {
                    from_jks(&bytes, secret(passwords.store), secret(key_password))
                }
                [0xce, 0xce, 0xce, 0xce, ..] => {
                    Err(format!("it is a JCEKS store. Fix: {}", conversion_command(given)))
                }
                // The start of a DER sequence.
                [0x30, 0x80..=0x84, ..] => from_der(&bytes, secret(passwords.store), given),
                _ => from_pem(&bytes, secret(key_password)),
            }),
    };
    values.opened_stores.extend(opened);
    values.accept(source.setting(), store)
}

fn conversion_command(path: &str) -> String {
    let path = path.replace('\'', r"'\''");
    format!(
        "keytool -importkeystore -srckeystore '{path}' -destkeystore '{path}.p12' -deststoretype PKCS12"
    )
}

fn from_jks(bytes: &[u8], store: Password<'_>, key: Password<'_>) -> Result<Store, String> {
    match jks::read(bytes, store.text, key.text) {
        Ok((certificates, key)) => Ok(Store { certificates, key }),
        Err(Unreadable::StorePassword) => Err(format!("{} does not open it", store.setting)),
        Err(Unreadable::KeyPassword) => Err(format!("{} does not open its key", key.setting)),
        Err(Unreadable::Damaged) => Err("it is a damaged JKS store".into()),
    }
}

fn from_der(bytes: &[u8], password: Password<'_>, path: &str) -> Result<Store, String> {
    if let Ok(certificate) = X509::from_der(bytes) {
        return Ok(Store { certificates: vec![certificate], key: None });
    }
    let archive = Pkcs12::from_der(bytes).map_err(|_| "it is neither PEM, PKCS#12 nor JKS")?;
    match archive.parse2(password.text) {
        Ok(parsed) => Ok(Store {
            certificates: parsed.cert.into_iter().chain(parsed.ca.into_iter().flatten()).collect(),
            key: parsed.pkey,
        }),
        Err(error) if error.errors().iter().any(|it| it.reason_code() == UNSUPPORTED_ALGORITHM) => {
            Err(format!(
                "its ciphers are too old for OpenSSL. Fix, with Java 17 or later: {}",
                conversion_command(path)
            ))
        }
        Err(_) => Err(format!("{} does not open it", password.setting)),
    }
}

/// A key's block is encoded again before OpenSSL reads it, since a properties file joins its lines.
fn from_pem(bytes: &[u8], password: Password<'_>) -> Result<Store, String> {
    let blocks = pem::parse_many(bytes).ok().filter(|blocks| !blocks.is_empty());
    let blocks = blocks.ok_or("it is neither PEM, PKCS#12 nor JKS")?;
    let mut store = Store::default();
    for block in blocks {
        if block.tag().ends_with("CERTIFICATE") {
            let certificate = X509::from_der(block.contents());
            store.certificates.push(certificate.map_err(|_| "a certificate in it is damaged")?);
        } else if block.tag().ends_with("PRIVATE KEY") {
            let (setting, password) = (password.setting, password.text.replace('\0', ""));
            let key = PKey::private_key_from_pem_passphrase(
                pem::encode(&block).as_bytes(),
                password.as_bytes(),
            );
            store.key = Some(
                key.map_err(|_| format!("its key is damaged, or {setting} does not open it"))?,
            );
        }
    }
    Ok(store)
}

fn to_pem<'a>(certificates: impl IntoIterator<Item = &'a X509>) -> Result<String, String> {
    certificates.into_iter().map(|certificate| text(certificate.to_pem())).collect()
}

fn text(pem: Result<Vec<u8>, ErrorStack>) -> Result<String, String> {
    pem.map(|pem| String::from_utf8_lossy(&pem).into()).map_err(|error| error.to_string())
}

impl Source {
    fn setting(self) -> &'static Setting {
        let (Self::File(setting) | Self::Inline(setting)) = self;
        setting
    }
}
