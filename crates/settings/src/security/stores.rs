//! Reads trust stores and key stores. As in Java, a store's bytes tell its format, whatever its type
//! is said to be.

use openssl::error::ErrorStack;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::x509::X509;
use rowcast_sink::{Identity, Tls};

use crate::config::file;
use crate::config::settings::{Setting, StoreSettings};
use crate::config::values::Values;

#[derive(Clone, Copy)]
pub enum Source {
    File(&'static Setting),
    /// The setting's value is itself PEM.
    Inline(&'static Setting),
}

#[derive(Default)]
struct Store {
    certificates: Vec<X509>,
    key: Option<PKey<Private>>,
}

/// A key, and a chain that starts with its certificate.
pub struct KeyPair(PKey<Private>, X509, Vec<X509>);

pub fn tls(values: &mut Values, names: &StoreSettings) -> Tls {
    values.allow_only_one(&[names.truststore, names.certificates]);
    values.allow_only_one(&[names.keystore, names.key]);
    let trust = match values.has(names.certificates) {
        true => Source::Inline(names.certificates),
        false => Source::File(names.truststore),
    };
    let parts =
        [Source::File(names.keystore), Source::Inline(names.chain), Source::Inline(names.key)];
    let pair = identity(values, &parts, [names.keystore_password, names.key_password]);
    Tls {
        trusted: trusted(values, trust, names.truststore_password),
        identity: values
            .accept(names.keystore, pair.map(|pair| pair.to_pem()).transpose())
            .flatten(),
    }
}

/// As PEM.
pub fn trusted(values: &mut Values, source: Source, password: &'static Setting) -> Option<String> {
    let pem = match read(values, source, [password; 2])? {
        Store { certificates, .. } if certificates.is_empty() => {
            Err("it holds no certificate".into())
        }
        Store { certificates, .. } => to_pem(&certificates),
    };
    values.accept(source.setting(), pem)
}

/// What the `parts` that are set add up to. `passwords` are the store's and the key's.
pub fn identity(
    values: &mut Values,
    parts: &[Source],
    passwords: [&'static Setting; 2],
) -> Option<KeyPair> {
    let given: Vec<_> = parts.iter().filter(|part| values.has(part.setting())).collect();
    let (named, mut all) = (given.first()?.setting(), Store::default());
    for &part in given {
        let store = read(values, part, passwords)?;
        all.certificates.extend(store.certificates);
        all.key = all.key.or(store.key);
    }
    let pair = all.key.ok_or("no private key goes with it").and_then(|key| {
        let is_own = |it: &X509| it.public_key().is_ok_and(|public| public.public_eq(&key));
        let own = all.certificates.iter().position(is_own);
        let own = all.certificates.remove(own.ok_or("no certificate matches its private key")?);
        Ok(KeyPair(key, own, all.certificates))
    });
    values.accept(named, pair.map_err(String::from))
}

fn read(values: &mut Values, source: Source, passwords: [&'static Setting; 2]) -> Option<Store> {
    let given = values.given(source.setting())?;
    let [store_password, key_password] = passwords;
    let key_password = if values.has(key_password) { key_password } else { store_password };
    let secret = |setting: &'static Setting| (setting.name, values.text(setting));
    let store = match source {
        Source::Inline(_) => from_pem(given.as_bytes(), secret(key_password)),
        // Else a key that was pasted here would be shown as a file that does not exist.
        Source::File(_) if given.contains("-----") => Err("it must be a file's path".into()),
        Source::File(_) => values
            .path(source.setting(), given)
            .and_then(|path| file::bytes(&path))
            .and_then(|bytes| match bytes[..] {
                [0xfe, 0xed, 0xfe, 0xed, ..] | [0xce, 0xce, 0xce, 0xce, ..] => {
                    Err(format!("it is a JKS store. Fix: {}", conversion(given)))
                }
                [0x30, 0x80..=0x84, ..] => from_der(&bytes, secret(store_password), given),
                _ => from_pem(&bytes, secret(key_password)),
            }),
    };
    values.accept(source.setting(), store)
}

fn conversion(path: &str) -> String {
    let path = path.replace('\'', r"'\''");
    format!(
        "keytool -importkeystore -srckeystore '{path}' -destkeystore '{path}.p12' -deststoretype PKCS12"
    )
}

fn from_der(bytes: &[u8], (setting, password): (&str, &str), path: &str) -> Result<Store, String> {
    if let Ok(certificate) = X509::from_der(bytes) {
        return Ok(Store { certificates: vec![certificate], key: None });
    }
    let archive = Pkcs12::from_der(bytes).map_err(|_| "it is neither PEM nor PKCS#12")?;
    match archive.parse2(password) {
        Ok(parsed) => Ok(Store {
            certificates: parsed.cert.into_iter().chain(parsed.ca.into_iter().flatten()).collect(),
            key: parsed.pkey,
        }),
        Err(error) if error.to_string().contains("unsupported") => Err(format!(
            "its ciphers are too old for OpenSSL. Fix, with Java 17 or later: {}",
            conversion(path)
        )),
        Err(_) => Err(format!("{setting} does not open it")),
    }
}

/// Each block is written out afresh, since a properties file runs its lines together.
fn from_pem(bytes: &[u8], (setting, password): (&str, &str)) -> Result<Store, String> {
    let blocks = pem::parse_many(bytes).unwrap_or_default();
    if blocks.is_empty() {
        return Err("it is neither PEM nor PKCS#12".into());
    }
    let mut store = Store::default();
    for block in blocks {
        if block.tag().ends_with("CERTIFICATE") {
            let certificate = X509::from_der(block.contents());
            store.certificates.push(certificate.map_err(|_| "a certificate in it is damaged")?);
        } else if block.tag().ends_with("PRIVATE KEY") {
            let password = password.replace('\0', "");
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

impl KeyPair {
    pub fn to_pem(&self) -> Result<Identity, String> {
        let Self(key, own, issuers) = self;
        Ok(Identity {
            chain: to_pem([own].into_iter().chain(issuers))?,
            key: text(key.private_key_to_pem_pkcs8())?,
        })
    }

    /// With an empty password. It stays in memory, and is opened at each connection.
    pub fn to_pkcs12(&self) -> Result<Vec<u8>, String> {
        let Self(key, own, issuers) = self;
        let build = || {
            let mut chain = openssl::stack::Stack::new()?;
            issuers.iter().try_for_each(|issuer| chain.push(issuer.clone()))?;
            Pkcs12::builder()
                .pkey(key)
                .cert(own)
                .ca(chain)
                .key_iter(1)
                .mac_iter(1)
                .build2("")?
                .to_der()
        };
        build().map_err(|error| error.to_string())
    }
}

impl Source {
    fn setting(self) -> &'static Setting {
        let (Self::File(setting) | Self::Inline(setting)) = self;
        setting
    }
}
