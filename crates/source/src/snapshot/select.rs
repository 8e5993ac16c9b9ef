//! What a chunk and a scan have in common: the checks before the `SELECT`, and running it.

use rowcast_casting::TableName;
use rowcast_engine::mysql::{ReadRequest, Rows, SourceError, quoted_table};

use super::selection::{Selection, condition};
use crate::client::Mysql;

impl Mysql {
    /// Has the server check a filter, without reading a row.
    pub fn check_filter(&mut self, table: &TableName, filter: &str) -> Result<(), SourceError> {
        let sql = format!(
            "SELECT 1 FROM {} WHERE {} LIMIT 0",
            quoted_table(table),
            condition(Some(filter))?
        );
        self.execute("START TRANSACTION READ ONLY")?;
        self.select(&sql, 1, |_, _| Ok(None))?;
        self.execute("COMMIT")
    }

    /// Gives the session the application's time zone and `sql_mode`, if the selection depends on
    /// them. That `sql_mode` may refuse an impossible date, so it is set only if the statement has
    /// none.
    pub(super) fn evaluate_as_application(
        &mut self,
        selection: &Selection<'_>,
        has_only_real_dates: bool,
    ) -> Result<(), SourceError> {
        if !selection.is_in_local_time {
            return Ok(());
        }
        let mut settings = vec![self.defaults.application_time_zone()];
        if has_only_real_dates && !selection.description.virtual_columns.is_empty() {
            settings.push(self.defaults.application_sql_mode());
        }
        self.execute(&format!("SET SESSION {}", settings.join(", ")))
    }

    /// Fails unless this is the server with that UUID. Binlog positions mean nothing on another.
    pub fn check_identity(&mut self, server_uuid: &str) -> Result<(), SourceError> {
        if self.query_one::<String>(&format!("SELECT {}", self.dialect().identity()))?
            != server_uuid
        {
            return Err(SourceError::Moved);
        }
        Ok(())
    }

    /// Waits until the request's transactions are visible. MySQL sends a transaction to its
    /// replicas before its own readers can see it.
    pub(super) fn await_visible(&mut self, request: &ReadRequest) -> Result<(), SourceError> {
        self.check_identity(&request.server_uuid)?;
        if !self.has_executed(&request.visible)? {
            return Err(SourceError::not_yet_visible());
        }
        Ok(())
    }

    /// Runs `sql` and gives `each` its rows in parts, with a flag that marks the last part. The first
    /// part has about `first_bytes`. `each` returns the size of the next, or `None` if the other rows
    /// are to be dropped.
    pub(super) fn select(
        &mut self,
        sql: &str,
        first_bytes: usize,
        mut each: impl FnMut(Rows, bool) -> Result<Option<usize>, SourceError>,
    ) -> Result<(), SourceError> {
        let mut execution = match self.connection.execute(sql).map_err(SourceError::from) {
            // We hold the lock of the table itself, so the missing table is one that the filter
            // names.
            Err(SourceError::NoSuchTable(cause)) => return Err(SourceError::Rejected(cause)),
            execution => execution?,
        };
        let mut next_bytes = Some(first_bytes);
        while let Some(bytes) = next_bytes {
            let rows = self.connection.fetch(&mut execution, bytes)?;
            let has_more = execution.has_rows_left();
            next_bytes = each(rows, !has_more)?.filter(|_| has_more);
        }
        Ok(self.connection.finish(execution)?)
    }
}
