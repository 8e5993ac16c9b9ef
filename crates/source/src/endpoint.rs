//! The address of a MySQL server, and the settings of the connections to it.

use std::fmt;
use std::time::Duration;

use rowcast_engine::settings::{Reloading, Tls};

/// Where the server is, and how to talk to it.
#[derive(Clone)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: Secret,
    pub ssl_mode: SslMode,
    pub tls: Reloading<Tls>,
    /// Whether, without TLS, the password may be encrypted with a key that the server sends.
    pub allows_public_key_retrieval: bool,
    /// The time limit of connecting and logging in.
    pub connect_timeout: Duration,
    /// The time limit of one query.
    pub query_timeout: Duration,
    /// How often the server sends a heartbeat on an idle binlog dump.
    pub heartbeat_interval: Duration,
    /// How long a connection may be silent before it counts as lost.
    pub read_timeout: Duration,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}

/// Text that `Debug` does not show.
#[derive(Clone)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("[hidden]")
    }
}

/// The values of `database.ssl.mode`, ordered from the least to the most strict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disabled,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}
