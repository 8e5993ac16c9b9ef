//! Keeps the driver from asking a server for its public key.
//!
//! Without TLS, a server that wants the whole password sends a key to encrypt it with. Anyone who
//! poses as the server can send a key too, and the driver always complies. So the driver connects
//! through a relay on loopback, which ends the login when the server demands the password. A trial
//! login on another connection would not be enough, since an impostor could let the trial pass.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::endpoint::Endpoint;

/// The size limit of a login packet. It is far below the size at which a message is split.
const MAX_LOGIN_PACKET: usize = 1 << 16;
/// The packet with which `caching_sha2_password` demands the whole password.
const PERFORM_FULL_AUTHENTICATION: [u8; 2] = [1, 4];

/// Forwards one connection from loopback to the server.
pub(super) struct Relay {
    /// The address that the driver must connect to.
    pub address: SocketAddr,
    has_refused: Arc<AtomicBool>,
}

impl Relay {
    pub async fn to(endpoint: &Endpoint) -> io::Result<Self> {
        let server =
            tokio::net::TcpStream::connect((endpoint.host.as_str(), endpoint.port)).await?;
        let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let relay = Self { address: listener.local_addr()?, has_refused: Arc::default() };
        let has_refused = relay.has_refused.clone();
        tokio::spawn(async move {
            let (driver, server) = (blocking(listener.accept().await?.0)?, blocking(server)?);
            thread::Builder::new().spawn(move || serve(&driver, &server, &has_refused))
        });
        Ok(relay)
    }

    /// Whether the server demanded the whole password.
    pub fn has_refused(&self) -> bool {
        self.has_refused.load(Ordering::SeqCst)
    }
}

fn blocking(stream: tokio::net::TcpStream) -> io::Result<TcpStream> {
    let stream = stream.into_std()?;
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Copies bytes in both directions, until either direction ends.
fn serve(driver: &TcpStream, server: &TcpStream, has_refused: &AtomicBool) {
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut &*driver, &mut &*server);
            let _ = server.shutdown(Shutdown::Both);
        });
        if pass_login(server, driver, has_refused).is_ok() {
            let _ = io::copy(&mut &*server, &mut &*driver);
        }
        let _ = driver.shutdown(Shutdown::Both);
    });
}

/// Passes the server's packets on, up to the one that accepts the login.
fn pass_login(
    mut server: &TcpStream,
    mut driver: &TcpStream,
    has_refused: &AtomicBool,
) -> io::Result<()> {
    let mut is_greeting = true;
    loop {
        let mut header = [0; 4];
        server.read_exact(&mut header)?;
        let length = (u32::from_le_bytes(header) & 0xff_ffff) as usize;
        if length > MAX_LOGIN_PACKET {
            return Err(ErrorKind::InvalidData.into());
        }
        let mut packet = vec![0; length];
        server.read_exact(&mut packet)?;
        if packet.starts_with(&PERFORM_FULL_AUTHENTICATION) {
            has_refused.store(true, Ordering::SeqCst);
            return Err(ErrorKind::PermissionDenied.into());
        }
        driver.write_all(&[&header[..], &packet].concat())?;
        if !std::mem::take(&mut is_greeting) && packet.starts_with(&[0]) {
            return Ok(());
        }
    }
}
