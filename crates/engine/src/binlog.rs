//! The binlog from a position on: a dump, decoded and assembled into transactions.
//!
//! A server that was restored from a backup gives old GTIDs to new transactions, and would skip
//! them as known. So the position's last transaction is asked for again, and its commit time is
//! compared. See `position_diverged_even_once_the_gtids_are_reused`.
//!
//! A dump can also outlive a reset of the binlog, and go on into the new binlog's second file. It
//! is ended there, while the position's last transaction is still one of the old binlog.

use std::time::Duration;

use rowcast_casting::{Assembler, AsyncHandler, StreamError};
use rowcast_decoder::{Body, Decoder, Event, Gtid, GtidSet};

use crate::failure::Failure;
use crate::halt::Code;
use crate::io::{Connection, Io};
use crate::mysql::{EventBatch, LogPosition, ServerState};
use crate::request::{DumpOptions, DumpRequest};
use crate::settings::EngineSettings;

/// A prepared XA transaction that is larger than this waits in a temporary file.
pub const XA_MEMORY_BYTES: usize = 256 << 10;

/// Where a stream starts, and how its dump is opened.
pub struct StreamOptions<'a> {
    pub server: &'a ServerState,
    /// The transactions that are not wanted.
    pub done: &'a GtidSet,
    /// One of `done` with its commit time, which the server's must equal.
    pub last: Option<(Gtid, u64)>,
    /// Whether the stream runs beside the connector's own, which the same server id would evict.
    pub is_auxiliary: bool,
    pub heartbeat_interval: Duration,
}

/// `P` is what the handler prepares for each table.
pub struct Stream<P> {
    dump: Connection,
    batch: EventBatch,
    /// The index of the batch's next event.
    next: usize,
    decoder: Decoder,
    reset_check: ResetCheck,
    assembler: Assembler<P>,
}

/// Watches the events for signs that the binlog is not the one that the position is of.
struct ResetCheck {
    /// The transaction that was asked for again and has not come yet, with its commit time.
    expected: Option<(Gtid, u64)>,
    is_in_expected: bool,
    /// The server's clock before the dump began.
    opened_seconds: u32,
    /// Whether the file being read has yet to end in a rotation. Only a restart of the server ends
    /// a file without one, and no dump outlives a restart.
    awaits_rotation: bool,
}

/// The halt for a last transaction that has another commit time than it had.
pub(crate) fn reused_gtid(gtid: &Gtid) -> Failure {
    let cause = format!("{gtid} is not the transaction that the checkpoint has under that GTID");
    Failure::halted(Code::PositionDiverged, cause)
}

impl ResetCheck {
    /// Returns whether the event belongs to the transaction that was only asked for to compare it.
    #[inline]
    fn is_repeat(&mut self, event: &Event<'_>) -> Result<bool, Failure> {
        match &event.body {
            Body::Gtid(named) => {
                let expected = self.expected.take_if(|(gtid, _)| *gtid == named.gtid);
                self.is_in_expected = expected.is_some();
                if expected.is_some_and(|(_, micros)| named.original_commit_micros != Some(micros))
                {
                    return Err(reused_gtid(&named.gtid));
                }
            }
            Body::AnonymousGtid => self.is_in_expected = false,
            Body::Rotate { .. } => {
                self.is_in_expected = false;
                // The server also makes up a rotation before each file, with no place in any file.
                self.awaits_rotation &= event.header.end_position == 0;
            }
            Body::FormatDescription => {
                if self.awaits_rotation && event.header.timestamp > self.opened_seconds {
                    return Err(Failure::Transient("the server's binlog was reset".into()));
                }
                (self.is_in_expected, self.awaits_rotation) = (false, true);
            }
            Body::Heartbeat => return Ok(false),
            _ => {}
        }
        Ok(self.is_in_expected)
    }
}

impl<P> Stream<P> {
    pub async fn open(
        io: &Io,
        settings: &EngineSettings,
        options: StreamOptions<'_>,
    ) -> Result<Self, Failure> {
        let StreamOptions { server, done, last, is_auxiliary, heartbeat_interval } = options;
        let expected = last.filter(|(gtid, _)| !server.purged.contains(gtid));
        let mut known = done.clone();
        expected.iter().for_each(|(gtid, _)| known.remove(gtid));
        let dump = Connection::new(io);
        let options = DumpOptions { known, is_auxiliary, heartbeat_interval };
        if dump.ask_dump(|reply| DumpRequest::Open(options, reply)).await? != server.uuid {
            let address = &settings.mysql_address;
            return Err(Failure::Transient(format!("{address} leads to more than one server")));
        }
        Ok(Self {
            dump,
            batch: EventBatch::default(),
            next: 0,
            decoder: Decoder::new(),
            reset_check: ResetCheck {
                expected,
                is_in_expected: false,
                opened_seconds: server.now_seconds,
                awaits_rotation: false,
            },
            assembler: Assembler::new(),
        })
    }

    /// Waits up to `wait` for the server, unless events are left, and says whether anything came.
    pub async fn receive(&mut self, wait: Duration) -> Result<bool, Failure> {
        if self.next < self.batch.len() {
            return Ok(true);
        }
        let batch = std::mem::take(&mut self.batch);
        let answer = self.dump.ask_dump(|reply| DumpRequest::Read { batch, wait, reply }).await;
        let has_received;
        (self.batch, has_received) = answer.map_err(|error| self.name_transaction(error.into()))?;
        self.next = 0;
        Ok(has_received)
    }

    /// Hands over the events that have been received. With `wants_pause` it ends early, and returns
    /// true, as soon as no transaction is open.
    pub async fn drain<H>(&mut self, handler: &mut H, wants_pause: bool) -> Result<bool, Failure>
    where
        H: AsyncHandler<Plan = P, Error = Failure>,
    {
        while !(wants_pause && self.is_between_transactions()) {
            match self.take_one(handler).await {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(failure) => return Err(self.name_transaction(failure)),
            }
        }
        Ok(true)
    }

    /// Hands over one event, and says whether one had been received.
    #[inline]
    pub async fn take_one<H>(&mut self, handler: &mut H) -> Result<bool, Failure>
    where
        H: AsyncHandler<Plan = P, Error = Failure>,
    {
        let Some(bytes) = self.batch.get(self.next) else { return Ok(false) };
        self.next += 1;
        let mut event = self.decoder.decode(bytes).map_err(StreamError::from)?;
        if self.reset_check.is_repeat(&event)? {
            event.body = Body::Other;
        }
        self.assembler.push_async(&event, handler).await.map(|()| true)
    }

    /// `rowcast offsets skip` needs to know which transaction a halt is in.
    fn name_transaction(&self, mut failure: Failure) -> Failure {
        if let (Failure::Halted(halt), Some(open)) = (&mut failure, self.assembler.transaction()) {
            halt.gtids = [Some(open.gtid), open.prepare].into_iter().flatten().collect();
        }
        failure
    }

    #[inline]
    pub fn is_between_transactions(&self) -> bool {
        self.assembler.transaction().is_none()
    }

    /// How far the binlog has been seen. The file is empty before the first event.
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
        missing.is_empty() && self.reset_check.expected.is_none()
    }
}
