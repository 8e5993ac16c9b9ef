//! Stands between rowcast and a real server, to move, cut, silence or hold up its connections.

mod interceptor;
mod kafka_proxy;
mod tcp;

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

pub use self::interceptor::{Api, Intercepted, Interceptor};
pub use self::kafka_proxy::{Fields, KafkaProxy, Request};
pub use self::tcp::Relay;
use crate::wait;

/// Serves each connection on a thread of its own, until it is dropped.
pub struct Listener {
    pub address: SocketAddr,
    is_closed: Arc<AtomicBool>,
}

impl Listener {
    pub fn start(address: (&str, u16), serve: impl Fn(TcpStream) + Send + Sync + 'static) -> Self {
        // An earlier listener on the port takes a moment to go.
        let bind = || Ok(TcpListener::bind(address).ok());
        let listener = wait::poll("a free port", wait::TIMEOUT, bind).unwrap();
        let (is_closed, serve) = (Arc::new(AtomicBool::new(false)), Arc::new(serve));
        let this = Self { address: listener.local_addr().unwrap(), is_closed: is_closed.clone() };
        thread::spawn(move || {
            for client in listener.incoming().take_while(|_| !is_closed.load(SeqCst)).flatten() {
                let (serve, _) = (serve.clone(), client.set_nodelay(true));
                thread::spawn(move || serve(client));
            }
        });
        this
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.is_closed.store(true, SeqCst);
        // Wakes the thread that waits in accept.
        let _ = TcpStream::connect(self.address);
    }
}

fn connect(port: u16) -> Option<TcpStream> {
    TcpStream::connect(("127.0.0.1", port)).ok().filter(|server| server.set_nodelay(true).is_ok())
}
