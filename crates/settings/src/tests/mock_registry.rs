//! A server on loopback that plays both a schema registry and a token endpoint.
//!
//! A registry's client shows its login and its certificates only to a server, so this server writes
//! down what it receives. It speaks HTTP and HTTPS on one port.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use openssl::ssl::{SslAcceptor, SslMethod, SslVerifyMode};

use super::certificates::Certificates;

/// It is in the transcript if a client presented a certificate.
pub const CLIENT_CERTIFICATE: &str = "(client certificate)";

const TLS_HANDSHAKE: u8 = 0x16;
const REPLY: &str = r#"{"access_token":"issued"}"#;

pub struct MockRegistry {
    pub address: SocketAddr,
    received: Receiver<String>,
}

impl MockRegistry {
    pub fn start(certificates: &Certificates) -> Self {
        let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
        tls.set_certificate(&certificates.certificate).unwrap();
        tls.set_private_key(&certificates.key).unwrap();
        tls.set_verify_callback(SslVerifyMode::PEER, |_, _| true);
        let (tls, listener) = (tls.build(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (address, (sender, received)) = (listener.local_addr().unwrap(), mpsc::channel());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut first = [0];
                // A client that does not trust the certificate hangs up, which is no fault here.
                if stream.peek(&mut first).is_ok() && first != [TLS_HANDSHAKE] {
                    let _ = serve(stream, "", &sender);
                } else if let Ok(stream) = tls.accept(stream) {
                    let note = stream.ssl().peer_certificate().map_or("", |_| CLIENT_CERTIFICATE);
                    let _ = serve(stream, note, &sender);
                }
            }
        });
        Self { address, received }
    }

    /// The text of the requests that were answered since the last call.
    pub fn take_transcript(&self) -> String {
        self.received.try_iter().collect()
    }
}

fn serve(stream: impl Read + Write, note: &str, received: &Sender<String>) -> io::Result<()> {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    while !request.ends_with("\r\n\r\n") && stream.read_line(&mut request)? > 0 {}
    let length = request.lines().find_map(|line| line.strip_prefix("content-length: "));
    let length = length.map_or(0, |length| length.parse().unwrap());
    stream.by_ref().take(length).read_to_string(&mut request)?;
    received.send(request + note).map_err(io::Error::other)?;
    let head = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}", REPLY.len());
    stream.get_mut().write_all(format!("{head}\r\n\r\n{REPLY}").as_bytes())
}
