//! Holds the events of a transaction until the log says which of them count.
//!
//! They are kept uncast: rows that are undone must not register a schema or halt on a value.

use std::io::{self, BufReader, Read, Seek, Write};
use std::ops::Range;

use foldhash::HashMap;
use rowcast_decoder::{DecodeError, Event, Flavor, Reader};

use crate::{Fault, Spool, StreamError};

/// The events beyond this many bytes go to the spool.
const MAX_IN_MEMORY: usize = 1 << 20;
/// Each event follows its length, its offset in the binlog, and whether it is wanted.
const PREFIX_SIZE: usize = 4 + 8 + 1;

#[derive(Default)]
pub(crate) struct HeldEvents {
    /// The id of an XA transaction, as the log spells it.
    pub xid: Option<String>,
    /// Whether the handler observes the events as they come, and not as they are replayed.
    pub are_observed: bool,
    flavor: Flavor,
    /// The first `spooled` events. The others are in `recent`.
    spool: Option<BufReader<Box<dyn Spool>>>,
    spooled: u64,
    recent: Vec<u8>,
    count: u64,
    /// How many events there were at each savepoint.
    savepoints: HashMap<String, u64>,
    /// The events whose rows are undone, by their numbers. The ranges ascend, and do not overlap.
    undone: Vec<Range<u64>>,
}

pub(crate) struct HeldEvent<'a> {
    pub event: Event<'a>,
    pub offset: u64,
    /// False for rows that are undone, or that the handler does not want.
    pub is_wanted: bool,
}

impl HeldEvents {
    /// Makes room for another transaction, and keeps the memory.
    #[inline]
    pub fn reset(&mut self, flavor: Flavor) {
        self.recent.clear();
        *self = Self { flavor, recent: std::mem::take(&mut self.recent), ..Self::default() };
    }

    /// `bytes` must read as an event. `new_spool` is called when they first exceed the memory.
    #[inline]
    pub fn hold(
        &mut self,
        bytes: &[u8],
        offset: u64,
        is_wanted: bool,
        new_spool: impl FnOnce() -> Box<dyn Spool>,
    ) -> Result<(), StreamError> {
        self.count += 1;
        self.recent.extend((bytes.len() as u32).to_le_bytes());
        self.recent.extend(offset.to_le_bytes());
        self.recent.push(is_wanted.into());
        if self.recent.len() + bytes.len() > MAX_IN_MEMORY {
            return self.spill(new_spool)?.write_all(bytes).map_err(failed);
        }
        self.recent.extend_from_slice(bytes);
        Ok(())
    }

    /// Gives the events to a transaction that is prepared, and may wait for long. They keep no memory
    /// beyond their spool's.
    pub fn take(
        &mut self,
        new_spool: impl FnOnce() -> Box<dyn Spool>,
    ) -> Result<Self, StreamError> {
        self.spill(new_spool)?;
        let recent = std::mem::take(&mut self.recent);
        Ok(std::mem::replace(self, Self { recent, ..Self::default() }))
    }

    fn spill(
        &mut self,
        new_spool: impl FnOnce() -> Box<dyn Spool>,
    ) -> Result<&mut Box<dyn Spool>, StreamError> {
        let spool = self.spool.get_or_insert_with(|| BufReader::new(new_spool())).get_mut();
        spool.write_all(&self.recent).map_err(failed)?;
        self.recent.clear();
        self.spooled = self.count;
        Ok(spool)
    }

    pub fn set_savepoint(&mut self, name: String) {
        self.savepoints.insert(name, self.count);
    }

    /// Undoes the rows since a savepoint, or with `None` all of them. Says whether it knows the savepoint.
    pub fn roll_back(&mut self, savepoint: Option<&str>) -> bool {
        let start = savepoint.map_or(Some(0), |name| self.savepoints.get(name).copied());
        let Some(start) = start else { return false };
        while self.undone.pop_if(|range| range.start >= start).is_some() {}
        self.undone.push(start..self.count);
        true
    }

    /// Starts to read the events back, in the order in which they were held.
    #[inline]
    pub fn replay(&mut self) -> Result<Replay<'_>, StreamError> {
        if let Some(spool) = &mut self.spool {
            spool.rewind().map_err(failed)?;
        }
        Ok(Replay { held: self, next: 0, read_of_recent: 0, event: Vec::new() })
    }
}

pub(crate) struct Replay<'a> {
    held: &'a mut HeldEvents,
    next: u64,
    read_of_recent: usize,
    /// The last event that came from the spool, with its prefix.
    event: Vec<u8>,
}

impl Replay<'_> {
    /// The next event, or `None` after the last.
    #[inline]
    pub fn next_event(&mut self) -> Result<Option<HeldEvent<'_>>, StreamError> {
        let (held, number) = (&mut *self.held, self.next);
        if number == held.count {
            held.spool = None;
            return Ok(None);
        }
        self.next += 1;
        let record = match held.spool.as_mut().filter(|_| number < held.spooled) {
            Some(spool) => {
                self.event.resize(PREFIX_SIZE, 0);
                spool.read_exact(&mut self.event).map_err(failed)?;
                let length = Reader::new(&self.event).u32()?;
                self.event.reserve_exact(length as usize);
                spool.take(length.into()).read_to_end(&mut self.event).map_err(failed)?;
                &self.event
            }
            None => held.recent.get(self.read_of_recent..).ok_or(DecodeError::Truncated)?,
        };
        let mut record = Reader::new(record);
        let (length, offset, is_wanted) =
            (record.u32()? as usize, record.u64()?, record.u8()? != 0);
        if number >= held.spooled {
            self.read_of_recent += PREFIX_SIZE + length;
        }
        let undone = held.undone.get(held.undone.partition_point(|range| range.end <= number));
        Ok(Some(HeldEvent {
            event: Event::parse_as(record.take(length)?, held.flavor)?,
            offset,
            is_wanted: is_wanted && !undone.is_some_and(|range| range.contains(&number)),
        }))
    }
}

fn failed(error: io::Error) -> StreamError {
    Fault::Spool(error.kind()).into()
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    #[test]
    fn events_come_back_in_order_from_the_spool_and_the_memory_less_those_that_are_undone() {
        let mut held = HeldEvents::default();
        let mut offset = 0;
        let mut hold = |held: &mut HeldEvents, size: usize| {
            let mut xid = vec![0; size];
            (xid[4], xid[9]) = (16, 19);
            held.hold(&xid, offset, true, || Box::new(Cursor::new(Vec::new()))).unwrap();
            offset += 1;
        };
        hold(&mut held, 20);
        held.set_savepoint("outer".into());
        hold(&mut held, 2 * MAX_IN_MEMORY);
        held.set_savepoint("inner".into());
        hold(&mut held, 21);
        assert!(held.roll_back(Some("inner")));
        hold(&mut held, 22);
        assert!(held.roll_back(Some("outer")) && !held.roll_back(Some("other")));
        hold(&mut held, 23);
        let (mut replay, mut seen) = (held.replay().unwrap(), Vec::new());
        while let Some(it) = replay.next_event().unwrap() {
            seen.push((it.offset, it.event.bytes.len(), it.is_wanted));
        }
        let large = 2 * MAX_IN_MEMORY;
        assert_eq!(
            seen,
            [(0, 20, true), (1, large, false), (2, 21, false), (3, 22, false), (4, 23, true)]
        );
    }
}
