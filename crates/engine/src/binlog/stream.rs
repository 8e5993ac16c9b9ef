//! The binlog from a position on, assembled into transactions.

use std::time::Duration;

use rowcast_casting::{Assembler, AsyncHandler, Transaction};
use rowcast_decoder::{GtidSet, LogPosition};

use super::events::{Events, RECEIVE_WAIT, StreamOptions};
use crate::failure::Failure;
use crate::io::Io;
use crate::mysql::{Cut, TransactionSet};
use crate::settings::EngineSettings;

/// A prepared XA transaction that is larger than this waits in a temporary file.
pub const XA_MEMORY_BYTES: usize = 256 << 10;

/// `P` is what the handler prepares for each table.
pub struct Stream<P> {
    events: Events,
    assembler: Assembler<P>,
}

impl<P> Stream<P> {
    pub async fn open(
        io: &Io,
        settings: &EngineSettings,
        options: StreamOptions<'_>,
    ) -> Result<Self, Failure> {
        Ok(Self { events: Events::open(io, settings, options).await?, assembler: Assembler::new() })
    }

    /// Waits up to `wait` for the server, unless events are left, and says whether anything came.
    pub async fn receive(&mut self, wait: Duration) -> Result<bool, Failure> {
        let answer = self.events.receive(wait).await;
        answer.map_err(|error| self.name_transaction(error.into()))
    }

    /// Hands over the events that have been received. With `wants_pause` it ends early, and returns
    /// true, as soon as no transaction is open.
    pub async fn drain<H>(&mut self, handler: &mut H, wants_pause: bool) -> Result<bool, Failure>
    where
        H: AsyncHandler<Plan = P, Error = Failure>,
    {
        while !(wants_pause && self.is_between_transactions()) {
            let outcome = match self.events.next(self.assembler.cursor_mut()) {
                Ok(Some(event)) => self.assembler.push_async(&event, handler).await,
                Ok(None) => return Ok(false),
                Err(failure) => Err(failure),
            };
            if let Err(failure) = outcome {
                return Err(self.name_transaction(failure));
            }
        }
        Ok(true)
    }

    /// Hands over one event, or else waits briefly for more. It is for a reader that stops at a
    /// certain transaction, since the server sends later ones too.
    pub async fn step<H>(&mut self, handler: &mut H) -> Result<(), Failure>
    where
        H: AsyncHandler<Plan = P, Error = Failure>,
    {
        let outcome = match self.events.next(self.assembler.cursor_mut()) {
            Ok(Some(event)) => self.assembler.push_async(&event, handler).await,
            Ok(None) => return self.receive(RECEIVE_WAIT).await.map(drop),
            Err(failure) => Err(failure),
        };
        outcome.map_err(|failure| self.name_transaction(failure))
    }

    /// `rowcast offsets skip` needs to know which transaction a halt is in.
    fn name_transaction(&self, mut failure: Failure) -> Failure {
        if let (Failure::Halted(halt), Some(open)) = (&mut failure, self.assembler.transaction()) {
            halt.transactions = [open.id()].into_iter().chain(open.prepare_id()).collect();
        }
        failure
    }

    /// The transaction that has begun and not ended.
    pub fn transaction(&self) -> Option<&Transaction> {
        self.assembler.transaction()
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
        self.assembler.cursor().end()
    }

    /// Whether the position's last transaction has been read again and compared, if it is to be.
    pub fn has_compared_last(&self) -> bool {
        !self.events.filter.awaits_last()
    }

    /// Whether each of `lacking` is behind the stream's place, or is a prepared XA transaction.
    pub fn has_passed(&self, lacking: &TransactionSet) -> bool {
        let prepared = || self.assembler.prepared().copied().collect();
        self.is_between_transactions()
            && self.has_compared_last()
            && lacking.last_cut().is_none_or(|cut| cut <= Cut::before(self.position()))
            && GtidSet::contains_all(&prepared(), &lacking.gtids)
    }
}
