//! Sorts the errors of the server, the network and TLS into a [`SourceError`].

mod server_codes;

use std::error::Error;
use std::io::{self, ErrorKind};
use std::time::Duration;

use rowcast_decoder::DecodeError;
use rowcast_engine::mysql::SourceError;

use crate::endpoint::{Endpoint, SslMode};

/// A [`SourceError`] and where it arose. The login and the check for a silent connection need to
/// know the origin; everything else converts this to the `SourceError` alone.
#[derive(Debug)]
pub(crate) struct WireError {
    error: SourceError,
    origin: Origin,
    /// The code of the error packet, if one came.
    pub code: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    /// The server answered, so it is alive.
    Server,
    /// The other end closed or reset the connection.
    Disconnect,
    /// Anything else between here and the server: a time-out, a proxy, a garbled reply.
    Network,
}

impl WireError {
    /// An error that follows from what the server said.
    pub fn server(error: SourceError) -> Self {
        Self { error, origin: Origin::Server, code: None }
    }

    /// A transient failure that does not show whether the server is alive.
    pub fn network(cause: impl Into<String>) -> Self {
        Self { error: SourceError::Unavailable(cause.into()), origin: Origin::Network, code: None }
    }

    pub fn unexpected_reply() -> Self {
        Self { error: SourceError::unexpected_reply(), origin: Origin::Network, code: None }
    }

    pub fn timed_out(limit: Duration) -> Self {
        Self::network(format!("timed out: no answer within {limit:?}"))
    }

    pub fn no_tls() -> Self {
        Self::denied("the server offers no TLS, which database.ssl.mode requires")
    }

    pub fn unsupported_plugin(name: &str) -> Self {
        Self::denied(format!(
            "the account is unknown or uses {name}; rowcast needs caching_sha2_password, mysql_native_password or MariaDB's ed25519"
        ))
    }

    pub fn public_key_refused() -> Self {
        Self::denied(
            "the server wants the password on a connection with no TLS, and \
             database.allowPublicKeyRetrieval=false forbids asking for its public key. Use TLS, or allow it",
        )
    }

    /// A failure to set up TLS.
    pub fn tls(error: impl Error + 'static) -> Self {
        Self::certificate_refusal(&error)
            .unwrap_or_else(|| Self::transport(format!("TLS failed: {error}"), &error))
    }

    /// Whether the error shows that the server is alive.
    pub fn is_from_server(&self) -> bool {
        self.origin == Origin::Server
    }

    /// Names the likely cause of a disconnect during a login with a client certificate.
    ///
    /// Under TLS 1.3 a server checks our certificate after the handshake, and the end of the
    /// connection can overtake the alert that says why. A restart of the server looks the same, so
    /// the error stays transient.
    pub fn during_login(mut self, endpoint: &Endpoint) -> Self {
        if self.origin == Origin::Disconnect
            && endpoint.tls.get().identity.is_some()
            && endpoint.ssl_mode != SslMode::Disabled
            && let SourceError::Unavailable(cause) = &mut self.error
        {
            cause.push_str(
                " during the login, as when the server does not trust the certificate \
                 in database.ssl.keystore or database.ssl.cert",
            );
        }
        self
    }

    fn denied(cause: impl Into<String>) -> Self {
        Self::server(SourceError::Denied(cause.into()))
    }

    /// `Some` if either side refused the other's certificate, which no retry will change.
    ///
    /// The errors of `native-tls` are opaque: they have no kind and no code. So their text is read,
    /// here and nowhere else.
    fn certificate_refusal(error: &dyn Error) -> Option<Self> {
        let cause = error.to_string();
        (cause.contains("certificate") || cause.contains("unknown ca")).then(|| {
            Self::denied(format!(
                "TLS failed; check database.ssl.mode and the certificates: {cause}"
            ))
        })
    }

    /// A transient failure of the socket, which `error` is or has among its sources.
    fn transport(cause: String, error: &(dyn Error + 'static)) -> Self {
        let is_disconnect = std::iter::successors(Some(error), |&error| error.source())
            .filter_map(|error| error.downcast_ref::<io::Error>())
            .any(|error| {
                matches!(
                    error.kind(),
                    ErrorKind::BrokenPipe | ErrorKind::ConnectionReset | ErrorKind::UnexpectedEof
                )
            });
        let origin = if is_disconnect { Origin::Disconnect } else { Origin::Network };
        Self { error: SourceError::Unavailable(cause), origin, code: None }
    }
}

impl From<WireError> for SourceError {
    fn from(wire: WireError) -> Self {
        wire.error
    }
}

impl From<io::Error> for WireError {
    fn from(error: io::Error) -> Self {
        // Under TLS 1.3 a server refuses our certificate after the handshake, so a read fails.
        Self::certificate_refusal(&error)
            .unwrap_or_else(|| Self::transport(error.to_string(), &error))
    }
}

/// A packet ended too early, or held something that the protocol does not allow.
impl From<DecodeError> for WireError {
    fn from(_: DecodeError) -> Self {
        Self::unexpected_reply()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_origin_of_an_error_comes_from_its_code_or_kind_and_not_from_its_text() {
        let io = |kind| WireError::from(io::Error::new(kind, "Connection reset (error 1040)"));
        let reset = io::Error::from(ErrorKind::ConnectionReset);
        for (error, origin) in [
            (WireError::from_code(1040, "Broken pipe"), Origin::Server),
            (WireError::from_code(1045, ""), Origin::Server),
            (WireError::from_code(1158, ""), Origin::Network),
            (WireError::from_code(2003, ""), Origin::Network),
            (io(ErrorKind::TimedOut), Origin::Network),
            (io(ErrorKind::BrokenPipe), Origin::Disconnect),
            (io(ErrorKind::UnexpectedEof), Origin::Disconnect),
            (WireError::tls(reset), Origin::Disconnect),
        ] {
            assert_eq!(error.origin, origin, "{error:?}");
        }
    }
}
