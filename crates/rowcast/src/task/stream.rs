//! The binlog from a checkpoint on: the dump, decoded and assembled.
//!
//! A server that was restored from a backup gives old GTIDs to new transactions, and would skip
//! those as known. So the checkpoint's last transaction is asked for again, and its commit time
//! compared. See `position_diverged_even_once_the_gtids_are_reused`.
//!
//! A dump can also outlive a reset of the binlog, and go on into the new binlog's second file. It
//! is ended there, while the last transaction is still one of the old binlog.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use rowcast_casting::{Assembler, Handler, StreamError};
use rowcast_decoder::{Body, Decoder, Gtid, GtidSet};
use rowcast_source::{Dump, Endpoint, LogPosition, ServerState};

use crate::failure::Failure;
use crate::halt::Code;

pub struct Stream<P> {
    dump: Dump,
    decoder: Decoder,
    assembler: Assembler<P>,
    /// The transaction that was asked for again and has not come, with its commit time.
    expected: Option<(Gtid, u64)>,
    is_in_expected: bool,
    /// The server's clock before the dump began.
    opened_seconds: u32,
    /// Whether the file being read has yet to end in a rotation. Only a restart of the server ends
    /// a file without one, and no dump outlives that.
    awaits_rotation: bool,
}

/// The halt for a last transaction that has another commit time than it had.
pub(super) fn reused(gtid: &Gtid) -> Failure {
    let cause = format!("{gtid} is not the transaction that the checkpoint has under that GTID");
    Failure::halted(Code::PositionDiverged, cause)
}

impl<P> Stream<P> {
    pub fn open(
        (endpoint, server_id): (&Endpoint, u32),
        server: &ServerState,
        done: &GtidSet,
        last: Option<(Gtid, u64)>,
    ) -> Result<Self, Failure> {
        let expected = last.filter(|(gtid, _)| !server.purged.contains(gtid));
        let mut known = done.clone();
        expected.iter().for_each(|(gtid, _)| known.remove(gtid));
        let dump = Dump::open(endpoint, server_id, &known)?;
        if dump.server_uuid() != server.uuid {
            return Err(Failure::Passing(format!("{endpoint} leads to more than one server")));
        }
        Ok(Self {
            dump,
            decoder: Decoder::new(),
            assembler: Assembler::new(),
            expected,
            is_in_expected: false,
            opened_seconds: server.now_seconds,
            awaits_rotation: false,
        })
    }

    /// For a command that reads beside the connector, which its own server id would evict.
    pub fn open_aside(
        endpoint: &Endpoint,
        server: &ServerState,
        done: &GtidSet,
        last: Option<(Gtid, u64)>,
    ) -> Result<Self, Failure> {
        let server_id = RandomState::new().hash_one(()) as u32 | 1 << 31;
        Self::open((endpoint, server_id), server, done, last)
    }

    /// Waits up to `wait` for the server, and says whether anything came.
    pub fn receive(&mut self, wait: Duration) -> Result<bool, Failure> {
        Ok(self.dump.receive(wait)?)
    }

    /// Hands over the events that have been received. It ends early, and returns true, once
    /// `wants_pause` is true between two transactions.
    #[inline]
    pub fn drain<H>(&mut self, handler: &mut H, wants_pause: bool) -> Result<bool, Failure>
    where
        H: Handler<Plan = P, Error = Failure>,
    {
        while !(wants_pause && self.is_between_transactions()) {
            match self.take_one(handler) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(failure) => return Err(self.located(failure)),
            }
        }
        Ok(true)
    }

    /// Hands over one event, if one has been received.
    #[inline]
    pub fn take_one<H: Handler<Plan = P, Error = Failure>>(
        &mut self,
        handler: &mut H,
    ) -> Result<bool, Failure> {
        let Some(bytes) = self.dump.next_event()? else { return Ok(false) };
        let mut event = self.decoder.decode(bytes).map_err(StreamError::from)?;
        match &event.body {
            Body::Gtid(named) => {
                let expected = self.expected.take_if(|(gtid, _)| *gtid == named.gtid);
                self.is_in_expected = expected.is_some();
                if expected.is_some_and(|(_, micros)| named.original_commit_micros != Some(micros))
                {
                    return Err(reused(&named.gtid));
                }
            }
            Body::AnonymousGtid => self.is_in_expected = false,
            Body::Rotate { .. } => {
                self.is_in_expected = false;
                // The server also makes one up, with no place in a file, before each file.
                self.awaits_rotation &= event.header.end_position == 0;
            }
            Body::FormatDescription => {
                if self.awaits_rotation && event.header.timestamp > self.opened_seconds {
                    return Err(Failure::Passing("the server's binlog was reset".into()));
                }
                (self.is_in_expected, self.awaits_rotation) = (false, true);
            }
            _ => {}
        }
        if self.is_in_expected && !matches!(event.body, Body::Heartbeat) {
            event.body = Body::Other;
        }
        self.assembler.push(&event, handler).map(|()| true)
    }

    fn located(&self, mut failure: Failure) -> Failure {
        if let (Failure::Halted(halt), Some(open)) = (&mut failure, self.assembler.transaction()) {
            halt.gtids = [Some(open.gtid), open.prepare].into_iter().flatten().collect();
        }
        failure
    }

    #[inline]
    pub fn is_between_transactions(&self) -> bool {
        self.assembler.transaction().is_none()
    }

    pub fn file_and_offset(&self) -> (&str, u64) {
        self.assembler.position()
    }

    pub fn position(&self) -> LogPosition {
        let (file, offset) = self.assembler.position();
        LogPosition::new(file, offset)
    }

    /// Whether all of `target` is `done` or is a prepared XA transaction that has not ended.
    pub fn has_covered(&self, target: &GtidSet, done: &GtidSet) -> bool {
        let mut missing = target.difference(done);
        self.assembler.prepared().for_each(|gtid| missing.remove(gtid));
        missing.is_empty() && self.expected.is_none()
    }
}
