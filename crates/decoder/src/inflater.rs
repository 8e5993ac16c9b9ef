//! Inflates compressed events. It inflates one event at a time, because a few kilobytes of
//! binlog can hold gigabytes of rows.

use std::io::Read;

use zstd::zstd_safe::{DCtx, ResetDirective};

use crate::header::HEADER_SIZE;
use crate::payload::{DAMAGED, Form};
use crate::{DecodeError, Event, Flavor, Header, Payload, inflate_zlib};

/// A buffer that has grown past this is freed at the end of its payload.
const MAX_KEPT_BUFFER: usize = 1 << 20;

/// Inflates payloads, and keeps its zstd context and its buffer from one to the next.
#[derive(Default)]
pub struct Inflater {
    context: DCtx<'static>,
    event: Vec<u8>,
}

impl Inflater {
    /// An inflater that has seen no payload.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts on `payload`.
    pub fn open<'a>(&'a mut self, payload: Payload<'a>) -> Result<PayloadEvents<'a>, DecodeError> {
        let stream = match payload.form {
            Form::Plain => Stream::Plain(payload.bytes),
            Form::Zstd => {
                self.context.reset(ResetDirective::SessionOnly).map_err(|_| DAMAGED)?;
                Stream::Zstd(zstd::Decoder::with_context(payload.bytes, &mut self.context))
            }
            Form::OneEvent { plain_type, head } => {
                let (head, rest) = payload.bytes.split_at_checked(head as usize).ok_or(DAMAGED)?;
                head.clone_into(&mut self.event);
                *self.event.get_mut(4).ok_or(DAMAGED)? = plain_type;
                inflate_zlib(rest, &mut self.event)?;
                Stream::Inflated
            }
        };
        Ok(PayloadEvents { stream, remaining: payload.inflated_size, event: &mut self.event })
    }
}

/// The events inside one [`Payload`]. They have no checksum and no position of their own.
pub struct PayloadEvents<'a> {
    stream: Stream<'a>,
    /// How many inflated bytes are still to come, if the payload states its size.
    remaining: Option<u64>,
    event: &'a mut Vec<u8>,
}

enum Stream<'a> {
    Zstd(zstd::Decoder<'a, &'a [u8]>),
    Plain(&'a [u8]),
    /// The only event is in the buffer already.
    Inflated,
}

impl PayloadEvents<'_> {
    /// The next event, or `None` after the last.
    pub fn next_event(&mut self) -> Result<Option<Event<'_>>, DecodeError> {
        if let Stream::Inflated = self.stream {
            self.stream = Stream::Plain(&[]);
            return Event::parse_as(self.event, Flavor::MariaDb).map(Some);
        }
        self.event.clear();
        if self.append(HEADER_SIZE)? == 0 {
            if self.event.capacity() > MAX_KEPT_BUFFER {
                *self.event = Vec::new();
            }
            return if matches!(self.remaining, None | Some(0)) { Ok(None) } else { Err(DAMAGED) };
        }
        let size = Header::parse(self.event)?.size as usize;
        if let Some(remaining) = &mut self.remaining {
            *remaining = remaining.checked_sub(size as u64).ok_or(DAMAGED)?;
        }
        if self.append(size - HEADER_SIZE)? != size - HEADER_SIZE {
            return Err(DecodeError::Truncated);
        }
        Event::parse(self.event).map(Some)
    }

    /// Memory grows with the bytes that really arrive, not with what a header claims.
    fn append(&mut self, count: usize) -> Result<usize, DecodeError> {
        let appended = match &mut self.stream {
            Stream::Zstd(decoder) => decoder.take(count as u64).read_to_end(self.event),
            Stream::Plain(bytes) => bytes.take(count as u64).read_to_end(self.event),
            Stream::Inflated => Ok(0),
        };
        appended.map_err(|_| DAMAGED)
    }
}
