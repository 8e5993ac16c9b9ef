//! Opens a connection for queries: TLS, and the login.

use std::time::Duration;

use mysql_async::{ClientIdentity, Conn, DriverError, OptsBuilder, SslOpts};

use crate::{Endpoint, SourceError, SslMode};

pub(crate) async fn open(endpoint: &Endpoint) -> Result<Conn, SourceError> {
    match Conn::new(options(endpoint, endpoint.ssl_mode)).await {
        Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer))
            if endpoint.ssl_mode == SslMode::Preferred =>
        {
            Ok(Conn::new(options(endpoint, SslMode::Disabled)).await?)
        }
        connection => connection.map_err(|error| SourceError::from(error).during_login(endpoint)),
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
        // Left on, the driver would try the server's socket path on this machine.
        .prefer_socket(false)
        .max_allowed_packet(Some(1 << 30))
        .tcp_keepalive(Some(Duration::from_secs(60)))
}
