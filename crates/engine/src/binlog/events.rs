//! A dump's events, checked and decoded, with those of known transactions emptied.

use std::time::Duration;

use rowcast_casting::StreamError;
use rowcast_decoder::{Decoder, Event, LogCursor, TransactionId};

use super::filter::Filter;
use crate::failure::Failure;
use crate::io::{Connection, Io};
use crate::mysql::{EventBatch, FIRST_OFFSET, ServerState, SourceError, TransactionSet};
use crate::request::{DumpOptions, DumpRequest, DumpStart};
use crate::settings::EngineSettings;

/// Where a dump by GTIDs skips transactions, only a heartbeat tells how far it has come.
const AUXILIARY_HEARTBEAT_INTERVAL: Duration = Duration::from_millis(50);

/// How long a reader waits at a time for an auxiliary dump.
pub const RECEIVE_WAIT: Duration = Duration::from_millis(100);

/// Where a stream starts, and how its dump is opened.
pub struct StreamOptions<'a> {
    pub server: &'a ServerState,
    /// The transactions that are not wanted. If it has places, the dump starts at their first gap.
    pub done: &'a TransactionSet,
    /// One of `done` with its commit time, which the server's must equal.
    pub last: Option<(TransactionId, u64)>,
    /// Whether the stream runs beside the connector's own, which the same server id would evict.
    pub is_auxiliary: bool,
}

impl<'a> StreamOptions<'a> {
    /// For the transactions that are not `done`, without disturbing a running connector.
    pub fn auxiliary(server: &'a ServerState, done: &'a TransactionSet) -> Self {
        Self { server, done, last: None, is_auxiliary: true }
    }

    /// The dump's start, and the filter for what the server then sends.
    fn plan(&self) -> (DumpStart, Filter) {
        let Self { server, done, last, .. } = *self;
        let Some(gap) = done.first_gap() else {
            let is_kept = |id: &TransactionId| matches!(id, TransactionId::Gtid(it) if !server.purged.contains(it));
            let (expected, mut known) = (last.filter(|(id, _)| is_kept(id)), done.clone());
            expected.iter().for_each(|(id, _)| known.remove(id));
            return (
                DumpStart::After(known.gtids),
                Filter::new(None, expected, server.now_seconds),
            );
        };
        let (start, expected) = match last {
            Some((TransactionId::Anonymous(start), _)) => (gap.min(start), last),
            _ => (gap, None),
        };
        // The request has 32 bits for the offset.
        let offset = u32::try_from(start.offset().max(FIRST_OFFSET)).unwrap_or(FIRST_OFFSET as u32);
        let start = DumpStart::At { file: start.file_name(&server.file), offset };
        (start, Filter::new(Some(done.clone()), expected, server.now_seconds))
    }
}

pub(super) struct Events {
    dump: Connection,
    batch: EventBatch,
    /// The index of the batch's next event.
    next: usize,
    decoder: Decoder,
    pub filter: Filter,
}

impl Events {
    pub async fn open(
        io: &Io,
        settings: &EngineSettings,
        options: StreamOptions<'_>,
    ) -> Result<Self, Failure> {
        let ((start, filter), StreamOptions { server, is_auxiliary, .. }) =
            (options.plan(), options);
        let heartbeat_interval = match is_auxiliary {
            true => AUXILIARY_HEARTBEAT_INTERVAL,
            false => settings.dump_heartbeat_interval,
        };
        let (dump, options) =
            (Connection::new(io), DumpOptions { start, is_auxiliary, heartbeat_interval });
        if dump.ask_dump(|reply| DumpRequest::Open(options, reply)).await? != server.uuid {
            let address = &settings.mysql_address;
            return Err(Failure::Transient(format!("{address} leads to more than one server")));
        }
        Ok(Self { dump, batch: EventBatch::default(), next: 0, decoder: Decoder::new(), filter })
    }

    /// Waits up to `wait` for the server, unless events are left, and says whether anything came.
    pub async fn receive(&mut self, wait: Duration) -> Result<bool, SourceError> {
        if self.next < self.batch.len() {
            return Ok(true);
        }
        let batch = std::mem::take(&mut self.batch);
        let (batch, has_received) =
            self.dump.ask_dump(|reply| DumpRequest::Read { batch, wait, reply }).await?;
        (self.batch, self.next) = (batch, 0);
        Ok(has_received)
    }

    /// The next event that has been received. The caller must advance `cursor` past it.
    #[inline]
    pub fn next(&mut self, cursor: &mut LogCursor) -> Result<Option<Event<'_>>, Failure> {
        while let Some(bytes) = self.batch.get(self.next) {
            self.next += 1;
            match self.decoder.decode(bytes) {
                Ok(mut event) => {
                    return self.filter.apply(&mut event, cursor.end()).map(|()| Some(event));
                }
                Err(_) if self.filter.forgives(bytes) => cursor.skip(bytes.len()),
                Err(error) => return Err(StreamError::from(error).into()),
            }
        }
        Ok(None)
    }

    /// Passes over an event that [`next`](Self::next) could not decode.
    pub fn skip_last(&self, cursor: &mut LogCursor) {
        cursor.skip(self.batch.get(self.next.wrapping_sub(1)).map_or(0, <[u8]>::len));
    }
}
