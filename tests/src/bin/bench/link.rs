//! A relay that stands for a distant or a narrow network. Unlike a real network, it has no TCP
//! window to fill.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use rowcast_tests::relay::Listener;

const PIECE_BYTES: usize = 256 << 10;
const PIECES_IN_FLIGHT: usize = 128;

/// The delay and the width of a network.
#[derive(Clone, Copy)]
pub struct Link {
    pub round_trip: Duration,
    pub bytes_per_second: f64,
}

impl Link {
    pub const DIRECT: Self = Self { round_trip: Duration::ZERO, bytes_per_second: f64::INFINITY };

    pub fn open(self, port: u16, target: u16) -> Listener {
        Listener::start(("127.0.0.1", port), move |client| {
            let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else { return };
            let _ = server.set_nodelay(true);
            thread::scope(|scope| {
                scope.spawn(|| self.carry(&server, &client));
                self.carry(&client, &server);
            });
        })
    }

    fn carry(self, mut from: &TcpStream, mut to: &TcpStream) {
        let (sent, arriving) = mpsc::sync_channel::<(Instant, Vec<u8>)>(PIECES_IN_FLIGHT);
        thread::scope(|scope| {
            scope.spawn(move || {
                let mut buffer = vec![0; PIECE_BYTES];
                while let Ok(count @ 1..) = from.read(&mut buffer)
                    && sent
                        .send((Instant::now() + self.round_trip / 2, buffer[..count].to_vec()))
                        .is_ok()
                {
                    thread::sleep(Duration::from_secs_f64(count as f64 / self.bytes_per_second));
                }
            });
            for (due, piece) in arriving {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                if to.write_all(&piece).is_err() {
                    break;
                }
            }
            let _ = to.shutdown(Shutdown::Both);
        });
    }
}
