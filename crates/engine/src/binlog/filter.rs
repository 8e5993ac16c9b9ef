//! Decides which of a dump's events are wanted, and notices a binlog that is not the position's own.
//!
//! A server that was restored from a backup gives old GTIDs and old places to new transactions, and
//! the stream would skip them as known. So the position's last transaction is asked for again, and
//! its commit time is compared. See `position_diverged_even_once_the_gtids_are_reused`.
//!
//! A dump can also outlive a reset of the binlog, and go on into the new binlog's second file. It
//! is ended there, while the position's last transaction is still one of the old binlog.

use rowcast_casting::StreamError;
use rowcast_decoder::{Body, Event, GtidEvent, LogPosition, TransactionId};

use crate::failure::Failure;
use crate::halt::Code;
use crate::mysql::TransactionSet;

pub(super) struct Filter {
    /// The transactions that are not wanted, if the server sends them all the same. A dump by GTIDs
    /// has none.
    known: Option<TransactionSet>,
    /// The transaction that was asked for again and has not come yet, with its commit time.
    expected: Option<(TransactionId, u64)>,
    reading: Reading,
    /// The server's clock before the dump began.
    opened_seconds: u32,
    /// Whether the file being read has yet to end in a rotation. Only a restart of the server ends
    /// a file without one, and no dump outlives a restart.
    awaits_rotation: bool,
}

/// What the events since the last start of a transaction belong to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    Wanted,
    /// The transaction that was only asked for to compare it, or one in which the dump has begun.
    Repeated,
    /// A known transaction. A person may have skipped it because it is damaged.
    Known,
}

/// The halt for a last transaction that is not what it was.
pub(crate) fn reused_id(id: &TransactionId) -> Failure {
    let how =
        if matches!(id, TransactionId::Gtid(_)) { "under that GTID" } else { "at that place" };
    let cause = format!("{id} is not the transaction that the checkpoint has {how}");
    Failure::halted(Code::PositionDiverged, cause)
}

impl Filter {
    pub fn new(
        known: Option<TransactionSet>,
        expected: Option<(TransactionId, u64)>,
        opened_seconds: u32,
    ) -> Self {
        let reading = if known.is_some() { Reading::Repeated } else { Reading::Wanted };
        Self { known, expected, reading, opened_seconds, awaits_rotation: false }
    }

    pub fn awaits_last(&self) -> bool {
        self.expected.is_some()
    }

    /// Whether an event that cannot be decoded is of no concern.
    pub fn forgives(&self, bytes: &[u8]) -> bool {
        self.reading == Reading::Known
            && bytes.get(4).is_some_and(|&it| !Event::follows_whole_transactions(it))
    }

    /// Empties an event that is not wanted. `reached` is where the event before it has ended.
    #[inline]
    pub fn apply(&mut self, event: &mut Event<'_>, reached: LogPosition) -> Result<(), Failure> {
        match &event.body {
            Body::Gtid(_) | Body::AnonymousGtid => {
                self.reading = Reading::Wanted;
                if (self.known.is_some() || self.expected.is_some())
                    && let Some(start) = event.transaction_start().map_err(StreamError::from)?
                {
                    self.reading = self.judge(&start, event.header.timestamp, reached)?;
                }
            }
            Body::Rotate { file, position } => {
                self.require_before_expected(LogPosition::new(file, *position))?;
                // The server also makes up a rotation before each file, with no place in any file.
                self.awaits_rotation &= event.header.end_position == 0;
                return Ok(());
            }
            Body::FormatDescription => {
                if self.awaits_rotation && event.header.timestamp > self.opened_seconds {
                    return Err(Failure::Transient("the server's binlog was reset".into()));
                }
                self.awaits_rotation = true;
                if event.header.end_position != 0 {
                    self.reading = Reading::Wanted;
                }
                return Ok(());
            }
            Body::Heartbeat => {
                // A dump by place leaves no event out, and after a reset a heartbeat can be stale.
                if self.known.is_some() {
                    event.header.end_position = 0;
                    self.require_before_expected(reached.with_offset(reached.offset() + 1))?;
                }
                return Ok(());
            }
            _ => {}
        }
        if self.reading != Reading::Wanted {
            event.body = Body::Other;
        }
        Ok(())
    }

    #[inline]
    fn judge(
        &mut self,
        start: &GtidEvent,
        seconds: u32,
        place: LogPosition,
    ) -> Result<Reading, Failure> {
        let id = TransactionId::new(start.gtid, place);
        if let Some((_, micros)) = self.expected.take_if(|(expected, _)| *expected == id) {
            // With only the header's time, a GTID proves nothing, since a replica may log another second.
            let is_same = match start.original_commit_micros {
                Some(logged) => logged == micros,
                None => !start.gtid.is_anonymous() || u64::from(seconds) == micros / 1_000_000,
            };
            return if is_same { Ok(Reading::Repeated) } else { Err(reused_id(&id)) };
        }
        self.require_before_expected(place)?;
        let is_known = |known: &TransactionSet| {
            known.contains(&id) || known.contains(&TransactionId::Anonymous(place))
        };
        Ok(if self.known.as_ref().is_some_and(is_known) { Reading::Known } else { Reading::Wanted })
    }

    /// Fails if the dump has come to `place` with no transaction where the expected one started.
    #[inline]
    fn require_before_expected(&self, place: LogPosition) -> Result<(), Failure> {
        match &self.expected {
            Some((id @ TransactionId::Anonymous(start), _)) if *start < place => Err(reused_id(id)),
            _ => Ok(()),
        }
    }
}
