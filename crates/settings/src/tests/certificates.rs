//! A self-signed certificate for 127.0.0.1, in each form that a setting takes.

use std::fs;

use openssl::asn1::Asn1Time;
use openssl::ec::{EcGroup, EcKey};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::symm::Cipher;
use openssl::x509::extension::SubjectAlternativeName;
use openssl::x509::{X509, X509Name};
use tempfile::TempDir;

const PASSWORD: &str = "pw";

/// `directory` has `cert.pem`, `key.pem`, both of those in `pair.pem`, and under the password `pw`
/// both in `encrypted.pem` and in `pair.p12`.
pub struct Certificates {
    pub directory: TempDir,
    pub certificate: X509,
    pub key: PKey<Private>,
}

impl Certificates {
    pub fn new() -> Self {
        let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1).unwrap();
        let key = PKey::from_ec_key(EcKey::generate(&curve).unwrap()).unwrap();
        let certificate = self_signed(&key);
        let (pem, key_pem) =
            (certificate.to_pem().unwrap(), key.private_key_to_pem_pkcs8().unwrap());
        let encrypted =
            key.private_key_to_pem_pkcs8_passphrase(Cipher::aes_128_cbc(), PASSWORD.as_bytes());
        let archive = Pkcs12::builder().pkey(&key).cert(&certificate).build2(PASSWORD).unwrap();
        let directory = TempDir::new().unwrap();
        for (name, bytes) in [
            ("pair.pem", [pem.clone(), key_pem.clone()].concat()),
            ("encrypted.pem", [pem.clone(), encrypted.unwrap()].concat()),
            ("pair.p12", archive.to_der().unwrap()),
            ("cert.pem", pem),
            ("key.pem", key_pem),
        ] {
            fs::write(directory.path().join(name), bytes).unwrap();
        }
        Self { directory, certificate, key }
    }

    /// Puts the directory in place of each `$CERTS`.
    pub fn fill_in(&self, settings: &str) -> String {
        settings.replace("$CERTS", self.directory.path().to_str().unwrap())
    }
}

fn self_signed(key: &PKey<Private>) -> X509 {
    let mut name = X509Name::builder().unwrap();
    name.append_entry_by_nid(Nid::COMMONNAME, "test").unwrap();
    let (name, mut builder) = (name.build(), X509::builder().unwrap());
    builder.set_version(2).unwrap();
    builder.set_subject_name(&name).unwrap();
    builder.set_issuer_name(&name).unwrap();
    builder.set_pubkey(key).unwrap();
    builder.set_not_before(&Asn1Time::from_unix(0).unwrap()).unwrap();
    builder.set_not_after(&Asn1Time::days_from_now(1).unwrap()).unwrap();
    let context = builder.x509v3_context(None, None);
    let address = SubjectAlternativeName::new().ip("127.0.0.1").build(&context).unwrap();
    builder.append_extension(address).unwrap();
    builder.sign(key, MessageDigest::sha256()).unwrap();
    builder.build()
}
