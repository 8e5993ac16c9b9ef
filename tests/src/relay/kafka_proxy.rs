//! Makes a real broker behave like another: an older one, a stricter one, or a new leader that
//! lags.
//!
//! The proxy puts its own port in the broker's replies, so it works with any broker, a shared one
//! included.

use std::io;
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use super::interceptor::{read_frame, write_frame};
use super::{Api, Listener, connect};
use crate::servers::Kafka;

type Behaviour = dyn Fn(&Request<'_>) -> Option<Vec<u8>> + Send + Sync;

/// A proxy in front of one broker.
pub struct KafkaProxy {
    pub address: String,
    shared: Arc<Shared>,
    _listener: Listener,
}

struct Shared {
    /// For each of these requests, the highest version that the broker seems to support.
    versions: Mutex<Vec<(Api, i16)>>,
    behaviour: Box<Behaviour>,
}

/// A client's request, which the proxy passes on or answers itself.
pub struct Request<'a> {
    /// The request, from its API key on.
    pub bytes: Vec<u8>,
    broker: &'a TcpStream,
}

/// Reads the fields of a request or a reply, in a version that has no compact ones.
pub struct Fields<'a>(pub &'a [u8]);

impl KafkaProxy {
    /// `behaviour` gives each request's reply, from its correlation id on. If it gives none, the
    /// proxy hangs up.
    pub fn start(
        kafka: &Kafka,
        versions: &[(Api, i16)],
        behaviour: impl Fn(&Request<'_>) -> Option<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        let shared = Arc::new(Shared {
            versions: Mutex::new(versions.into()),
            behaviour: Box::new(behaviour),
        });
        let (serving, port) = (shared.clone(), kafka.port);
        let listener =
            Listener::start(("127.0.0.1", 0), move |client| drop(serving.serve(&client, port)));
        Self { address: listener.address.to_string(), shared, _listener: listener }
    }

    /// New connections are offered all of the broker's versions.
    pub fn upgrade(&self) {
        self.shared.versions.lock().unwrap().clear();
    }

    /// Sends a request on a connection of its own, and returns the reply.
    pub fn deliver(kafka: &Kafka, request: &[u8]) -> Vec<u8> {
        let broker = connect(kafka.port).expect("a broker");
        Request { bytes: request.into(), broker: &broker }.pass().expect("a reply")
    }
}

impl Shared {
    fn serve(&self, client: &TcpStream, port: u16) -> io::Result<()> {
        let Some(broker) = connect(port) else { return Ok(()) };
        let [real, own] = [port, client.local_addr()?.port()]
            .map(|port| [&b"127.0.0.1"[..], &i32::from(port).to_be_bytes()].concat());
        loop {
            let request = Request { bytes: read_frame(client)?, broker: &broker };
            let Some(mut reply) = (self.behaviour)(&request) else { return Ok(()) };
            if request.is(Api::Versions) {
                self.lower_versions(&mut reply);
            }
            while let Some(at) = reply.windows(real.len()).position(|part| part == real) {
                reply[at..at + own.len()].copy_from_slice(&own);
            }
            write_frame(client, &reply)?;
        }
    }

    /// After its id, error and count, a reply of version 3 has a key, two versions and a tag for each.
    fn lower_versions(&self, reply: &mut [u8]) {
        let (count, versions) = (usize::from(reply[6]) - 1, self.versions.lock().unwrap());
        for entry in reply[7..].chunks_exact_mut(7).take(count) {
            if let Some((_, highest)) = versions.iter().find(|(api, _)| api.is_of(entry)) {
                entry[4..6].copy_from_slice(&highest.to_be_bytes());
            }
        }
    }
}

impl Request<'_> {
    pub fn is(&self, api: Api) -> bool {
        api.is_of(&self.bytes)
    }

    pub fn holds(&self, text: &str) -> bool {
        self.bytes.windows(text.len()).any(|part| part == text.as_bytes())
    }

    /// What follows the header.
    pub fn body(&self) -> Fields<'_> {
        let mut fields = Fields(&self.bytes[8..]);
        fields.text();
        fields
    }

    /// Sends the request to the broker, and returns the reply.
    pub fn pass(&self) -> Option<Vec<u8>> {
        write_frame(self.broker, &self.bytes).and_then(|()| read_frame(self.broker)).ok()
    }

    /// A reply of these parts.
    pub fn answer(&self, parts: &[&[u8]]) -> Option<Vec<u8>> {
        Some([&self.bytes[4..8], &parts.concat()].concat())
    }
}

impl<'a> Fields<'a> {
    pub fn take(&mut self, length: usize) -> &'a [u8] {
        self.0.split_off(..length).expect("a longer frame")
    }

    /// A signed number of `width` bytes.
    pub fn number(&mut self, width: usize) -> i64 {
        let bytes = self.take(width);
        bytes[1..]
            .iter()
            .fold(i64::from(bytes[0] as i8), |number, &byte| number << 8 | i64::from(byte))
    }

    pub fn text(&mut self) -> &'a str {
        let length = self.number(2).max(0);
        str::from_utf8(self.take(length as usize)).expect("text")
    }
}
