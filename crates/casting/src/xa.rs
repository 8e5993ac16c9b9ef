//! Holds the events of a prepared XA transaction until it commits.

use std::io::{self, BufReader, Read};

use rowcast_decoder::Event;

use crate::{Fault, Spool, StreamError};

/// The events of an XA transaction, kept uncast until it commits: one that is rolled back must
/// not register a schema or halt on a value.
pub(crate) struct HeldEvents {
    pub xid: String,
    spool: Box<dyn Spool>,
    count: u64,
}

impl HeldEvents {
    pub fn new(xid: String, spool: Box<dyn Spool>) -> Self {
        Self { xid, spool, count: 0 }
    }

    pub fn hold(&mut self, event: &Event<'_>) -> Result<(), StreamError> {
        self.count += 1;
        self.spool.write_all(&(event.bytes.len() as u32).to_le_bytes()).map_err(failed)?;
        self.spool.write_all(event.bytes).map_err(failed)
    }

    /// Starts to read the events back, in the order in which they were held.
    pub fn replay(mut self) -> Result<Replay, StreamError> {
        self.spool.rewind().map_err(failed)?;
        Ok(Replay { spool: BufReader::new(self.spool), remaining: self.count, event: Vec::new() })
    }
}

/// Reads [`HeldEvents`] back from their spool.
pub(crate) struct Replay {
    spool: BufReader<Box<dyn Spool>>,
    remaining: u64,
    event: Vec<u8>,
}

impl Replay {
    /// The next event, or `None` after the last.
    pub fn next_event(&mut self) -> Result<Option<Event<'_>>, StreamError> {
        let Some(remaining) = self.remaining.checked_sub(1) else { return Ok(None) };
        self.remaining = remaining;
        let mut length = [0; 4];
        self.spool.read_exact(&mut length).map_err(failed)?;
        self.event.resize(u32::from_le_bytes(length) as usize, 0);
        self.spool.read_exact(&mut self.event).map_err(failed)?;
        Ok(Some(Event::parse(&self.event)?))
    }
}

fn failed(error: io::Error) -> StreamError {
    Fault::Spool(error.kind()).into()
}
