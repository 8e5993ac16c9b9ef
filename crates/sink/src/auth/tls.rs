//! The HTTP client, and its certificates.

use std::sync::Arc;
use std::time::Duration;

use ureq::Agent;
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, TlsProvider};

use rowcast_engine::request::MAX_REGISTRY_REQUESTS;
use rowcast_engine::settings::{Identity, Reloading, Tls};

use crate::error::SinkError;

/// A whole HTTP request may take this long, or as long as connecting may if that is longer.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

/// An HTTP client that takes up replaced certificates. With `https_only`, not even a redirect leads to
/// plain text. It fails on PEM that cannot be read, so that no client goes without a certificate that
/// it was given.
pub fn agent(
    tls: &Reloading<Tls>,
    connect_timeout: Duration,
    https_only: bool,
) -> Result<Reloading<Agent>, SinkError> {
    tls.map(move |Tls { trusted, identity }| {
        let roots = match trusted {
            Some(pem) => RootCerts::from(certificates(pem, "the trusted certificates")?),
            None => RootCerts::PlatformVerifier,
        };
        let tls = TlsConfig::builder()
            .provider(TlsProvider::NativeTls)
            .root_certs(roots)
            .client_cert(identity.as_ref().map(client_cert).transpose()?);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .https_only(https_only)
            .timeout_connect(Some(connect_timeout))
            .timeout_global(Some(connect_timeout.max(REQUEST_TIMEOUT)))
            .max_idle_connections(MAX_REGISTRY_REQUESTS)
            .max_idle_connections_per_host(MAX_REGISTRY_REQUESTS)
            .http_status_as_error(false)
            .proxy(None);
        Ok(Arc::new(config.build().into()))
    })
}

/// An HTTP client that trusts the system's certificates, and has none of its own.
pub fn default_agent(connect_timeout: Duration) -> Result<Agent, SinkError> {
    Ok(Agent::clone(&agent(&Reloading::default(), connect_timeout, false)?.get()))
}

fn client_cert(Identity { chain, key }: &Identity) -> Result<ClientCert, SinkError> {
    let key =
        PrivateKey::from_pem(key.as_bytes()).map_err(|_| unreadable("the client's private key"))?;
    Ok(ClientCert::new_with_certs(&certificates(chain, "the client's certificates")?, key))
}

/// `pem` must hold at least one certificate, and nothing else. `what` names it in the error.
fn certificates(pem: &str, what: &str) -> Result<Vec<Certificate<'static>>, SinkError> {
    let certificate = |item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    };
    let all: Option<Vec<_>> = ureq::tls::parse_pem(pem.as_bytes()).map(certificate).collect();
    all.filter(|all| !all.is_empty()).ok_or_else(|| unreadable(what))
}

/// The parser's own message is left out, since it can quote a line of a key.
fn unreadable(what: &str) -> SinkError {
    SinkError::Refused(format!("TLS: {what} cannot be read as PEM"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pem_that_cannot_be_read_is_an_error_and_is_not_quoted() {
        let pem = |label: &str| format!("-----BEGIN {label}-----\nAAAA\n-----END {label}-----\n");
        let (chain, key, secret) = (pem("CERTIFICATE"), pem("PRIVATE KEY"), "secret".to_owned());
        for (trusted, chain, key, expected) in [
            (&chain, &chain, &key, None),
            (&secret, &chain, &key, Some("the trusted certificates")),
            (&chain, &secret, &key, Some("the client's certificates")),
            (&chain, &chain, &secret, Some("the client's private key")),
        ] {
            let identity = Some(Identity { chain: chain.clone(), key: key.clone() });
            let tls = Reloading::fixed(Tls { trusted: Some(trusted.clone()), identity });
            let agent = agent(&tls, Duration::ZERO, true);
            let expected = expected.map(|what| format!("TLS: {what} cannot be read as PEM"));
            assert_eq!(agent.err().map(|error| error.to_string()), expected);
        }
    }
}
