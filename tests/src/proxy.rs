//! Stands between rowcast and a real MySQL, to damage or silence the binlog stream.
//!
//! It reads the protocol, so the connector needs `database.ssl.mode=disabled`.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use crate::relay::Listener;

const COM_BINLOG_DUMP_GTID: u8 = 0x1e;
const FULL_PACKET: usize = 0xff_ffff;
const HEADER: usize = 19;
const CHECKSUM: usize = 4;

/// A binlog event, with its header and checksum.
#[derive(Clone)]
pub struct Event(pub Vec<u8>);

impl Event {
    pub const QUERY: u8 = 2;
    pub const ROTATE: u8 = 4;
    pub const FORMAT_DESCRIPTION: u8 = 15;
    pub const TABLE_MAP: u8 = 19;
    pub const INCIDENT: u8 = 26;
    pub const WRITE_ROWS: u8 = 30;
    pub const TRANSACTION_PAYLOAD: u8 = 40;

    pub fn kind(&self) -> u8 {
        self.0[4]
    }

    pub fn body(&self) -> &[u8] {
        &self.0[HEADER..self.0.len() - CHECKSUM]
    }

    /// Where `bytes` first occur in the body.
    pub fn find(&self, bytes: &[u8]) -> Option<usize> {
        self.body().windows(bytes.len()).position(|window| window == bytes)
    }

    /// A well-framed event in this one's place.
    pub fn rebuilt(&self, kind: u8, flags: u16, body: &[u8]) -> Self {
        let mut bytes = [&self.0[..HEADER], body].concat();
        let length = (bytes.len() + CHECKSUM) as u32;
        bytes[4] = kind;
        bytes[9..13].copy_from_slice(&length.to_le_bytes());
        bytes[17..19].copy_from_slice(&flags.to_le_bytes());
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Self(bytes)
    }

    /// This event with another body, and a checksum that matches it.
    pub fn edited(&self, edit: impl FnOnce(&mut Vec<u8>)) -> Self {
        let mut body = self.body().to_vec();
        edit(&mut body);
        self.rebuilt(self.kind(), u16::from_le_bytes([self.0[17], self.0[18]]), &body)
    }
}

#[derive(Default)]
struct Shared {
    connections: AtomicUsize,
    /// Connections with a lower number are silent.
    silent_below: AtomicUsize,
    dumps: AtomicUsize,
}

/// A running proxy in front of one MySQL server.
pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
    _listener: Listener,
}

impl Proxy {
    /// `fault` maps each event to those sent in its place. Each connection gets a fresh copy of it.
    pub fn start(
        mysql_port: u16,
        fault: impl FnMut(Event) -> Vec<Event> + Clone + Send + Sync + 'static,
    ) -> Self {
        let shared = Arc::<Shared>::default();
        let serving = shared.clone();
        let listener = Listener::start(("127.0.0.1", 0), move |client| {
            let link = Link {
                client,
                server: TcpStream::connect(("127.0.0.1", mysql_port)).unwrap(),
                number: serving.connections.fetch_add(1, SeqCst),
                dumping: AtomicBool::new(false),
                shared: serving.clone(),
            };
            link.serve(fault.clone());
        });
        Self { port: listener.port(), shared, _listener: listener }
    }

    /// Makes the open connections swallow everything, and stay open. New ones work.
    pub fn silence(&self) {
        self.shared.silent_below.store(self.shared.connections.load(SeqCst), SeqCst);
    }

    /// How many times the binlog was asked for.
    pub fn dumps(&self) -> usize {
        self.shared.dumps.load(SeqCst)
    }
}

struct Link {
    client: TcpStream,
    server: TcpStream,
    number: usize,
    dumping: AtomicBool,
    shared: Arc<Shared>,
}

impl Link {
    fn is_silent(&self) -> bool {
        self.number < self.shared.silent_below.load(SeqCst)
    }

    /// Each direction ends with the error of a closed socket, and passes the closing on.
    fn serve(&self, fault: impl FnMut(Event) -> Vec<Event>) {
        let _ = (self.client.set_nodelay(true), self.server.set_nodelay(true));
        thread::scope(|scope| {
            scope.spawn(|| {
                let _ = self.forward_requests();
                let _ = self.server.shutdown(Shutdown::Both);
            });
            let _ = self.forward_replies(fault);
            if !self.is_silent() {
                let _ = self.client.shutdown(Shutdown::Both);
            }
        });
    }

    fn forward_requests(&self) -> io::Result<()> {
        loop {
            let (sequence, payload) = read_packet(&self.client)?;
            if sequence == 0 && payload.first() == Some(&COM_BINLOG_DUMP_GTID) {
                self.dumping.store(true, SeqCst);
                self.shared.dumps.fetch_add(1, SeqCst);
            }
            if !self.is_silent() {
                write_packet(&self.server, sequence, &payload)?;
            }
        }
    }

    fn forward_replies(&self, mut fault: impl FnMut(Event) -> Vec<Event>) -> io::Result<()> {
        let mut server = BufReader::new(&self.server);
        // A fault may add or drop events, so the dump's packets are numbered afresh.
        let mut renumbered = 0u8;
        let mut continues = false;
        loop {
            let (sequence, payload) = read_packet(&mut server)?;
            let is_whole = !continues && payload.len() < FULL_PACKET;
            continues = payload.len() == FULL_PACKET;
            if self.is_silent() {
                continue;
            }
            if !self.dumping.load(SeqCst) {
                write_packet(&self.client, sequence, &payload)?;
                continue;
            }
            let payloads = match payload.split_first() {
                Some((0, event)) if is_whole => fault(Event(event.into()))
                    .iter()
                    .map(|event| [&[0], &event.0[..]].concat())
                    .collect(),
                _ => vec![payload],
            };
            for payload in payloads {
                renumbered = renumbered.wrapping_add(1);
                write_packet(&self.client, renumbered, &payload)?;
            }
        }
    }
}

fn read_packet(mut from: impl Read) -> io::Result<(u8, Vec<u8>)> {
    let mut header = [0; 4];
    from.read_exact(&mut header)?;
    let [a, b, c, sequence] = header;
    let mut payload = vec![0; u32::from_le_bytes([a, b, c, 0]) as usize];
    from.read_exact(&mut payload)?;
    Ok((sequence, payload))
}

fn write_packet(mut to: &TcpStream, sequence: u8, payload: &[u8]) -> io::Result<()> {
    let [a, b, c, _] = (payload.len() as u32).to_le_bytes();
    to.write_all(&[&[a, b, c, sequence], payload].concat())
}
