//! What a chunk and a scan have in common: the guards before reading, and the reading.

use mysql_async::prelude::Queryable;
use rowcast_casting::TableName;
use rowcast_casting::sql::stays_in_parentheses;

use super::{Request, Rows};
use crate::client::{quoted, quoted_table};
use crate::{Described, Mysql, SourceError};

impl Mysql {
    /// Has the server judge a filter, without reading a row.
    pub fn check_filter(&mut self, table: &TableName, filter: &str) -> Result<(), SourceError> {
        let sql = format!(
            "SELECT 1 FROM {} WHERE {} LIMIT 0",
            quoted_table(table),
            condition(Some(filter))?
        );
        self.execute("START TRANSACTION READ ONLY")?;
        self.select(&sql, || usize::MAX, |_, _| Ok(true))?;
        self.execute("COMMIT")
    }

    /// Binlog positions mean nothing on another server.
    pub fn check_identity(&mut self, server_uuid: &str) -> Result<(), SourceError> {
        if self.query_one::<String>("SELECT @@server_uuid")? != server_uuid {
            return Err(SourceError::Moved);
        }
        Ok(())
    }

    /// MySQL sends a transaction to its replicas before its own readers can see it.
    pub(super) fn await_visible(&mut self, request: &Request) -> Result<(), SourceError> {
        self.check_identity(&request.server_uuid)?;
        if !self.has_executed(&request.visible)? {
            return Err(SourceError::Unavailable(
                "the server does not yet show all that its binlog holds".into(),
            ));
        }
        Ok(())
    }

    /// Runs `sql` and gives `each` its rows in parts of about `max_bytes`, saying which is the
    /// last. If `each` returns false, the rest is read and dropped.
    pub(super) fn select(
        &mut self,
        sql: &str,
        mut max_bytes: impl FnMut() -> usize,
        mut each: impl FnMut(Rows, bool) -> Result<bool, SourceError>,
    ) -> Result<(), SourceError> {
        let (connection, waiter) = self.parts()?;
        let statement = waiter.wait(async { Ok(connection.prep(sql).await?) })?;
        let mut result = waiter.wait(async { Ok(connection.exec_iter(&statement, ()).await?) })?;
        // One row is read ahead, so that the last part is known as such while it has rows.
        let mut next = waiter.wait(async { Ok(result.next().await?) })?;
        loop {
            let (mut rows, max_bytes) = (Rows::default(), max_bytes());
            let is_last = waiter.wait(async {
                while let Some(row) = next.take() {
                    rows.push(&row);
                    rows.make_room(max_bytes);
                    drop(row);
                    next = result.next().await?;
                    if rows.size() >= max_bytes {
                        return Ok(next.is_none());
                    }
                }
                Ok(true)
            })?;
            if !each(rows, is_last)? || is_last {
                break;
            }
        }
        waiter.wait(async { Ok(result.drop_result().await?) })?;
        waiter.wait(async { Ok(connection.close(statement).await?) })
    }
}

/// Names every column, since `*` omits the invisible ones.
pub(super) fn select_list(described: &Described, request: &Request) -> String {
    let table = &described.table;
    let wanted = |index| table.key.contains(&index) || (request.columns)(table, index);
    let names = (0..)
        .zip(&table.columns)
        .map(|(index, column)| if wanted(index) { quoted(&column.name) } else { "NULL".into() });
    names.collect::<Vec<_>>().join(", ")
}

pub(super) fn condition(filter: Option<&str>) -> Result<String, SourceError> {
    match filter {
        None => Ok("TRUE".into()),
        Some(filter) if stays_in_parentheses(filter) => Ok(format!("({filter}\n)")),
        Some(_) => Err(SourceError::Rejected(
            "a filter must be one expression, with its quotes and parentheses closed and no ';' or '?'".into(),
        )),
    }
}
