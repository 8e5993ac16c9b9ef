use std::sync::Arc;

use super::keyset::Keyset;
use super::select::Selection;
use super::{Chunk, Outcome, Progress, ReadOptions, Request, Rows};
use crate::client::quoted_table;
use crate::session::LONG_TIMEOUTS;
use crate::{Described, Mysql, SourceError};

impl Mysql {
    /// Reads the rows that follow the request's progress, in key order. It starts from the first
    /// row if the key is no longer the one that the progress was made along.
    pub fn read_chunk(&mut self, request: &Request) -> Result<Outcome, SourceError> {
        let outcome = self.try_chunk(request, &self.read_options.clone());
        // The transaction must not keep its lock, and the first error is the one that says why.
        outcome.inspect_err(|_| drop(self.reconnect()))
    }

    fn try_chunk(
        &mut self,
        request: &Request,
        options: &ReadOptions,
    ) -> Result<Outcome, SourceError> {
        // The server ends the statement by itself, should this process die. If there is no
        // connection to spare for a watcher, that limit is also what protects the application.
        let limit = match self.connect_watcher(request) {
            Ok(()) => self.endpoint().query_timeout,
            Err(_) => options.longest_hold,
        };
        self.await_visible(request)?;
        self.engine_of_base_table(&request.table)?;
        // A chunk never waits for Kafka, so silence means that we froze or lost the network.
        self.execute(&format!(
            "SET SESSION max_execution_time = {}, wait_timeout = {seconds}, net_write_timeout = {seconds}; \
             START TRANSACTION READ ONLY",
            limit.as_millis().clamp(1, u32::MAX.into()),
            seconds = options.longest_hold.as_secs().clamp(2, 3600),
        ))?;
        let (described, read) = self.watched(request, options, |mysql, _| {
            // The metadata lock keeps DDL from coming between the definition and the rows.
            mysql.hold_definition(request, options)?;
            let described = Arc::new(mysql.describe(&request.table)?);
            let keyset = Keyset::choose(&described, request.progress.as_ref(), &options.may_store);
            let read = match keyset {
                Some(it) => Some((mysql.read_range(request, &described, &it)?, it.columns())),
                None => None,
            };
            let usual = mysql.defaults.usual();
            mysql.execute(&format!("SET SESSION {LONG_TIMEOUTS}, {usual}; COMMIT"))?;
            Ok((described, read))
        })?;
        let Some(((rows, next), cursor_columns)) = read else {
            return Ok(Outcome::NeedsScan { has_key: !described.table.key.is_empty() });
        };
        // Aim below the limit: rows past it are sent in vain.
        let fitting = rows.len().saturating_mul(request.max_bytes / 10 * 9) / rows.size().max(1);
        let next_rows = fitting.clamp(1, request.max_rows.saturating_mul(8));
        let fence = self.log_end()?;
        Ok(Outcome::Chunk(Chunk { described, rows, next, cursor_columns, next_rows, fence }))
    }

    fn read_range(
        &mut self,
        request: &Request,
        described: &Described,
        keyset: &Keyset<'_>,
    ) -> Result<(Rows, Option<Progress>), SourceError> {
        let (selection, fingerprint) = (Selection::new(described, request)?, keyset.fingerprint());
        let from = format!("{} {}", quoted_table(&request.table), keyset.hint());
        let (start, end) =
            match request.progress.as_ref().filter(|made| made.fingerprint == fingerprint) {
                Some(made) => (Some(&made.cursor), made.end.clone()),
                None => {
                    let (key, order) = (keyset.select_list(false), keyset.order(true));
                    let sql = format!("SELECT {key} FROM {from} ORDER BY {order} LIMIT 1");
                    let (last, _) = self.select_part(&sql, usize::MAX)?;
                    let Some(end) = last.iter().next().map(|row| keyset.read(row)) else {
                        return Ok((last, None));
                    };
                    (None, end)
                }
            };
        let has_only_real_dates =
            start.into_iter().chain([&end]).all(|key| keyset.has_only_real_dates(key));
        self.evaluate_as_application(&selection, has_only_real_dates)?;
        let is_local = selection.is_in_local_time;
        let sql = format!(
            "SELECT {}, {} FROM {from} WHERE {} AND {} AND {} ORDER BY {} LIMIT {}",
            selection.columns(),
            keyset.select_list(is_local),
            start.map_or(Ok("TRUE".into()), |start| keyset.after(start, is_local))?,
            keyset.up_to(&end, is_local)?,
            selection.condition,
            keyset.order(false),
            request.max_rows,
        );
        let (rows, is_whole) = self.select_part(&sql, request.max_bytes)?;
        let cursor = rows.iter().next_back().map(|row| keyset.read(row));
        let has_more = !is_whole || rows.len() == request.max_rows;
        let next = cursor.filter(|cursor| has_more && *cursor != end).map(|cursor| Progress {
            fingerprint,
            cursor,
            end,
        });
        if next.is_some() && next == request.progress {
            return Err(SourceError::Rejected(
                "the server does not order the table's key as it compares it".into(),
            ));
        }
        Ok((rows, next))
    }

    /// The first `max_bytes` of a result, and whether that is all of it.
    fn select_part(&mut self, sql: &str, max_bytes: usize) -> Result<(Rows, bool), SourceError> {
        let mut first = (Rows::default(), true);
        self.select(
            sql,
            || max_bytes,
            |rows, is_last| {
                first = (rows, is_last);
                Ok(false)
            },
        )?;
        Ok(first)
    }
}
