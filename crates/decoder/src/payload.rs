//! Compressed transactions. One is inflated an event at a time, because a few kilobytes of
//! binlog can hold gigabytes of rows.

use std::io::Read;

use zstd::zstd_safe::{DCtx, ResetDirective};

use crate::event::HEADER_SIZE;
use crate::{DecodeError, Event, Header, Reader};

const DAMAGED: DecodeError = DecodeError::Invalid("compressed payload");

/// The events of one transaction, as `binlog_transaction_compression` writes them.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    compressed: bool,
    inflated_size: Option<u64>,
    bytes: &'a [u8],
}

impl<'a> Payload<'a> {
    pub(crate) fn parse(mut reader: Reader<'a>) -> Result<Self, DecodeError> {
        let (mut size, mut compressed, mut inflated_size) = (None, None, None);
        loop {
            let code = reader.packed()?;
            if code == 0 {
                break;
            }
            let mut field = Reader::new(reader.packed_bytes()?);
            match code {
                1 => size = Some(field.packed_len()?),
                2 => {
                    compressed = match field.packed()? {
                        0 => Some(true),
                        255 => Some(false),
                        _ => return Err(DecodeError::Invalid("compression type")),
                    }
                }
                3 => inflated_size = Some(field.packed()?),
                _ => {}
            }
        }
        if size != Some(reader.rest().len()) {
            return Err(DAMAGED);
        }
        Ok(Self { compressed: compressed.ok_or(DAMAGED)?, inflated_size, bytes: reader.rest() })
    }
}

/// Inflates payloads, and keeps its zstd context from one to the next.
#[derive(Default)]
pub struct Inflater {
    context: DCtx<'static>,
}

impl Inflater {
    /// An inflater that has seen no payload.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts on `payload`.
    pub fn open<'a>(&'a mut self, payload: Payload<'a>) -> Result<PayloadEvents<'a>, DecodeError> {
        let stream: Box<dyn Read> = if payload.compressed {
            self.context.reset(ResetDirective::SessionOnly).map_err(|_| DAMAGED)?;
            Box::new(zstd::Decoder::with_context(payload.bytes, &mut self.context))
        } else {
            Box::new(payload.bytes)
        };
        Ok(PayloadEvents { stream, remaining: payload.inflated_size, event: Vec::new() })
    }
}

/// The events inside one [`Payload`]. They have no checksum and no position of their own.
pub struct PayloadEvents<'a> {
    stream: Box<dyn Read + 'a>,
    remaining: Option<u64>,
    event: Vec<u8>,
}

impl PayloadEvents<'_> {
    /// The next event, or `None` after the last.
    pub fn next_event(&mut self) -> Result<Option<Event<'_>>, DecodeError> {
        self.event.clear();
        if self.append(HEADER_SIZE)? == 0 {
            return if self.remaining.unwrap_or(0) == 0 { Ok(None) } else { Err(DAMAGED) };
        }
        let size = Header::parse(&self.event)?.size as usize;
        if let Some(remaining) = &mut self.remaining {
            *remaining = remaining.checked_sub(size as u64).ok_or(DAMAGED)?;
        }
        if self.append(size - HEADER_SIZE)? != size - HEADER_SIZE {
            return Err(DecodeError::Truncated);
        }
        Event::parse(&self.event).map(Some)
    }

    /// Memory grows with the bytes that really arrive, not with what a header claims.
    fn append(&mut self, count: usize) -> Result<usize, DecodeError> {
        self.stream.by_ref().take(count as u64).read_to_end(&mut self.event).map_err(|_| DAMAGED)
    }
}
