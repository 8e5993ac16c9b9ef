//! A certificate authority, and the files that servers and clients take their certificates from.

use std::fs;

use anyhow::Result;
use openssl::asn1::Asn1Time;
use openssl::bn::BigNum;
use openssl::hash::MessageDigest;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::rsa::Rsa;
use openssl::symm::Cipher;
use openssl::x509::extension::{BasicConstraints, SubjectAlternativeName};
use openssl::x509::{X509, X509Name};

use crate::process::TempDir;
use crate::secret::PASSWORD;

/// A certificate with its key. The password of each file that it writes is [`PASSWORD`].
pub struct Certificate {
    certificate: X509,
    key: PKey<Private>,
    files: TempDir,
}

impl Certificate {
    pub fn authority(name: &str) -> Self {
        Self::make(name, None).unwrap()
    }

    /// Signs a certificate for the host 127.0.0.1 alone, so `localhost` is a wrong name for it.
    pub fn issue(&self, name: &str) -> Self {
        Self::make(name, Some(self)).unwrap()
    }

    fn make(name: &str, issuer: Option<&Self>) -> Result<Self> {
        let key = PKey::from_rsa(Rsa::generate(2048)?)?;
        let mut subject = X509Name::builder()?;
        subject.append_entry_by_text("CN", name)?;
        let (subject, mut new) = (subject.build(), X509::builder()?);
        new.set_version(2)?;
        new.set_serial_number(&*BigNum::from_u32(rand::random())?.to_asn1_integer()?)?;
        new.set_subject_name(&subject)?;
        new.set_issuer_name(issuer.map_or(&subject, |it| it.certificate.subject_name()))?;
        new.set_not_before(&*Asn1Time::from_unix(0)?)?;
        new.set_not_after(&*Asn1Time::days_from_now(2)?)?;
        new.set_pubkey(&key)?;
        new.append_extension(match issuer {
            None => BasicConstraints::new().critical().ca().build()?,
            Some(_) => SubjectAlternativeName::new()
                .ip("127.0.0.1")
                .build(&new.x509v3_context(None, None))?,
        })?;
        new.sign(issuer.map_or(&key, |it| &it.key), MessageDigest::sha256())?;
        Ok(Self { certificate: new.build(), key, files: TempDir::new()? })
    }

    pub fn pem(&self) -> String {
        String::from_utf8(self.certificate.to_pem().unwrap()).unwrap()
    }

    pub fn encrypted_key(&self) -> String {
        let (cipher, password) = (Cipher::aes_256_cbc(), PASSWORD.as_bytes());
        String::from_utf8(self.key.private_key_to_pem_pkcs8_passphrase(cipher, password).unwrap())
            .unwrap()
    }

    pub fn pem_file(&self) -> String {
        self.write(self.pem())
    }

    pub fn key_file(&self) -> String {
        self.write(self.key.private_key_to_pem_pkcs8().unwrap())
    }

    pub fn pem_store(&self) -> String {
        self.write(self.encrypted_key() + &self.pem())
    }

    pub fn pkcs12_store(&self) -> String {
        let mut store = Pkcs12::builder();
        let store = store.name("own").pkey(&self.key).cert(&self.certificate).build2(PASSWORD);
        self.write(store.unwrap().to_der().unwrap())
    }

    /// A key store of this type, as Java's keytool makes it.
    pub fn key_store(&self, kind: &str) -> Result<String> {
        let path = self.path();
        crate::process::run(
            crate::install::keytool()?
                .args(["-importkeystore", "-srckeystore", &self.pkcs12_store()])
                .args(["-srcstorepass", PASSWORD, "-deststorepass", PASSWORD])
                .args(["-destkeystore", &path, "-deststoretype", kind]),
        )?;
        Ok(path)
    }

    /// A trust store of this type, as Java's keytool makes it.
    pub fn trust_store(&self, kind: &str) -> Result<String> {
        let path = self.path();
        crate::process::run(
            crate::install::keytool()?
                .args(["-importcert", "-noprompt", "-file", &self.pem_file()])
                .args(["-keystore", &path, "-storetype", kind, "-storepass", PASSWORD]),
        )?;
        Ok(path)
    }

    fn path(&self) -> String {
        self.files.join(&crate::names::unique_name("file")).display().to_string()
    }

    fn write(&self, contents: impl AsRef<[u8]>) -> String {
        let path = self.path();
        fs::write(&path, contents).unwrap();
        path
    }
}
