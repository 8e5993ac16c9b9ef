use std::sync::Arc;

use super::keyset::Keyset;
use super::select::{condition, select_list};
use super::{Chunk, Outcome, Progress, Request, Rows};
use crate::client::quoted_table;
use crate::{Described, Mysql, SourceError};

impl Mysql {
    /// Reads the rows that follow the request's progress, in key order. It starts from the first
    /// row if the key is no longer the one that the progress was made along.
    ///
    /// After an error the connection may be in a transaction or a result, so drop it.
    pub fn read_chunk(&mut self, request: &Request) -> Result<Outcome, SourceError> {
        self.await_visible(request)?;
        // Its metadata lock keeps DDL from coming between the definition and the rows.
        self.execute("START TRANSACTION READ ONLY")?;
        let described = Arc::new(self.describe(&request.table)?);
        let read = Keyset::of(&described)
            .map(|keyset| self.read_range(request, &described, &keyset))
            .transpose()?;
        self.execute("COMMIT")?;
        let Some((rows, next)) = read else {
            return Ok(Outcome::NeedsScan { has_key: !described.table.key.is_empty() });
        };
        // Aim below the limit: rows past it are sent in vain.
        let fitting = rows.len().saturating_mul(request.max_bytes / 10 * 9) / rows.size().max(1);
        let next_rows = fitting.clamp(1, request.max_rows.saturating_mul(8));
        Ok(Outcome::Chunk(Chunk { described, rows, next, next_rows, fence: self.log_end()? }))
    }

    fn read_range(
        &mut self,
        request: &Request,
        described: &Described,
        keyset: &Keyset<'_>,
    ) -> Result<(Rows, Option<Progress>), SourceError> {
        let (key, fingerprint) = (keyset.select_list(), keyset.fingerprint());
        let from = format!("{} {}", quoted_table(&request.table), keyset.hint());
        let (after, end) =
            match request.progress.as_ref().filter(|made| made.fingerprint == fingerprint) {
                Some(made) => (keyset.after(&made.cursor)?, made.end.clone()),
                None => {
                    let sql =
                        format!("SELECT {key} FROM {from} ORDER BY {} LIMIT 1", keyset.order(true));
                    let (last, _) = self.select_part(&sql, usize::MAX)?;
                    let Some(end) = last.iter().next().map(|row| keyset.read(row)) else {
                        return Ok((last, None));
                    };
                    ("TRUE".into(), end)
                }
            };
        let sql = format!(
            "SELECT {}, {key} FROM {from} WHERE {after} AND {} AND {} ORDER BY {} LIMIT {}",
            select_list(described, request),
            keyset.up_to(&end)?,
            condition(request.filter.as_deref())?,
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
