//! MySQL's framing: three bytes of length and a sequence number. A message of 16 MiB or more
//! spans packets, of which all but the last are full.

use std::time::{Duration, Instant};

use rowcast_decoder::{DecodeError, MAX_EVENT_SIZE, Reader};

use super::socket::Socket;
use crate::{Endpoint, SourceError};

const BUFFER_SIZE: usize = 512 << 10;
const FULL_PACKET: usize = 0xff_ffff;

pub(super) struct Packets {
    pub socket: Socket,
    reply_timeout: Duration,
    sequence: u8,
    /// `buffer[start..end]` has been received and not yet handed out.
    buffer: Box<[u8]>,
    start: usize,
    end: usize,
    /// A message too long for the buffer is gathered here, and freed after use.
    long: Vec<u8>,
    gathering: Option<Gathering>,
}

struct Gathering {
    left_in_packet: usize,
    is_last_packet: bool,
}

impl Packets {
    pub fn new(socket: Socket, reply_timeout: Duration) -> Self {
        let buffer = vec![0; BUFFER_SIZE].into();
        Self {
            socket,
            reply_timeout,
            sequence: 0,
            buffer,
            start: 0,
            end: 0,
            long: Vec::new(),
            gathering: None,
        }
    }

    /// Bytes that came before the handshake must not pass for bytes that it protects.
    pub fn start_tls(&mut self, endpoint: &Endpoint) -> Result<(), SourceError> {
        if self.start != self.end {
            return Err(SourceError::unexpected_reply());
        }
        self.socket.start_tls(endpoint)
    }

    pub fn command(&mut self, message: &[u8]) -> Result<(), SourceError> {
        self.sequence = 0;
        self.send(message)
    }

    pub fn send(&mut self, message: &[u8]) -> Result<(), SourceError> {
        let closing = message.len().is_multiple_of(FULL_PACKET).then_some(&[][..]);
        for packet in message.chunks(FULL_PACKET).chain(closing) {
            let header = (packet.len() as u32 | u32::from(self.sequence) << 24).to_le_bytes();
            self.sequence = self.sequence.wrapping_add(1);
            self.socket.write_all(&[&header, packet].concat())?;
        }
        Ok(())
    }

    /// Waits for the next message. An error packet becomes an error.
    pub fn reply(&mut self) -> Result<Vec<u8>, SourceError> {
        let deadline = Instant::now() + self.reply_timeout;
        loop {
            if let Some(message) = self.next_buffered()? {
                return check(message).map(<[u8]>::to_vec);
            }
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Err(SourceError::Unavailable(format!(
                    "no answer within {:?}",
                    self.reply_timeout
                )));
            };
            self.receive(left)?;
        }
    }

    pub fn receive(&mut self, wait: Duration) -> Result<bool, SourceError> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let count = self.socket.read(self.buffer.get_mut(self.end..).unwrap_or_default(), wait)?;
        self.end += count;
        Ok(count > 0)
    }

    #[inline]
    pub fn next_buffered(&mut self) -> Result<Option<&[u8]>, SourceError> {
        if self.gathering.is_none() {
            self.long = Vec::new();
            let Some(length) = self.next_length() else { return Ok(None) };
            if 4 + length <= BUFFER_SIZE {
                if self.start + 4 + length > self.end {
                    return Ok(None);
                }
                self.take_header()?;
                self.start += length;
                return Ok(self.buffer.get(self.start - length..self.start));
            }
            self.gathering = Some(Gathering { left_in_packet: 0, is_last_packet: false });
        }
        self.gather()
    }

    #[cold]
    fn gather(&mut self) -> Result<Option<&[u8]>, SourceError> {
        while let Some(gathering) = &mut self.gathering {
            let received = self.buffer.get(self.start..self.end).unwrap_or_default();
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
        Ok(Some(&self.long))
    }

    /// From the second packet on, the event's header says how long the whole is. Reserving that
    /// at once spares the copies, and the doubled memory, of a growing buffer.
    fn make_room(&mut self, length: usize) -> Result<(), SourceError> {
        let claimed =
            self.long.get(10..).and_then(|size| Reader::new(size).u32().ok()).unwrap_or(0);
        let size = (self.long.len() + length).max(claimed as usize + 1);
        if size > MAX_EVENT_SIZE + 1 || self.long.try_reserve_exact(size - self.long.len()).is_err()
        {
            return Err(SourceError::Event(DecodeError::TooLarge(size)));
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
    fn take_header(&mut self) -> Result<(), SourceError> {
        let is_error = self.gathering.is_none() && self.buffer.get(self.start + 4) == Some(&0xff);
        if self.buffer.get(self.start + 3) != Some(&self.sequence) && !is_error {
            return Err(SourceError::Unavailable("packets arrived out of order".into()));
        }
        self.sequence = self.sequence.wrapping_add(1);
        self.start += 4;
        Ok(())
    }
}

/// Passes on any message but an error packet.
pub(super) fn check(message: &[u8]) -> Result<&[u8], SourceError> {
    let [0xff, low, high, text @ ..] = message else { return Ok(message) };
    let text = if text.starts_with(b"#") { text.get(6..).unwrap_or_default() } else { text };
    Err(SourceError::from_server(u16::from_le_bytes([*low, *high]), &String::from_utf8_lossy(text)))
}
