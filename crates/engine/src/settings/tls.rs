//! The certificates of a connection. They have no `Debug`, since they hold a private key.

/// Whom a client trusts, and who it says it is. The default trusts the system's authorities.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Tls {
    /// Certificates in PEM, which are trusted in place of the system's.
    pub trusted: Option<String>,
    pub identity: Option<Identity>,
}

/// A certificate and its key.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    /// Certificates in PEM. The owner's certificate comes first.
    pub chain: String,
    /// Unencrypted PKCS#8, in PEM.
    pub key: String,
}
