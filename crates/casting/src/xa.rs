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

    pub fn replay<E: From<StreamError>>(
        mut self,
        mut each: impl FnMut(&Event<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.spool.rewind().map_err(failed)?;
        let mut spool = BufReader::new(self.spool);
        let (mut length, mut bytes) = ([0; 4], Vec::new());
        for _ in 0..self.count {
            spool.read_exact(&mut length).map_err(failed)?;
            bytes.resize(u32::from_le_bytes(length) as usize, 0);
            spool.read_exact(&mut bytes).map_err(failed)?;
            each(&Event::parse(&bytes).map_err(StreamError::from)?)?;
        }
        Ok(())
    }
}

fn failed(error: io::Error) -> StreamError {
    Fault::Spool(error.kind()).into()
}
