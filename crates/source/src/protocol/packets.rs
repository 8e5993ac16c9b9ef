//! MySQL's framing: three bytes of length and a sequence number. A message of 16 MiB or more
//! spans packets, of which all but the last are full.

use std::ops::Range;
use std::time::{Duration, Instant};

use rowcast_decoder::{DecodeError, MAX_EVENT_SIZE, Reader};
use rowcast_engine::mysql::SourceError;

use super::socket::Socket;
use crate::endpoint::Endpoint;
use crate::error::WireError;

const BUFFER_SIZE: usize = 512 << 10;
const FULL_PACKET: usize = 0xff_ffff;

/// Sends and receives whole messages.
pub(crate) struct Packets {
    pub socket: Socket,
    reply_timeout: Duration,
    sequence: u8,
    /// `buffer[start..end]` has been received and not yet handed out.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// A message too long for the buffer is gathered here, and then moved to the caller.
    long: Vec<u8>,
    gathering: Option<Gathering>,
    /// Whether the messages are binlog events, each of which says how long it is.
    pub has_events: bool,
}

/// Where a message that has been received is.
pub(crate) enum Message {
    /// In this range of the buffer, until the next read from the socket.
    Buffered(Range<usize>),
    Long(Vec<u8>),
}

/// How far a long message has been received.
struct Gathering {
    left_in_packet: usize,
    is_last_packet: bool,
}

impl Packets {
    pub fn new(socket: Socket, reply_timeout: Duration) -> Self {
        let buffer = vec![0; BUFFER_SIZE];
        Self {
            socket,
            reply_timeout,
            sequence: 0,
            buffer,
            start: 0,
            end: 0,
            long: Vec::new(),
            gathering: None,
            has_events: false,
        }
    }

    /// Fails if bytes are waiting: they came in the clear, and must not pass for encrypted ones.
    pub fn start_tls(&mut self, endpoint: &Endpoint) -> Result<(), WireError> {
        if self.start != self.end {
            return Err(WireError::unexpected_reply());
        }
        self.socket.start_tls(endpoint)
    }

    /// Sends the first message of a command.
    pub fn command(&mut self, message: &[u8]) -> Result<(), WireError> {
        self.sequence = 0;
        self.send(message)
    }

    pub fn send(&mut self, message: &[u8]) -> Result<(), WireError> {
        let closing = message.len().is_multiple_of(FULL_PACKET).then_some(&[][..]);
        for packet in message.chunks(FULL_PACKET).chain(closing) {
            let header = (packet.len() as u32 | u32::from(self.sequence) << 24).to_le_bytes();
            self.sequence = self.sequence.wrapping_add(1);
            self.socket.write_all(&[&header, packet].concat())?;
        }
        Ok(())
    }

    /// Runs a statement that returns no rows.
    pub fn execute(&mut self, sql: &str) -> Result<(), WireError> {
        const COM_QUERY: u8 = 3;
        self.command(&[&[COM_QUERY], sql.as_bytes()].concat())?;
        self.reply().map(drop)
    }

    /// Runs a query whose result has one column and one row, and returns that value.
    pub fn query_text(&mut self, sql: &str) -> Result<String, WireError> {
        self.execute(sql)?;
        let (_column, _end_of_columns) = (self.reply()?, self.reply()?);
        let (row, _end_of_rows) = (self.reply()?, self.reply()?);
        Ok(String::from_utf8_lossy(Reader::new(&row).packed_bytes()?).into_owned())
    }

    /// Waits for the next message. An error packet becomes an error.
    pub fn reply(&mut self) -> Result<Vec<u8>, WireError> {
        let deadline = Instant::now() + self.reply_timeout;
        loop {
            if let Some(message) = self.next_buffered()? {
                let bytes = self.bytes_of(&message);
                return check(bytes).map(|()| bytes.to_vec());
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Err(WireError::timed_out(self.reply_timeout));
            };
            self.receive(left)?;
        }
    }

    /// Reads from the socket once, waiting up to `wait`, and returns whether any bytes came.
    pub fn receive(&mut self, wait: Duration) -> Result<bool, WireError> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let room = self.buffer.get_mut(self.end..).ok_or_else(WireError::unexpected_reply)?;
        let count = self.socket.read(room, wait)?;
        self.end += count;
        Ok(count > 0)
    }

    /// The next message, if all of it has been received. It never reads from the socket.
    #[inline]
    pub fn next_buffered(&mut self) -> Result<Option<Message>, WireError> {
        if self.gathering.is_none() {
            let Some(length) = self.next_length() else { return Ok(None) };
            if 4 + length <= BUFFER_SIZE {
                if self.start + 4 + length > self.end {
                    return Ok(None);
                }
                self.take_header()?;
                self.start += length;
                return Ok(Some(Message::Buffered(self.start - length..self.start)));
            }
            self.gathering = Some(Gathering { left_in_packet: 0, is_last_packet: false });
        }
        self.gather()
    }

    #[inline]
    pub fn bytes_of<'m>(&'m self, message: &'m Message) -> &'m [u8] {
        match message {
            Message::Buffered(range) => self.buffer.get(range.clone()).unwrap_or_default(),
            Message::Long(bytes) => bytes,
        }
    }

    /// Gives away the buffer, with the messages that were handed out, and goes on with `other`.
    pub fn exchange_buffer(&mut self, other: &mut Vec<u8>) {
        other.resize(BUFFER_SIZE, 0);
        let rest = self.buffer.get(self.start..self.end).unwrap_or_default();
        other.split_at_mut(rest.len()).0.copy_from_slice(rest);
        (self.start, self.end) = (0, rest.len());
        std::mem::swap(&mut self.buffer, other);
    }

    #[cold]
    fn gather(&mut self) -> Result<Option<Message>, WireError> {
        while let Some(gathering) = &mut self.gathering {
            let received =
                self.buffer.get(self.start..self.end).ok_or_else(WireError::unexpected_reply)?;
            let part = received.get(..gathering.left_in_packet).unwrap_or(received);
            self.long.extend_from_slice(part);
            self.start += part.len();
            gathering.left_in_packet -= part.len();
            match (gathering.left_in_packet, gathering.is_last_packet, self.next_length()) {
                (0, true, _) => self.gathering = None,
                (0, false, Some(length)) => {
                    self.take_header()?;
                    self.make_room(length)?;
                    self.gathering = Some(Gathering {
                        left_in_packet: length,
                        is_last_packet: length < FULL_PACKET,
                    });
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(Message::Long(std::mem::take(&mut self.long))))
    }

    /// Reserves memory for a packet of `length` bytes. From the second packet on, an event's
    /// header gives the size of the whole message. Reserving that at once avoids the copies, and
    /// the doubled memory, of a growing buffer.
    fn make_room(&mut self, length: usize) -> Result<(), WireError> {
        // The event's size follows the message's status byte and nine bytes of the event's header.
        let header = self.long.get(10..).filter(|_| self.has_events);
        let event_size = header.and_then(|size| Reader::new(size).u32().ok());
        let needed = self.long.len() + length;
        let size = event_size.map_or(needed, |event_size| needed.max(event_size as usize + 1));
        if size > MAX_EVENT_SIZE + 1 || self.long.try_reserve_exact(size - self.long.len()).is_err()
        {
            return Err(WireError::server(SourceError::Event(DecodeError::TooLarge(size))));
        }
        Ok(())
    }

    #[inline]
    fn next_length(&self) -> Option<usize> {
        let header = self.buffer.get(self.start..self.end)?.first_chunk()?;
        Some(u32::from_le_bytes(*header) as usize & FULL_PACKET)
    }

    /// A gap in the sequence means that a packet was lost, which no checksum would show.
    #[inline]
    fn take_header(&mut self) -> Result<(), WireError> {
        let is_error = self.gathering.is_none() && self.buffer.get(self.start + 4) == Some(&0xff);
        if self.buffer.get(self.start + 3) != Some(&self.sequence) && !is_error {
            return Err(WireError::network("packets arrived out of order"));
        }
        self.sequence = self.sequence.wrapping_add(1);
        self.start += 4;
        Ok(())
    }
}

/// Fails if the message is an error packet.
#[inline]
pub(crate) fn check(message: &[u8]) -> Result<(), WireError> {
    let [0xff, low, high, text @ ..] = message else { return Ok(()) };
    // A `#` and the five characters of an SQL state may come before the text.
    let ([b'#', _, _, _, _, _, text @ ..] | text) = text;
    Err(WireError::from_code(u16::from_le_bytes([*low, *high]), &String::from_utf8_lossy(text)))
}
