//! Opens a connection for queries: TLS, and the login.

mod panics;
mod relay;

use std::time::Duration;

use mysql_async::{ClientIdentity, Conn, DriverError, Error, OptsBuilder, SslOpts};

use self::relay::Relay;
use crate::error::unsupported_plugin;
use crate::{Dump, Endpoint, SourceError, SslMode};

pub(crate) async fn open(endpoint: &Endpoint) -> Result<Conn, SourceError> {
    match panics::caught(open_in_mode(endpoint)).await {
        Some(outcome) => outcome,
        // Our own handshake can tell which plugin the server asks for.
        None => Err(Dump::login_error(endpoint).unwrap_or_else(SourceError::unexpected_reply)),
    }
}

async fn open_in_mode(endpoint: &Endpoint) -> Result<Conn, SourceError> {
    if endpoint.ssl_mode != SslMode::Disabled {
        match Conn::new(options(endpoint, endpoint.ssl_mode)).await {
            Err(Error::Driver(DriverError::NoClientSslFlagFromServer))
                if endpoint.ssl_mode == SslMode::Preferred => {}
            connection => return connection.map_err(|error| failed(error).during_login(endpoint)),
        }
    }
    let options = options(endpoint, SslMode::Disabled);
    if endpoint.allows_public_key_retrieval {
        return Conn::new(options).await.map_err(failed);
    }
    let relay = Relay::to(endpoint).await?;
    let options =
        options.ip_or_hostname(relay.address.ip().to_string()).tcp_port(relay.address.port());
    let connection = Conn::new(options).await;
    connection
        .map_err(|error| if relay.has_refused() { public_key_refused() } else { failed(error) })
}

fn failed(error: Error) -> SourceError {
    match error {
        Error::Driver(DriverError::CleartextPluginDisabled) => {
            unsupported_plugin("mysql_clear_password")
        }
        Error::Driver(DriverError::MysqlOldPasswordDisabled) => {
            unsupported_plugin("mysql_old_password")
        }
        Error::Driver(DriverError::InvalidParsecSalt) => unsupported_plugin("parsec"),
        other => other.into(),
    }
}

pub(crate) fn public_key_refused() -> SourceError {
    SourceError::Denied(
        "the server wants the password on a connection with no TLS, and \
         database.allowPublicKeyRetrieval=false forbids asking for its public key. Use TLS, or allow it"
            .into(),
    )
}

fn options(endpoint: &Endpoint, mode: SslMode) -> OptsBuilder {
    let tls = SslOpts::default()
        .with_danger_accept_invalid_certs(mode < SslMode::VerifyCa)
        .with_danger_skip_domain_validation(mode < SslMode::VerifyIdentity)
        .with_disable_built_in_roots(mode < SslMode::VerifyCa || endpoint.ssl_ca.is_some())
        .with_client_identity(
            endpoint
                .ssl_identity
                .as_ref()
                .map(|identity| ClientIdentity::new(identity.0.clone().into())),
        )
        .with_root_certs(endpoint.ssl_ca.iter().map(|pem| pem.clone().into()).collect());
    OptsBuilder::default()
        .ip_or_hostname(&endpoint.host)
        .tcp_port(endpoint.port)
        .user(Some(&endpoint.user))
        .pass(Some(&endpoint.password.0))
        .ssl_opts((mode != SslMode::Disabled).then_some(tls))
        // Left on, the driver would try the server's socket path on this machine.
        .prefer_socket(false)
        .max_allowed_packet(Some(1 << 30))
        .tcp_keepalive(Some(Duration::from_secs(60)))
}
