//! Opens one of the driver's connections: TLS, and the login.

mod panics;
mod relay;

use std::time::Duration;

use mysql_async::{ClientIdentity, Conn, DriverError, Error, OptsBuilder, SslOpts};

use self::relay::Relay;
use crate::endpoint::{Endpoint, SslMode};
use crate::error::WireError;
use crate::protocol::handshake;

pub(crate) async fn open(endpoint: &Endpoint) -> Result<Conn, WireError> {
    match panics::caught(open_in_mode(endpoint)).await {
        Some(outcome) => outcome,
        // The driver panicked at an unknown plugin. Our own handshake can name that plugin.
        None => Err(handshake::connect(endpoint).err().unwrap_or_else(WireError::unexpected_reply)),
    }
}

/// Tries TLS, and falls back to a plain connection only if `ssl_mode` allows that.
async fn open_in_mode(endpoint: &Endpoint) -> Result<Conn, WireError> {
    if endpoint.ssl_mode != SslMode::Disabled {
        match Conn::new(options(endpoint, endpoint.ssl_mode)).await {
            Err(Error::Driver(DriverError::NoClientSslFlagFromServer))
                if endpoint.ssl_mode == SslMode::Preferred => {}
            connection => {
                return connection.map_err(|error| login_error(error).during_login(endpoint));
            }
        }
    }
    let options = options(endpoint, SslMode::Disabled);
    if endpoint.allows_public_key_retrieval {
        return Conn::new(options).await.map_err(login_error);
    }
    let relay = Relay::to(endpoint).await?;
    let options =
        options.ip_or_hostname(relay.address.ip().to_string()).tcp_port(relay.address.port());
    let connection = Conn::new(options).await;
    connection.map_err(|error| {
        if relay.has_refused() { WireError::public_key_refused() } else { login_error(error) }
    })
}

fn login_error(error: Error) -> WireError {
    match error {
        Error::Driver(DriverError::CleartextPluginDisabled) => {
            WireError::unsupported_plugin("mysql_clear_password")
        }
        Error::Driver(DriverError::MysqlOldPasswordDisabled) => {
            WireError::unsupported_plugin("mysql_old_password")
        }
        Error::Driver(DriverError::InvalidParsecSalt) => WireError::unsupported_plugin("parsec"),
        other => other.into(),
    }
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
        // With this option on, the driver would try the server's socket path on this machine.
        .prefer_socket(false)
        .max_allowed_packet(Some(1 << 30))
        .tcp_keepalive(Some(Duration::from_secs(60)))
}
