//! A TCP relay: one address for whichever server is behind it. It does not read the protocol.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

use super::{Listener, connect};
use crate::servers::free_port;

/// A running relay. Dropping it closes its port.
pub struct Relay {
    listener: Listener,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    target: AtomicU16,
    connections: AtomicUsize,
    /// Connections with a lower number are silent.
    silent_below: AtomicUsize,
    clients: Mutex<HashMap<usize, TcpStream>>,
}

impl Relay {
    pub fn to(port: u16) -> Self {
        Self::at(("127.0.0.1", free_port()), port)
    }

    pub fn at(address: (&str, u16), port: u16) -> Self {
        let shared = Arc::new(Shared { target: port.into(), ..Shared::default() });
        let serving = shared.clone();
        Self { listener: Listener::start(address, move |client| serving.serve(&client)), shared }
    }

    pub fn port(&self) -> u16 {
        self.listener.port()
    }

    /// Sends new connections to `port`. Open connections stay where they are.
    pub fn point_to(&self, port: u16) {
        self.shared.target.store(port, SeqCst);
    }

    pub fn cut(&self) {
        for client in self.shared.clients.lock().unwrap().values() {
            let _ = client.shutdown(Shutdown::Both);
        }
    }

    /// Every connection, open or yet to come, swallows what it is sent.
    pub fn silence(&self) {
        self.shared.silent_below.store(usize::MAX, SeqCst);
    }

    /// New connections work again. The silent ones stay so.
    pub fn end_silence(&self) {
        self.shared.silent_below.store(self.shared.connections.load(SeqCst), SeqCst);
    }
}

impl Shared {
    fn serve(&self, client: &TcpStream) {
        let number = self.connections.fetch_add(1, SeqCst);
        let Some(server) = connect(self.target.load(SeqCst)) else { return };
        self.clients.lock().unwrap().insert(number, client.try_clone().unwrap());
        let is_silent = || number < self.silent_below.load(SeqCst);
        let forward = |mut from: &TcpStream, mut to: &TcpStream| {
            let mut buffer = vec![0; 64 << 10];
            while let Ok(count @ 1..) = from.read(&mut buffer) {
                if !is_silent() && to.write_all(&buffer[..count]).is_err() {
                    break;
                }
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| {
                forward(&server, client);
                if !is_silent() {
                    let _ = client.shutdown(Shutdown::Both);
                }
            });
            forward(client, &server);
            let _ = server.shutdown(Shutdown::Both);
        });
        self.clients.lock().unwrap().remove(&number);
    }
}
