//! What a chunk and a scan have in common: the guards before reading, and the reading.

use mysql_async::prelude::Queryable;
use rowcast_casting::sql::stays_in_parentheses;
use rowcast_casting::{Column, ColumnMeta, TableName};

use super::{Request, Rows};
use crate::client::{quoted, quoted_table};
use crate::{Described, Mysql, SourceError};

/// The columns and the rows that a request takes of a table.
pub(super) struct Selection<'a> {
    described: &'a Described,
    wanted: Vec<usize>,
    pub condition: String,
    /// A virtual column and a filter are evaluated by the session that reads. They must mean what
    /// they mean to the application, so such a read runs in the application's time zone.
    pub is_in_local_time: bool,
}

impl<'a> Selection<'a> {
    pub fn new(described: &'a Described, request: &Request) -> Result<Self, SourceError> {
        let table = &described.table;
        let is_wanted =
            |index: &usize| table.key.contains(index) || (request.columns)(table, *index);
        let wanted: Vec<_> = (0..table.columns.len()).filter(is_wanted).collect();
        described.require_grants(wanted.iter().copied())?;
        let has_virtual = described.virtual_columns.iter().any(|index| wanted.contains(index));
        Ok(Self {
            described,
            wanted,
            condition: condition(request.filter.as_deref())?,
            is_in_local_time: has_virtual || request.filter.is_some(),
        })
    }

    /// Names every column, since `*` omits the invisible ones.
    pub fn columns(&self) -> String {
        let expression = |(index, column)| match self.wanted.binary_search(&index) {
            Ok(_) => exact_value(column, self.is_in_local_time),
            Err(_) => "NULL".into(),
        };
        Vec::from_iter(self.described.table.columns.iter().enumerate().map(expression)).join(", ")
    }
}

/// A local time can stand for two moments, so a TIMESTAMP is then read as microseconds since 1970.
/// `UNIX_TIMESTAMP` takes a column's stored value, with no conversion.
pub(super) fn exact_value(column: &Column, is_in_local_time: bool) -> String {
    match (column.meta, quoted(&column.name)) {
        (ColumnMeta::Timestamp { .. }, name) if is_in_local_time => {
            format!("CAST(UNIX_TIMESTAMP({name}) * 1000000 AS SIGNED)")
        }
        (_, name) => name,
    }
}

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

    /// Takes on the application's settings, if the selection depends on them. Its `sql_mode` may
    /// refuse a date that is in the statement, and is then left out.
    pub(super) fn evaluate_as_application(
        &mut self,
        selection: &Selection<'_>,
        has_only_real_dates: bool,
    ) -> Result<(), SourceError> {
        if !selection.is_in_local_time {
            return Ok(());
        }
        let mut settings = vec![self.defaults.applications_zone()];
        if has_only_real_dates && !selection.described.virtual_columns.is_empty() {
            settings.push(self.defaults.applications_mode());
        }
        self.execute(&format!("SET SESSION {}", settings.join(", ")))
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
        let statement = match waiter.wait(async { Ok(connection.prep(sql).await?) }) {
            // The table itself is held, so the one that is missing is the filter's.
            Err(SourceError::NoSuchTable(cause)) => return Err(SourceError::Rejected(cause)),
            prepared => prepared?,
        };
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

pub(super) fn condition(filter: Option<&str>) -> Result<String, SourceError> {
    match filter {
        None => Ok("TRUE".into()),
        Some(filter) if stays_in_parentheses(filter) => Ok(format!("({filter}\n)")),
        Some(_) => Err(SourceError::Rejected(
            "a filter must be one expression, with its quotes and parentheses closed and no ';' or '?'".into(),
        )),
    }
}
