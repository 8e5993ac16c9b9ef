//! Makes one table's slow requests, one at a time, so that the stream never waits for them.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use rowcast_casting::{Table, TableName};

use crate::catalogue;
use crate::failure::Failure;
use crate::io::{Connection, Io, Task};
use crate::mysql::{
    Chunk, ChunkOutcome, LogPosition, ReadProgress, ReadRequest, Rows, ScanPart, SourceError,
    TableDescription, TransactionSet, ViewOpening,
};
use crate::request::{MysqlRequest, Pending};
use crate::writer::Writer;

/// The size of a chunk until one has shown how wide the rows are.
pub(super) const FIRST_CHUNK_ROWS: usize = 1024;

pub(super) enum Answer {
    /// Where the binlog ends, about how many rows the table has, and its definition if that was asked for.
    Surveyed {
        log_end: LogPosition,
        rows: u64,
        description: Option<Arc<TableDescription>>,
    },
    Read(Chunk),
    /// The table has no index along which it can be read in chunks.
    NeedsScan {
        has_key: bool,
    },
    Scanned {
        part: ScanPart,
        is_first: bool,
    },
    ReadFailed(SourceError),
    /// The table can be read, but not with the snapshot's filter.
    FilterFailed(SourceError),
    /// A failure that no single table is the cause of.
    Failed(Failure),
}

/// Where the read after one that has just come starts, and how many rows it should have.
pub(super) struct NextChunk {
    pub progress: ReadProgress,
    pub rows: usize,
}

/// Dropping it ends its read, also on the server.
pub(super) struct TableReader<'a> {
    /// `None` once it has been passed on to the next table.
    connection: Option<Rc<Connection>>,
    /// How many connections may read the table side by side.
    pub readers: usize,
    table: TableName,
    server_uuid: String,
    /// How a keyless table's view is opened.
    opening: ViewOpening,
    awaited: Awaited<'a>,
    /// The answers to one request, which wait for the stream to reach their high watermarks.
    answers: VecDeque<Answer>,
    /// The last request for a chunk or a scan, if that had a filter.
    filtered: Option<ReadRequest>,
    has_scanned: bool,
    /// The stream's [serial](crate::position::Position::serial) when the awaited rows were asked
    /// for, and when those in `answers` were.
    asked_in: u64,
    answer_asked_in: u64,
}

enum Awaited<'a> {
    Nothing,
    Task(Task<'a, Answer>),
    Chunk(Pending<Result<ChunkOutcome, SourceError>>),
    Scan(Pending<Result<ScanPart, SourceError>>),
}

impl<'a> TableReader<'a> {
    pub fn new(
        connection: Rc<Connection>,
        table: TableName,
        server_uuid: String,
        opening: ViewOpening,
    ) -> Self {
        Self {
            connection: Some(connection),
            readers: 1,
            table,
            server_uuid,
            opening,
            awaited: Awaited::Nothing,
            answers: VecDeque::new(),
            filtered: None,
            has_scanned: false,
            asked_in: 0,
            answer_asked_in: 0,
        }
    }

    pub fn table(&self) -> &TableName {
        &self.table
    }

    /// Whether a part of a scan has been taken.
    pub fn has_scanned(&self) -> bool {
        self.has_scanned
    }

    /// Whether the rows that are on their way contain the transaction with this serial.
    pub fn has_only_rows_after(&self, serial: u64) -> bool {
        match (self.answers.front(), &self.awaited) {
            (Some(Answer::Read(_) | Answer::Scanned { .. }), _) => self.answer_asked_in > serial,
            (_, Awaited::Chunk(_) | Awaited::Scan(_)) => self.asked_in > serial,
            _ => true,
        }
    }

    pub fn has_connection(&self) -> bool {
        self.connection.is_some()
    }

    /// Gives up the connection, for the next table.
    pub fn take_connection(&mut self) -> Option<Rc<Connection>> {
        self.connection.take()
    }

    /// The size of the table's last rows, if they have come and wait to be taken.
    pub fn size_of_last_rows(&self) -> Option<usize> {
        let size = |answer: &Answer| answer.rows().map_or(0, |(_, rows)| rows.size());
        let is_last = matches!(self.answers.back()?, Answer::Read(Chunk { next: None, .. }));
        is_last.then(|| self.answers.iter().map(size).sum())
    }

    /// A reader that has given its connection up needs another only if its last rows are discarded.
    fn connection(&self, io: &Io) -> Rc<Connection> {
        self.connection.clone().unwrap_or_else(|| Connection::new(io).into())
    }

    /// With `describes` it also reads the table's definition, as of the stream's position or later.
    pub fn survey(&mut self, writer: &Writer<'_>, describes: bool) {
        let described_after = describes.then(|| writer.committer.position().done().clone());
        let (mysql, table) = (self.connection(writer.io), self.table.clone());
        let server_uuid = self.server_uuid.clone();
        self.awaited = Awaited::Task(Task::new(async move {
            match mysql.ask(MysqlRequest::Connect).await {
                Err(error @ SourceError::Denied(_)) => Answer::Failed(error.into()),
                Err(error) => Answer::ReadFailed(error),
                Ok(()) => survey(&mysql, table, server_uuid, described_after)
                    .await
                    .unwrap_or_else(Answer::ReadFailed),
            }
        }));
    }

    /// The SQL expression that the rows of the table's snapshot must meet.
    pub fn filter(&self, writer: &Writer<'_>) -> Option<String> {
        let snapshot = writer.tables.snapshot_of(&self.table)?;
        let initial = writer.settings.snapshots.first_filter(&self.table);
        snapshot.filter.clone().or(initial.filter(|_| snapshot.is_initial()).map(String::from))
    }

    fn request(&mut self, writer: &Writer<'_>, rows: usize) -> ReadRequest {
        self.asked_in = writer.committer.position().serial();
        let visible = writer.committer.position().done().clone();
        let (settings, server_uuid) = (writer.settings, self.server_uuid.clone());
        let max_rows = settings.snapshots.rows_in_chunk(rows);
        let is_paced = writer.tables.snapshot_of(&self.table).is_some_and(|it| it.is_automatic());
        // Far brokers' batches need the memory, and smaller reads still keep up with those brokers.
        let parts = if writer.has_large_batches() { 4 } else { 1 };
        ReadRequest {
            max_bytes: settings.snapshots.chunk_bytes / parts,
            filter: self.filter(writer),
            is_paced,
            readers: if is_paced { 1 } else { self.readers },
            ..catalogue::first_rows(settings, &self.table, server_uuid, visible, max_rows)
        }
    }

    pub fn read_chunk(&mut self, writer: &Writer<'_>, progress: Option<ReadProgress>, rows: usize) {
        let request = ReadRequest { progress, ..self.request(writer, rows) };
        let (rules, hidden) = (writer.settings.rules.clone(), writer.tables.hidden(&self.table));
        // A stored cursor may hold only values that the records show.
        let may_store = Arc::new(move |table: &Table, index| {
            rules.layout(table, &hidden, None, &[]).is_ok_and(|layout| layout.shows_column(index))
        });
        self.filtered = request.filter.is_some().then(|| request.clone());
        let mysql = self.connection(writer.io);
        let pending = mysql.begin(|reply| MysqlRequest::ReadChunk { request, may_store, reply });
        self.awaited = Awaited::Chunk(pending);
    }

    /// `needs_exact_view` says that it must be known of each change whether the scan contains it.
    pub fn scan(&mut self, writer: &Writer<'_>, needs_exact_view: bool) {
        let request = self.request(writer, 0);
        let opening = if needs_exact_view { self.opening } else { ViewOpening::AtOnce };
        (self.filtered, self.has_scanned) =
            (request.filter.is_some().then(|| request.clone()), false);
        let mysql = self.connection(writer.io);
        let pending = mysql.begin(|reply| MysqlRequest::Scan { request, opening, reply });
        self.awaited = Awaited::Scan(pending);
    }

    /// Forgets the read that is under way, and any rows that have not been taken.
    pub fn discard(&mut self) {
        self.awaited = Awaited::Nothing;
        self.answers.clear();
    }

    /// Receives the next answers, unless some are waiting to be taken. If that has just brought chunks
    /// which do not end the table, it returns the next read, which can then be asked for at once.
    pub fn receive_chunk(&mut self) -> Option<NextChunk> {
        if !self.answers.is_empty() {
            return None;
        }
        self.answer_asked_in = self.asked_in;
        self.receive();
        let Answer::Read(chunk) = self.answers.back()? else { return None };
        Some(NextChunk { progress: chunk.next.clone()?, rows: chunk.next_rows })
    }

    /// The next answer that was received, once the stream has `reached` all the changes that it shows.
    pub fn due_answer(&self, reached: LogPosition) -> Option<&Answer> {
        self.answers.front().filter(|answer| match answer {
            // Far from the binlog's end, a window would only fill up. And the stream may yet show
            // that the table needs no snapshot.
            Answer::Surveyed { log_end, .. } => *log_end <= reached,
            Answer::Read(chunk) => chunk.high_watermark <= reached,
            Answer::Scanned { part, .. } => part.high_watermark <= reached,
            _ => true,
        })
    }

    /// Removes the [`due_answer`](Self::due_answer).
    pub fn take_answer(&mut self, reached: LogPosition) -> Option<Answer> {
        self.has_scanned |= matches!(self.due_answer(reached)?, Answer::Scanned { .. });
        self.answers.pop_front()
    }

    fn receive(&mut self) -> Option<()> {
        let is_first = !self.has_scanned;
        let answers = match &mut self.awaited {
            Awaited::Nothing => return None,
            Awaited::Task(task) => Ok(vec![task.poll()?]),
            Awaited::Chunk(pending) => pending.try_take()?.map(|outcome| match outcome {
                ChunkOutcome::NeedsScan { has_key } => vec![Answer::NeedsScan { has_key }],
                ChunkOutcome::Chunks(chunks) => chunks.into_iter().map(Answer::Read).collect(),
            }),
            Awaited::Scan(pending) => {
                pending.try_take()?.map(|part| vec![Answer::Scanned { part, is_first }])
            }
        };
        if !matches!(answers.as_deref(), Ok([Answer::Scanned { part, .. }]) if !part.is_last) {
            self.awaited = Awaited::Nothing;
        }
        match answers {
            Ok(answers) => self.answers.extend(answers),
            Err(error) => self.probe_filter(error),
        }
        Some(())
    }

    /// Reads one row with no filter, to tell a fault of the filter from a fault of the table.
    fn probe_filter(&mut self, error: SourceError) {
        let is_refusal = matches!(error, SourceError::Rejected(_) | SourceError::Denied(_));
        let request = self.filtered.take().filter(|_| is_refusal);
        let Some((request, mysql)) = request.zip(self.connection.clone()) else {
            return self.answers.push_back(Answer::ReadFailed(error));
        };
        let request = ReadRequest { filter: None, readers: 1, max_rows: 1, ..request };
        self.awaited = Awaited::Task(Task::new(async move {
            let may_store = request.columns.clone();
            match mysql.ask(|reply| MysqlRequest::ReadChunk { request, may_store, reply }).await {
                Ok(_) => Answer::FilterFailed(error),
                Err(error) => Answer::ReadFailed(error),
            }
        }));
        self.receive();
    }
}

impl Answer {
    /// The rows that the answer brings, and their definition.
    pub fn rows(&self) -> Option<(&Arc<TableDescription>, &Rows)> {
        match self {
            Self::Read(chunk) => Some((&chunk.description, &chunk.rows)),
            Self::Scanned { part, .. } => Some((&part.description, &part.rows)),
            _ => None,
        }
    }
}

async fn survey(
    mysql: &Connection,
    table: TableName,
    server_uuid: String,
    described_after: Option<TransactionSet>,
) -> Result<Answer, SourceError> {
    // They are queued together, since a task moves on only once for each turn of the session's loop.
    let mut identity = mysql.begin(|reply| MysqlRequest::CheckIdentity(server_uuid, reply));
    // The server sends DDL to its replicas before its catalogue shows the effect.
    let described = described_after.map(|done| {
        let is_visible = mysql.begin(|reply| MysqlRequest::HasExecuted(done, reply));
        (is_visible, mysql.begin(|reply| MysqlRequest::Describe(table.clone(), reply)))
    });
    let mut rows = mysql.begin(|reply| MysqlRequest::EstimateRows(table, reply));
    let mut log_end = mysql.begin(MysqlRequest::LogEnd);
    identity.answer().await??;
    let log_end = log_end.answer().await??;
    let mut description = None;
    if let Some((mut is_visible, mut described)) = described {
        if !is_visible.answer().await?? {
            return Err(SourceError::not_yet_visible());
        }
        match described.answer().await? {
            // The stream must first show whether another table has taken the name.
            Err(SourceError::NoSuchTable(_)) => {
                return Ok(Answer::Surveyed { log_end, rows: 0, description });
            }
            described => description = Some(Arc::new(described?)),
        }
    }
    Ok(Answer::Surveyed { rows: rows.answer().await??, log_end, description })
}
