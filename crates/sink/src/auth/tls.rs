//! Certificates for TLS, and the HTTP client that uses them.

use std::time::Duration;

use ureq::Agent;
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, TlsProvider};

/// All of it is PEM.
#[derive(Clone, Default)]
pub struct Tls {
    /// Trusted in place of the system's certificates.
    pub trusted: Option<String>,
    pub identity: Option<Identity>,
}

#[derive(Clone)]
pub struct Identity {
    /// The client's own certificate comes first.
    pub chain: String,
    /// Unencrypted PKCS#8.
    pub key: String,
}

/// The least that a whole HTTP request may take.
const REQUEST_TIME: Duration = Duration::from_secs(15);

impl Tls {
    /// With `https_only`, not even a redirect leads to plain text.
    pub fn agent(&self, connect_timeout: Duration, https_only: bool) -> Agent {
        let roots = self.trusted.as_deref().map(|pem| RootCerts::from(certificates(pem)));
        let identity = self.identity.as_ref().and_then(|Identity { chain, key }| {
            let key = PrivateKey::from_pem(key.as_bytes()).ok()?;
            Some(ClientCert::new_with_certs(&certificates(chain), key))
        });
        let tls = TlsConfig::builder()
            .provider(TlsProvider::NativeTls)
            .root_certs(roots.unwrap_or(RootCerts::PlatformVerifier))
            .client_cert(identity);
        Agent::config_builder()
            .tls_config(tls.build())
            .https_only(https_only)
            .timeout_connect(Some(connect_timeout))
            .timeout_global(Some(connect_timeout.max(REQUEST_TIME)))
            .http_status_as_error(false)
            .proxy(None)
            .build()
            .into()
    }
}

fn certificates(pem: &str) -> Vec<Certificate<'static>> {
    let certificate = |item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    };
    ureq::tls::parse_pem(pem.as_bytes()).filter_map(certificate).collect()
}

/// Whether OpenSSL's words say that one side does not accept the other's certificate.
pub(crate) fn is_tls_refusal(cause: &str) -> bool {
    cause.contains("certificate") || cause.contains("unknown ca")
}
