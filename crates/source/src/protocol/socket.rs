//! A TCP connection, with or without TLS.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::time::Duration;

use native_tls::{Certificate, Identity, TlsConnector, TlsStream};
use socket2::{SockRef, TcpKeepalive};

use crate::endpoint::{Endpoint, SslMode};
use crate::error::WireError;

/// A connection that idles for this long is probed, so that no firewall forgets it.
const KEEPALIVE: Duration = Duration::from_secs(60);

/// A connection whose writes block, and whose reads wait only for as long as the caller says.
pub(crate) struct Socket {
    tcp: TcpStream,
    tls: Option<TlsStream<TcpStream>>,
    blocking: bool,
}

impl Socket {
    /// Resolves the host's name each time, since a failover points it at another server.
    pub fn connect(endpoint: &Endpoint) -> io::Result<Self> {
        let mut attempt = Err(ErrorKind::AddrNotAvailable.into());
        for address in (endpoint.host.as_str(), endpoint.port).to_socket_addrs()? {
            attempt =
                attempt.or_else(|_| TcpStream::connect_timeout(&address, endpoint.connect_timeout));
        }
        let tcp = attempt?;
        tcp.set_nodelay(true)?;
        SockRef::from(&tcp).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
        tcp.set_write_timeout(Some(endpoint.connect_timeout))?;
        Ok(Self { tcp, tls: None, blocking: true })
    }

    pub fn start_tls(&mut self, endpoint: &Endpoint) -> Result<(), WireError> {
        let (mut builder, tls) = (TlsConnector::builder(), endpoint.tls.get());
        builder
            .danger_accept_invalid_certs(endpoint.ssl_mode < SslMode::VerifyCa)
            .danger_accept_invalid_hostnames(endpoint.ssl_mode < SslMode::VerifyIdentity)
            .disable_built_in_roots(endpoint.ssl_mode < SslMode::VerifyCa || tls.trusted.is_some());
        if let Some(pem) = &tls.trusted {
            for certificate in
                Certificate::stack_from_pem(pem.as_bytes()).map_err(WireError::tls)?
            {
                builder.add_root_certificate(certificate);
            }
        }
        if let Some(identity) = &tls.identity {
            let (chain, key) = (identity.chain.as_bytes(), identity.key.as_bytes());
            builder.identity(Identity::from_pkcs8(chain, key).map_err(WireError::tls)?);
        }
        self.set_blocking(true)?;
        self.tcp.set_read_timeout(Some(endpoint.connect_timeout))?;
        let connector = builder.build().map_err(WireError::tls)?;
        self.tls =
            Some(connector.connect(&endpoint.host, self.tcp.try_clone()?).map_err(WireError::tls)?);
        Ok(())
    }

    pub fn shut_down(&self) {
        let _ = self.tcp.shutdown(Shutdown::Both);
    }

    pub fn is_encrypted(&self) -> bool {
        self.tls.is_some()
    }

    pub fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.set_blocking(true)?;
        match &mut self.tls {
            Some(tls) => tls.write_all(bytes),
            None => self.tcp.write_all(bytes),
        }
    }

    /// Reads the bytes that have arrived, waiting up to `wait` if none have. Returns their number,
    /// which is 0 if none came in that time.
    pub fn read(&mut self, buffer: &mut [u8], wait: Duration) -> io::Result<usize> {
        let count = self.read_arrived(buffer)?;
        if count > 0 || wait.is_zero() {
            return Ok(count);
        }
        self.set_blocking(true)?;
        self.tcp.set_read_timeout(Some(wait))?;
        match self.tcp.peek(&mut [0]) {
            Err(error) if means_no_data_yet(&error) => Ok(0),
            Err(error) => Err(error),
            Ok(_) => self.read_arrived(buffer),
        }
    }

    /// TLS yields one record a call, so this reads until the buffer is full or the socket empty.
    fn read_arrived(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.set_blocking(false)?;
        let mut total = 0;
        while let Some(room) = buffer.get_mut(total..).filter(|room| !room.is_empty()) {
            let read = match &mut self.tls {
                Some(tls) => tls.read(room),
                None => self.tcp.read(room),
            };
            match read {
                Ok(count @ 1..) => total += count,
                // The bytes before an error may explain it, so return them. The next call gets the
                // error.
                _ if total > 0 => break,
                Ok(0) => return Err(io::Error::new(ErrorKind::UnexpectedEof, "connection closed")),
                Err(error) if means_no_data_yet(&error) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(total)
    }

    fn set_blocking(&mut self, blocking: bool) -> io::Result<()> {
        if std::mem::replace(&mut self.blocking, blocking) != blocking {
            self.tcp.set_nonblocking(!blocking)?;
        }
        Ok(())
    }
}

fn means_no_data_yet(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted)
}
