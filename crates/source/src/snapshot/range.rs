//! Reads one range of an index, with one query in a short transaction.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Duration;

use mysql_common::row::Row;
use rowcast_engine::mysql::{
    Chunk, ChunkOutcome, ReadProgress, ReadRequest, Rows, SourceError, TableDescription,
    quoted_table,
};

use super::keyset::Keyset;
use super::lookup;
use super::selection::Selection;
use crate::client::Mysql;
use crate::server::state::end_of;
use crate::session::long_timeouts;

/// Where a reader's range starts, and who is to learn where it ends.
pub(super) struct Bounds {
    pub start: Start,
    pub next: Option<Sender<ReadProgress>>,
}

pub(super) enum Start {
    /// At the request's progress.
    Requested,
    /// Where the reader before this one says that its own range ends.
    Passed(Receiver<ReadProgress>),
}

/// The rows of a range, in parts. Each part comes with where the rest of the table starts.
struct Range {
    parts: Vec<(Rows, Option<ReadProgress>)>,
    /// Whether the range was read up to the key that was passed to the next reader.
    reaches_next: bool,
}

/// The pieces of the queries along one index.
struct Query<'a> {
    request: &'a ReadRequest,
    keyset: &'a Keyset<'a>,
    selection: Selection<'a>,
    from: String,
}

impl Mysql {
    /// It also says whether the range was read up to the key that was passed to the next reader.
    pub(super) fn read_range(
        &mut self,
        request: &ReadRequest,
        bounds: Bounds,
    ) -> Result<(ChunkOutcome, bool), SourceError> {
        // Reconnecting releases the transaction's lock. The read's error is the one to report.
        self.try_range(request, bounds).inspect_err(|_| drop(self.reconnect()))
    }

    fn try_range(
        &mut self,
        request: &ReadRequest,
        bounds: Bounds,
    ) -> Result<(ChunkOutcome, bool), SourceError> {
        let options = &self.read_options.clone();
        // With a time limit, the server ends the statement even if this process dies. If a watcher
        // cannot connect, the limit alone must protect the application.
        let limit = match self.connect_watcher(request) {
            Ok(()) => self.endpoint().query_timeout,
            Err(_) => options.longest_hold,
        };
        // A read never waits for Kafka, so a silent client has frozen or lost the network.
        let begin = format!(
            "SET SESSION {}, wait_timeout = {seconds}, net_write_timeout = {seconds}; \
             START TRANSACTION READ ONLY",
            self.dialect().time_limit(limit.max(Duration::from_millis(1))),
            seconds = options.longest_hold.as_secs().clamp(2, 3600),
        );
        let (description, read, status) = self.watched(request, options, |mysql, _| {
            let description = mysql.begin_read(request, &begin)?;
            let progress = match bounds.start {
                Start::Requested => request.progress.clone(),
                Start::Passed(start) => start.recv().ok(),
            };
            let keyset = Keyset::choose(&description, progress.as_ref(), &options.may_store);
            let read = match keyset.filter(|_| progress.is_some() || request.progress.is_none()) {
                Some(keyset) => {
                    let query = Query::new(request, &description, &keyset)?;
                    Some((mysql.select_range(&query, progress, bounds.next)?, keyset.columns()))
                }
                None => None,
            };
            let (settings, dialect) = (mysql.defaults.own_settings(), mysql.dialect());
            let (timeouts, status) = (long_timeouts(dialect), dialect.show_log_status());
            let end = format!("SET SESSION {timeouts}, {settings}; COMMIT; {status}");
            Ok((description, read, mysql.query_one::<Row>(&end)?))
        })?;
        let Some((Range { parts, reaches_next }, cursor_columns)) = read else {
            let has_key = !description.table.key.is_empty();
            return Ok((ChunkOutcome::NeedsScan { has_key }, false));
        };
        let (count, size) = parts
            .iter()
            .fold((0, 0), |(count, size), (it, _)| (count + it.len(), size + it.size()));
        // Aim at nine tenths of the limit: the server sends the rows beyond it in vain.
        let fitting = count.saturating_mul(request.max_bytes / 10 * 9).checked_div(size);
        let next_rows =
            fitting.unwrap_or(request.max_rows).clamp(1, request.max_rows.saturating_mul(8));
        let high_watermark = end_of(&status)?;
        let chunks = parts.into_iter().map(|(rows, next)| Chunk {
            description: Arc::clone(&description),
            rows,
            next,
            cursor_columns: cursor_columns.clone(),
            next_rows,
            high_watermark,
        });
        Ok((ChunkOutcome::Chunks(chunks.collect()), reaches_next))
    }

    fn select_range(
        &mut self,
        query: &Query<'_>,
        progress: Option<ReadProgress>,
        next_reader: Option<Sender<ReadProgress>>,
    ) -> Result<Range, SourceError> {
        let (Query { request, keyset, .. }, fingerprint) = (query, query.keyset.fingerprint());
        let progress = progress.filter(|it| it.fingerprint == fingerprint);
        let mut passed = None;
        if let Some((progress, next_reader)) = progress.as_ref().zip(next_reader)
            && let Some(cursor) = self.end_of_range(query, progress)?
        {
            passed = Some(ReadProgress { cursor, ..progress.clone() });
            passed.take_if(|start| next_reader.send(start.clone()).is_err());
        }
        let start = progress.as_ref().map_or(&[][..], |it| &it.cursor);
        let last = passed.as_ref().map(|it| &it.cursor).or(progress.as_ref().map(|it| &it.end));
        let last = last.map_or(&[][..], Vec::as_slice);
        let has_only_real_dates = [start, last].iter().all(|key| keyset.has_only_real_dates(key));
        self.evaluate_as_application(&query.selection, has_only_real_dates)?;
        let (sql, mut parts, mut is_whole) = (query.rows(start, last)?, Vec::new(), false);
        let mut size = 0;
        self.select(&sql, request.chunk_bytes.min(request.max_bytes), |rows, is_last| {
            (size, is_whole) = (size + rows.size(), is_last);
            parts.push(rows);
            Ok((size < request.max_bytes)
                .then(|| request.chunk_bytes.min(request.max_bytes - size)))
        })?;
        let has_more = !is_whole || parts.iter().map(Rows::len).sum::<usize>() == request.max_rows;
        let end = match &progress {
            Some(progress) => progress.end.clone(),
            None if has_more && request.lookup.is_none() => self.last_key(query)?,
            None => Vec::new(),
        };
        let after = |rows: Rows| {
            let cursor = rows.iter().next_back().map(|row| keyset.key_of(row)).transpose()?;
            let (fingerprint, end) = (fingerprint.clone(), end.clone());
            Ok((rows, cursor.map(|cursor| ReadProgress { fingerprint, cursor, end })))
        };
        let mut parts = parts.into_iter().map(after).collect::<Result<Vec<_>, SourceError>>()?;
        let Some((_, next)) = parts.last_mut() else { return Err(SourceError::unexpected_reply()) };
        match has_more {
            true => _ = next.take_if(|it| it.cursor == it.end),
            false => next.clone_from(&passed),
        }
        if next.is_some() && *next == progress {
            return Err(SourceError::Rejected(
                "the server does not order the table's key as it compares it".into(),
            ));
        }
        let reaches_next = next.is_some() && !has_more;
        Ok(Range { parts, reaches_next })
    }

    /// The key at which a range from `progress` is full, if the table goes on beyond it.
    fn end_of_range(
        &mut self,
        Query { request, keyset, from, .. }: &Query<'_>,
        progress: &ReadProgress,
    ) -> Result<Option<Vec<String>>, SourceError> {
        // The range is a little short of the limit on rows, which leaves room for new ones.
        let skipped = (request.max_rows - request.max_rows / 16).saturating_sub(2);
        let Some(key) = keyset.text_list() else { return Ok(None) };
        let sql = format!(
            "SELECT {key} FROM {from} WHERE {} AND {} ORDER BY {} LIMIT 2 OFFSET {skipped}",
            keyset.after(&progress.cursor, false)?,
            keyset.up_to(&progress.end, false)?,
            keyset.order(false),
        );
        let Ok([last, _next]) = <[Row; 2]>::try_from(self.query(&sql)?) else { return Ok(None) };
        Ok((0..last.len()).map(|index| last.get_opt(index)?.ok()).collect())
    }

    /// The table's last key. Later keys come through the binlog.
    fn last_key(
        &mut self,
        Query { keyset, from, selection, .. }: &Query<'_>,
    ) -> Result<Vec<String>, SourceError> {
        let (key, order) = (keyset.select_list(selection.is_in_local_time), keyset.order(true));
        let mut last = Vec::new();
        self.select(
            &format!("SELECT {key} FROM {from} ORDER BY {order} LIMIT 1"),
            1,
            |rows, _| {
                last = rows.iter().next().map_or(Ok(Vec::new()), |row| keyset.key_of(row))?;
                Ok(None)
            },
        )?;
        Ok(last)
    }
}

impl<'a> Query<'a> {
    fn new(
        request: &'a ReadRequest,
        description: &'a TableDescription,
        keyset: &'a Keyset<'a>,
    ) -> Result<Self, SourceError> {
        let hint = match &request.lookup {
            Some(it) if !keyset.columns().starts_with(&lookup::columns(it, description)?) => {
                keyset.hint_against()
            }
            _ => keyset.hint(),
        };
        let from = format!("{} {hint}", quoted_table(&request.table));
        Ok(Self { request, keyset, selection: Selection::new(description, request)?, from })
    }

    /// Selects the rows after `start` and up to `last`, each with its key at its end.
    fn rows(&self, start: &[String], last: &[String]) -> Result<String, SourceError> {
        let Self { request, keyset, selection, from } = self;
        let is_local = selection.is_in_local_time;
        Ok(format!(
            "SELECT {}, {} FROM {from} WHERE {} AND {} AND {} ORDER BY {} LIMIT {}",
            selection.columns(),
            keyset.select_list(is_local),
            keyset.after(start, is_local)?,
            match &request.lookup {
                Some(it) => lookup::condition(it, selection.description, is_local)?,
                None => keyset.up_to(last, is_local)?,
            },
            selection.condition,
            keyset.order(false),
            request.max_rows,
        ))
    }
}
