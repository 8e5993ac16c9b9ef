//! The binlog dump, in which the server sends its binlog to a replica.

use std::time::{Duration, Instant};

use rowcast_decoder::{Body, Decoder, GtidSet};
use rowcast_engine::mysql::{EventBatch, FIRST_OFFSET, SourceError};
use rowcast_engine::request::DumpStart;

use crate::dialect::Dialect;
use crate::endpoint::Endpoint;
use crate::error::WireError;
use crate::protocol::handshake;
use crate::protocol::packets::{Message, Packets, check};

/// The status byte of a message that holds an event.
const OK: u8 = 0;

/// A connection on which the server streams its binlog.
pub struct Dump {
    packets: Packets,
    server_uuid: String,
    read_timeout: Duration,
    /// Since when every read has been empty. `None` if the last read brought bytes.
    silent_since: Option<Instant>,
    /// An error that followed events in the last read, and that the next read returns.
    deferred_error: Option<SourceError>,
}

impl Dump {
    /// Asks for the binlog from `start` on. If the server refuses, a [`read`](Self::read) returns
    /// the error.
    pub fn open(
        endpoint: &Endpoint,
        server_id: u32,
        start: &DumpStart,
    ) -> Result<Self, SourceError> {
        let (mut packets, dialect, server_uuid) = connect(endpoint)?;
        packets.command(&match start {
            DumpStart::After(known) => dump_after(known, server_id),
            DumpStart::At { file, offset } => dump_at(file, *offset, server_id, dialect),
        })?;
        Ok(Self::new(packets, server_uuid, endpoint))
    }

    fn new(mut packets: Packets, server_uuid: String, endpoint: &Endpoint) -> Self {
        packets.has_events = true;
        let read_timeout = endpoint.read_timeout;
        Self { packets, server_uuid, read_timeout, silent_since: None, deferred_error: None }
    }

    /// When the server with this UUID created a binlog file, in seconds since 1970. No query shows
    /// that time, so this starts a dump of the file and reads its format description.
    pub fn file_created(
        endpoint: &Endpoint,
        file: &str,
        server_uuid: &str,
    ) -> Result<u32, SourceError> {
        let (mut packets, dialect, answering) = connect(endpoint)?;
        if answering != server_uuid {
            return Err(SourceError::Moved);
        }
        // The server id 0 evicts no replica, and ends the dump at the binlog's end.
        packets.command(&dump_at(file, FIRST_OFFSET as u32, 0, dialect))?;
        let (_rotate, format) = (packets.reply()?, packets.reply()?);
        let [OK, event @ ..] = format.as_slice() else {
            return Err(SourceError::unexpected_reply());
        };
        let event = Decoder::new().decode(event).map_err(WireError::from)?;
        let is_format = matches!(event.body, Body::FormatDescription);
        is_format.then_some(event.header.timestamp).ok_or_else(SourceError::unexpected_reply)
    }

    /// The UUID of the server that sends this dump.
    pub fn server_uuid(&self) -> &str {
        &self.server_uuid
    }

    /// Replaces the contents of `batch` with the whole events that have arrived, waiting up to
    /// `wait` if no bytes have. Returns whether any bytes came, which they can without completing
    /// an event.
    ///
    /// An error that follows events is returned by the next call, so that those events are not
    /// lost.
    pub fn read(&mut self, batch: &mut EventBatch, wait: Duration) -> Result<bool, SourceError> {
        batch.clear();
        if let Some(error) = self.deferred_error.take() {
            return Err(error);
        }
        let has_received = self.receive(wait)?;
        let taken = self.take_events(batch);
        if !batch.is_empty() {
            self.packets.exchange_buffer(batch.buffer_mut());
        }
        match taken {
            Ok(()) => {}
            Err(error) if batch.is_empty() => return Err(error),
            Err(error) => self.deferred_error = Some(error),
        }
        Ok(has_received)
    }

    fn take_events(&mut self, batch: &mut EventBatch) -> Result<(), SourceError> {
        while let Some(message) = self.packets.next_buffered()? {
            let bytes = self.packets.bytes_of(&message);
            if bytes.first() != Some(&OK) {
                check(bytes)?;
                return Err(SourceError::Unavailable("the server ended the binlog dump".into()));
            }
            match message {
                Message::Buffered(range) => batch.push_range(range.start + 1..range.end),
                Message::Long(bytes) => batch.push_owned(bytes, 1),
            }
        }
        Ok(())
    }

    /// Returns whether any bytes came, and fails once none have come for the read time-out.
    fn receive(&mut self, wait: Duration) -> Result<bool, SourceError> {
        if self.packets.receive(wait)? {
            self.silent_since = None;
            return Ok(true);
        }
        if self.silent_since.get_or_insert_with(Instant::now).elapsed() > self.read_timeout {
            let silence = self.read_timeout;
            return Err(SourceError::Unavailable(format!(
                "the binlog dump was silent for {silence:?}"
            )));
        }
        Ok(false)
    }
}

fn dump_after(known: &GtidSet, server_id: u32) -> Vec<u8> {
    const COM_BINLOG_DUMP_GTID: u8 = 0x1e;
    const THROUGH_GTID: u16 = 4;
    let set = known.encode();
    let mut command = vec![COM_BINLOG_DUMP_GTID];
    command.extend(THROUGH_GTID.to_le_bytes());
    command.extend(server_id.to_le_bytes());
    // No file name, and the offset of a file's first event.
    command.extend(0u32.to_le_bytes());
    command.extend(FIRST_OFFSET.to_le_bytes());
    command.extend((set.len() as u32).to_le_bytes());
    command.extend(set);
    command
}

fn dump_at(file: &str, offset: u32, server_id: u32, dialect: Dialect) -> Vec<u8> {
    const COM_BINLOG_DUMP: u8 = 0x12;
    [
        &[COM_BINLOG_DUMP],
        &offset.to_le_bytes()[..],
        &dialect.dump_flags().to_le_bytes(),
        &server_id.to_le_bytes(),
        file.as_bytes(),
    ]
    .concat()
}

/// A connection that is ready for a dump, and the UUID of its server.
fn connect(endpoint: &Endpoint) -> Result<(Packets, Dialect, String), WireError> {
    let (mut packets, dialect) = handshake::connect(endpoint)?;
    let period = endpoint.heartbeat_interval.as_nanos();
    // Naming any checksum tells the server that we read them; NONE keeps the first ROTATE,
    // which precedes the format description, free of one. The long write time-out lets us
    // stop reading while Kafka is slow.
    packets.execute(&format!(
        "SET @source_binlog_checksum = 'NONE', @master_binlog_checksum = 'NONE', \
             @source_heartbeat_period = {period}, @master_heartbeat_period = {period}, \
             SESSION net_write_timeout = 3600{}",
        dialect.dump_settings()
    ))?;
    let server_uuid = packets.query_text(&format!("SELECT {} LIMIT 1", dialect.identity()))?;
    Ok((packets, dialect, server_uuid))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::net::{TcpListener, TcpStream};

    use super::*;
    use crate::endpoint::{Secret, SslMode};
    use crate::protocol::socket::Socket;

    const WAIT: Duration = Duration::from_secs(30);

    /// A dump that is past its login, and the server's end of its connection.
    fn connected() -> (Dump, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = Endpoint {
            host: "127.0.0.1".into(),
            port: listener.local_addr().unwrap().port(),
            user: String::new(),
            password: Secret(String::new()),
            ssl_mode: SslMode::Disabled,
            tls: Default::default(),
            allows_public_key_retrieval: false,
            connect_timeout: WAIT,
            query_timeout: WAIT,
            heartbeat_interval: WAIT,
            read_timeout: WAIT,
        };
        let packets = Packets::new(Socket::connect(&endpoint).unwrap(), WAIT);
        (Dump::new(packets, String::new(), &endpoint), listener.accept().unwrap().0)
    }

    /// The packets of these messages, numbered from 0.
    fn framed(messages: &[&[u8]]) -> Vec<u8> {
        let packets = messages.iter().flat_map(|message| message.chunks(0xff_ffff));
        let frame = |(sequence, packet): (u32, &[u8])| {
            [&(packet.len() as u32 | sequence << 24).to_le_bytes(), packet].concat()
        };
        (0..).zip(packets).flat_map(frame).collect()
    }

    fn events(batch: &EventBatch) -> Vec<Vec<u8>> {
        (0..).map_while(|index| batch.get(index)).map(<[u8]>::to_vec).collect()
    }

    #[test]
    fn an_error_after_events_waits_for_the_next_read() {
        let ((mut dump, mut server), mut batch) = (connected(), EventBatch::default());
        assert!(!dump.read(&mut batch, Duration::ZERO).unwrap());
        let evicted = b"\xff\xd4\x04#HY000A replica with the same server_uuid/server_id connected";
        server.write_all(&framed(&[b"\0one", b"\0two", evicted])).unwrap();
        assert!(dump.read(&mut batch, WAIT).unwrap());
        assert_eq!(events(&batch), [b"one", b"two"]);
        assert!(matches!(dump.read(&mut batch, WAIT), Err(SourceError::Evicted)));
        assert!(batch.is_empty());
    }

    #[test]
    fn events_longer_than_the_buffer_or_a_packet_arrive_whole_and_in_order() {
        let event = |size: u32| {
            let mut event = vec![7; size as usize];
            event[9..13].copy_from_slice(&size.to_le_bytes());
            event
        };
        let sent = [19, 1 << 20, 20, 17 << 20, 21].map(event);
        let messages = sent.each_ref().map(|event| [&[OK], &event[..]].concat());
        let bytes = framed(&messages.each_ref().map(Vec::as_slice));
        let ((mut dump, mut server), mut batch) = (connected(), EventBatch::default());
        let writer = std::thread::spawn(move || server.write_all(&bytes).unwrap());
        let mut received = Vec::new();
        while dump.read(&mut batch, WAIT).is_ok() {
            received.extend(events(&batch));
        }
        writer.join().unwrap();
        assert!(received == sent);
    }
}
