//! Sends statements and reads their results, and tells a slow statement from a lost connection.
//!
//! A statement may rightly take many minutes, and MySQL sends nothing meanwhile. So after a silence,
//! a second connection asks the server whether it is still running a statement for the first.
//!
//! A command is sent only once the one before it is answered, since some proxies lose commands that
//! overlap. Several statements in one command save the round trips instead.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::packets::Column;
use mysql_common::row::{Row, new_row};
use mysql_common::value::Value;
use rowcast_decoder::Reader;
use rowcast_engine::mysql::Rows;

use super::binary_row::RowDecoder;
use super::handshake;
use super::packets::{Message, Packets, check};
use crate::dialect::Dialect;
use crate::endpoint::Endpoint;
use crate::error::WireError;

const COM_QUIT: u8 = 1;
const COM_QUERY: u8 = 3;
const COM_STMT_PREPARE: u8 = 0x16;
const COM_STMT_EXECUTE: u8 = 0x17;
const COM_STMT_CLOSE: u8 = 0x19;
const MORE_RESULTS: u16 = 8;
/// MySQL's own limit on the columns of a table, and as many again for its key.
const MAX_COLUMNS: usize = 8192;

/// A connection that is logged in.
pub(crate) struct Connection {
    packets: Packets,
    pub endpoint: Endpoint,
    pub dialect: Dialect,
    /// The id that `KILL` takes. It is `None` until the session is set up.
    pub id: Option<u64>,
    /// Whether a part of an answer is unread, so that no further command can be sent.
    is_busy: bool,
    /// When the present wait for the server began, and how long it may last.
    wait: (Instant, Duration),
}

/// A prepared statement whose rows are on their way.
pub(crate) struct Execution {
    statement: u32,
    decoder: RowDecoder,
    /// A row that has been received and not yet decoded.
    next: Option<Message>,
}

impl Connection {
    pub fn open(endpoint: &Endpoint) -> Result<Self, WireError> {
        let (packets, dialect) = handshake::connect(endpoint)?;
        let wait = (Instant::now(), Duration::ZERO);
        Ok(Self { packets, endpoint: endpoint.clone(), dialect, id: None, is_busy: false, wait })
    }

    /// Runs one or more statements, and returns the rows of those that give a result, by statement.
    pub fn query(&mut self, sql: &str, limit: Duration) -> Result<Vec<Vec<Row>>, WireError> {
        self.command(COM_QUERY, sql.as_bytes(), limit)?;
        let mut results = Vec::new();
        while self.is_busy {
            let first = self.message()?;
            let mut fields = Reader::new(self.packets.bytes_of(&first));
            let status = match fields.packed_len()? {
                0 => {
                    let (_affected_rows, _last_id) = (fields.packed()?, fields.packed()?);
                    fields.u16()?
                }
                count => {
                    let columns = self.columns(count)?;
                    self.text_rows(&columns.into(), results.push_mut(Vec::new()))?
                }
            };
            self.is_busy = status & MORE_RESULTS != 0;
        }
        Ok(results)
    }

    /// Has the server check a statement, and does not run it.
    pub fn check_statement(&mut self, sql: &str) -> Result<(), WireError> {
        let statement = self.prepare(sql)?;
        self.close_statement(statement)
    }

    /// Starts a `SELECT`. It is prepared, since only the binary protocol gives every value exactly.
    pub fn execute(&mut self, sql: &str) -> Result<Execution, WireError> {
        const NO_CURSOR_AND_ONE_RUN: [u8; 5] = [0, 1, 0, 0, 0];
        let statement = self.prepare(sql)?;
        let arguments = [&statement.to_le_bytes()[..], &NO_CURSOR_AND_ONE_RUN].concat();
        self.command(COM_STMT_EXECUTE, &arguments, self.endpoint.query_timeout)?;
        let first = self.message()?;
        let count = Reader::new(self.packets.bytes_of(&first)).packed_len()?;
        let decoder = RowDecoder::new(&self.columns(count)?);
        Ok(Execution { statement, decoder, next: self.next_row()? })
    }

    /// The next rows, up to the one that takes them to `max_bytes`.
    pub fn fetch(
        &mut self,
        execution: &mut Execution,
        max_bytes: usize,
    ) -> Result<Rows, WireError> {
        self.wait.0 = Instant::now();
        let mut rows = Rows::new(execution.decoder.width());
        while let Some(row) = execution.next.take_if(|_| rows.is_empty() || rows.size() < max_bytes)
        {
            let decoded = execution.decoder.decode(self.packets.bytes_of(&row), &mut rows);
            decoded.map_err(WireError::server)?;
            drop(row);
            rows.reserve_for(max_bytes);
            execution.next = self.next_row()?;
        }
        Ok(rows)
    }

    /// Reads and drops the rows that are left, and frees the statement.
    pub fn finish(&mut self, mut execution: Execution) -> Result<(), WireError> {
        while execution.next.take().is_some() {
            execution.next = self.next_row()?;
        }
        self.close_statement(execution.statement)
    }

    /// Says goodbye, so that the server does not count an aborted client. Every later command fails.
    pub fn close(&mut self) {
        let _ = self.command(COM_QUIT, &[], Duration::ZERO);
        self.packets.socket.shut_down();
    }

    fn prepare(&mut self, sql: &str) -> Result<u32, WireError> {
        self.command(COM_STMT_PREPARE, sql.as_bytes(), self.endpoint.query_timeout)?;
        let first = self.message()?;
        let mut fields = Reader::new(self.packets.bytes_of(&first));
        let (_status, statement) = (fields.u8()?, fields.u32()?);
        let (columns, parameters) = (fields.u16()?, fields.u16()?);
        for count in [parameters, columns].into_iter().filter(|&count| count > 0) {
            self.columns(count.into())?;
        }
        self.is_busy = false;
        Ok(statement)
    }

    /// The server does not answer this command.
    fn close_statement(&mut self, statement: u32) -> Result<(), WireError> {
        self.command(COM_STMT_CLOSE, &statement.to_le_bytes(), Duration::ZERO)?;
        self.is_busy = false;
        Ok(())
    }

    fn command(&mut self, code: u8, arguments: &[u8], limit: Duration) -> Result<(), WireError> {
        if std::mem::replace(&mut self.is_busy, true) {
            return Err(WireError::network("connection closed"));
        }
        self.wait = (Instant::now(), limit);
        self.packets.command(&[&[code], arguments].concat())
    }

    /// Reads the definitions of a result's columns, and the message that ends them.
    fn columns(&mut self, count: usize) -> Result<Vec<Column>, WireError> {
        if !(1..=MAX_COLUMNS).contains(&count) {
            return Err(WireError::unexpected_reply());
        }
        let mut columns = Vec::with_capacity(count);
        for _ in 0..count {
            let definition = self.message()?;
            columns.push(column(self.packets.bytes_of(&definition))?);
        }
        let end = self.message()?;
        status_at_end(self.packets.bytes_of(&end))
            .map(|_| columns)
            .ok_or_else(WireError::unexpected_reply)
    }

    /// Returns the server's status after the last row.
    fn text_rows(
        &mut self,
        columns: &Arc<[Column]>,
        rows: &mut Vec<Row>,
    ) -> Result<u16, WireError> {
        const NULL: u8 = 0xfb;
        loop {
            let message = self.message()?;
            let bytes = self.packets.bytes_of(&message);
            if let Some(status) = status_at_end(bytes) {
                return Ok(status);
            }
            let mut fields = Reader::new(bytes);
            let values = columns.iter().map(|_| match fields.rest() {
                [NULL, ..] => fields.u8().map(|_| Value::NULL),
                _ => fields.packed_bytes().map(Value::from),
            });
            rows.push(new_row(values.collect::<Result<_, _>>()?, columns.clone()));
        }
    }

    #[inline]
    fn next_row(&mut self) -> Result<Option<Message>, WireError> {
        let message = self.message()?;
        self.is_busy = status_at_end(self.packets.bytes_of(&message)).is_none();
        Ok(self.is_busy.then_some(message))
    }

    /// The next message of the answer. An error packet ends the answer, and becomes an error.
    #[inline]
    fn message(&mut self) -> Result<Message, WireError> {
        loop {
            let Some(message) = self.packets.next_buffered()? else {
                self.await_bytes()?;
                continue;
            };
            check(self.packets.bytes_of(&message)).inspect_err(|_| self.is_busy = false)?;
            return Ok(message);
        }
    }

    /// Blocks until bytes come, the time limit passes, or the connection proves to be lost.
    fn await_bytes(&mut self) -> Result<(), WireError> {
        let ((start, limit), read_timeout) = (self.wait, self.endpoint.read_timeout);
        let (mut silent_since, mut seemed_lost) = (Instant::now(), false);
        loop {
            let Some(left) = limit.checked_sub(start.elapsed()) else {
                return Err(WireError::timed_out(limit));
            };
            if self.packets.receive(left.min(read_timeout / 2))? {
                return Ok(());
            }
            if start.elapsed() < limit && silent_since.elapsed() >= read_timeout / 2 {
                // It must seem lost twice in a row, since the answer may be on its way.
                let seems_lost = self.id.is_some_and(|id| !is_server_working(&self.endpoint, id));
                if std::mem::replace(&mut seemed_lost, seems_lost) && seems_lost {
                    let cause = format!("a connection was silent for {read_timeout:?}");
                    return Err(WireError::network(cause));
                }
                silent_since = Instant::now();
            }
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}

impl Execution {
    pub fn has_rows_left(&self) -> bool {
        self.next.is_some()
    }
}

/// Whether the server is running a statement for the connection with this id. A server that refuses
/// the question, as when it has too many connections, is alive and so counts as working.
fn is_server_working(endpoint: &Endpoint, id: u64) -> bool {
    let sql = format!(
        "SELECT 1 FROM information_schema.processlist WHERE id = {id} AND id <> CONNECTION_ID() \
         AND command <> 'Sleep' AND command NOT LIKE 'Binlog%' LIMIT 1"
    );
    match Connection::open(endpoint).and_then(|mut it| it.query(&sql, endpoint.connect_timeout)) {
        Ok(results) => results.iter().any(|rows| !rows.is_empty()),
        Err(error) => error.is_from_server(),
    }
}

/// The server's status, if the message ends a list of columns or rows. A row can begin with the
/// same byte, but is then longer.
#[inline]
fn status_at_end(message: &[u8]) -> Option<u16> {
    let [0xfe, _, _, low, high] = *message else { return None };
    Some(u16::from_le_bytes([low, high]))
}

pub(super) fn column(definition: &[u8]) -> Result<Column, WireError> {
    let mut fields = Reader::new(definition);
    // The catalogue, the database and two names of the table come first.
    for _ in 0..4 {
        fields.packed_bytes()?;
    }
    let (name, _name_in_table) = (fields.packed_bytes()?, fields.packed_bytes()?);
    let _size_charset_and_length = fields.take(7)?;
    let kind = ColumnType::try_from(fields.u8()?).map_err(|_| WireError::unexpected_reply())?;
    Ok(Column::new(kind).with_name(name).with_flags(ColumnFlags::from_bits_truncate(fields.u16()?)))
}
