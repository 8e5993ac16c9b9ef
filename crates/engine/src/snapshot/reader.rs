//! Makes one snapshot's slow requests, one at a time, so that the stream never waits for them.

use std::rc::Rc;

use rowcast_casting::TableName;
use rowcast_records::decode::StaleKey;

use crate::failure::Failure;
use crate::io::{Connection, Io, Task};
use crate::mysql::{
    ChunkOutcome, ColumnChoice, LogPosition, ReadRequest, ScanPart, SourceError, ViewOpening,
};
use crate::request::{KafkaRequest, MysqlRequest, Pending, Request, StaleKeySearch};

pub(super) enum Answer {
    /// Where the binlog ends, and about how many rows the table has.
    Surveyed {
        log_end: LogPosition,
        rows: u64,
    },
    Read(ChunkOutcome),
    Scanned(ScanPart),
    StaleKeys(Vec<StaleKey>),
    NoMoreStaleKeys,
    ReadFailed(SourceError),
    /// The table can be read, but not with the snapshot's filter.
    FilterFailed(SourceError),
    /// A failure that no single table is the cause of.
    Failed(Failure),
}

/// Dropping it ends its read, also on the server.
pub(super) struct TableReader<'a> {
    io: &'a Io,
    connection: Rc<Connection>,
    awaited: Awaited<'a>,
    /// The last request for a chunk or a scan, if that had a filter.
    filtered: Option<ReadRequest>,
}

enum Awaited<'a> {
    Nothing,
    Task(Task<'a, Answer>),
    Chunk(Pending<Result<ChunkOutcome, SourceError>>),
    Scan(Pending<Result<ScanPart, SourceError>>),
    StaleKeys(Pending<Result<Option<Vec<StaleKey>>, Failure>>),
}

impl<'a> TableReader<'a> {
    pub fn new(io: &'a Io) -> Self {
        Self {
            io,
            connection: Connection::new(io).into(),
            awaited: Awaited::Nothing,
            filtered: None,
        }
    }

    pub fn survey(&mut self, table: TableName, server_uuid: String) {
        let mysql = self.connection.clone();
        self.awaited = Awaited::Task(Task::new(async move {
            match mysql.ask(MysqlRequest::Connect).await {
                Err(error @ SourceError::Denied(_)) => Answer::Failed(error.into()),
                Err(error) => Answer::ReadFailed(error),
                Ok(()) => {
                    survey(&mysql, table, server_uuid).await.unwrap_or_else(Answer::ReadFailed)
                }
            }
        }));
    }

    /// `may_store` says which columns' values a stored cursor may hold.
    pub fn read_chunk(&mut self, request: ReadRequest, may_store: ColumnChoice) {
        self.filtered = request.filter.is_some().then(|| request.clone());
        let pending =
            self.connection.begin(|reply| MysqlRequest::ReadChunk { request, may_store, reply });
        self.awaited = Awaited::Chunk(pending);
    }

    pub fn scan(&mut self, request: ReadRequest, opening: ViewOpening) {
        self.filtered = request.filter.is_some().then(|| request.clone());
        let pending = self.connection.begin(|reply| MysqlRequest::Scan { request, opening, reply });
        self.awaited = Awaited::Scan(pending);
    }

    pub fn find_stale_keys(&mut self, search: StaleKeySearch) {
        let request = |reply| Request::Kafka(KafkaRequest::FindStaleKeys(search.into(), reply));
        self.awaited = Awaited::StaleKeys(self.io.begin(request));
    }

    /// The next answer, if it has come.
    pub fn poll(&mut self) -> Option<Answer> {
        let answer = match &mut self.awaited {
            Awaited::Nothing => return None,
            Awaited::Task(task) => Ok(task.poll()?),
            Awaited::Chunk(pending) => pending.try_take()?.map(Answer::Read),
            Awaited::Scan(pending) => pending.try_take()?.map(Answer::Scanned),
            Awaited::StaleKeys(pending) => Ok(match pending.try_take()? {
                Ok(Some(keys)) => Answer::StaleKeys(keys),
                Ok(None) => Answer::NoMoreStaleKeys,
                Err(failure) => Answer::Failed(failure),
            }),
        };
        let has_more = matches!(
            answer,
            Ok(Answer::Scanned(ScanPart { is_last: false, .. }) | Answer::StaleKeys(_))
        );
        if !has_more {
            self.awaited = Awaited::Nothing;
        }
        match answer {
            Ok(answer) => Some(answer),
            Err(error) => self.probe_filter(error),
        }
    }

    /// Reads one row with no filter, to tell a fault of the filter from a fault of the table.
    fn probe_filter(&mut self, error: SourceError) -> Option<Answer> {
        let is_refusal = matches!(error, SourceError::Rejected(_) | SourceError::Denied(_));
        let Some(request) = self.filtered.take().filter(|_| is_refusal) else {
            return Some(Answer::ReadFailed(error));
        };
        let (mysql, request) =
            (self.connection.clone(), ReadRequest { filter: None, max_rows: 1, ..request });
        self.awaited = Awaited::Task(Task::new(async move {
            let may_store = request.columns.clone();
            match mysql.ask(|reply| MysqlRequest::ReadChunk { request, may_store, reply }).await {
                Ok(_) => Answer::FilterFailed(error),
                Err(error) => Answer::ReadFailed(error),
            }
        }));
        self.poll()
    }
}

async fn survey(
    mysql: &Connection,
    table: TableName,
    server_uuid: String,
) -> Result<Answer, SourceError> {
    // They are queued together, since a task moves on only once for each turn of the session's loop.
    let mut identity = mysql.begin(|reply| MysqlRequest::CheckIdentity(server_uuid, reply));
    let mut rows = mysql.begin(|reply| MysqlRequest::EstimateRows(table, reply));
    let mut log_end = mysql.begin(MysqlRequest::LogEnd);
    identity.answer().await??;
    Ok(Answer::Surveyed { rows: rows.answer().await??, log_end: log_end.answer().await?? })
}
