//! Reads only the starts of transactions and the statements of a stretch of the binlog.

use rowcast_casting::Statement;
use rowcast_decoder::{Body, DomainGtid, Event, Inflater, LogCursor, LogPosition, TransactionId};

use super::events::{Events, RECEIVE_WAIT, StreamOptions};
use crate::failure::Failure;
use crate::io::Io;
use crate::mysql::{ServerState, TransactionSet};
use crate::settings::EngineSettings;

pub struct Skim<'a> {
    io: &'a Io,
    events: Events,
    cursor: LogCursor,
    /// Where the last file that has been left ends.
    file_end: LogPosition,
}

pub enum Skimmed {
    Start(TransactionId),
    /// Any statement but those that begin and end transactions.
    Statement(Box<Statement>),
}

fn statement(event: &Event<'_>) -> Option<Statement> {
    match event.body {
        Body::Query(query) => Statement::of(&query).ok()?,
        Body::Payload(payload) if payload.is_statement() => {
            statement(&Inflater::new().open(payload).ok()?.next_event().ok()??)
        }
        _ => None,
    }
}

impl<'a> Skim<'a> {
    /// Reads the transactions that are not `done`.
    pub async fn open(
        io: &'a Io,
        settings: &EngineSettings,
        server: &ServerState,
        done: &TransactionSet,
    ) -> Result<Self, Failure> {
        let events = Events::open(io, settings, StreamOptions::auxiliary(server, done)).await?;
        Ok(Self { io, events, cursor: LogCursor::default(), file_end: LogPosition::default() })
    }

    /// How far the binlog has been read.
    pub fn position(&self) -> LogPosition {
        self.cursor.end()
    }

    pub fn file_end(&self) -> LogPosition {
        self.file_end
    }

    /// The next thing that starts before `end`, with its place. The binlog must reach `end`.
    pub async fn next(
        &mut self,
        end: LogPosition,
    ) -> Result<Option<(LogPosition, Skimmed)>, Failure> {
        let skimmed = |event: &Event<'_>, place| match &event.body {
            Body::Gtid(named) => Some(Skimmed::Start(TransactionId::Gtid(named.gtid))),
            Body::AnonymousGtid => Some(Skimmed::Start(TransactionId::Anonymous(place))),
            _ => statement(event).map(|it| Skimmed::Statement(it.into())),
        };
        self.find(end, |event, place| Some((place, skimmed(event, place)?))).await
    }

    /// The next of MariaDB's transactions that starts before `end`: its place, its GTID, and its time in
    /// seconds since 1970.
    pub async fn next_domain_gtid(
        &mut self,
        end: LogPosition,
    ) -> Result<Option<(LogPosition, DomainGtid, u32)>, Failure> {
        self.find(end, |event, place| Some((place, event.domain_gtid()?, event.header.timestamp)))
            .await
    }

    /// The place of the next transaction that starts before `end`, and was committed at `micros` since
    /// 1970 or later.
    pub async fn first_since(
        &mut self,
        micros: u64,
        end: LogPosition,
    ) -> Result<Option<LogPosition>, Failure> {
        let is_since = |event: &Event<'_>, place| {
            let committed = event.transaction_start().ok()??.original_commit_micros;
            let by_header = u64::from(event.header.timestamp) * 1_000_000;
            (committed.unwrap_or(by_header) >= micros).then_some(place)
        };
        self.find(end, is_since).await
    }

    /// Whether no transaction is open at the present position, in a binlog that ends at `end`. This
    /// takes the next event.
    pub async fn is_between_transactions(&mut self, end: LogPosition) -> Result<bool, Failure> {
        let is_outside = |event: &Event<'_>, _| match event.body {
            Body::Heartbeat | Body::FormatDescription => None,
            _ => Some(Event::follows_whole_transactions(event.header.event_type)),
        };
        Ok(self.find(end, is_outside).await?.unwrap_or(true))
    }

    /// A damaged event is passed over. It is for the stream that needs the event to halt there.
    async fn find<T>(
        &mut self,
        end: LogPosition,
        pick: impl Fn(&Event<'_>, LogPosition) -> Option<T>,
    ) -> Result<Option<T>, Failure> {
        while self.position() < end {
            let event = match self.events.next(&mut self.cursor) {
                Ok(Some(event)) => event,
                Ok(None) => {
                    self.io.check_stop()?;
                    self.events.receive(RECEIVE_WAIT).await?;
                    continue;
                }
                Err(Failure::Halted(_)) => {
                    self.events.skip_last(&mut self.cursor);
                    continue;
                }
                Err(failure) => return Err(failure),
            };
            if let Body::Rotate { .. } = event.body {
                // The rotation that a dump makes up after a restart of the server is in no file.
                self.cursor.skip(if event.header.end_position == 0 {
                    0
                } else {
                    event.header.size as usize
                });
                self.file_end = self.cursor.end();
            }
            self.cursor.advance(&event);
            if let Some(found) = pick(&event, self.cursor.start()) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}
