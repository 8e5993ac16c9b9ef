use std::time::Duration;

use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, Params, Row};

use crate::waiter::{Waiter, within};
use crate::{Endpoint, SourceError, login};

/// Values arrive in their column's own charset and in UTC, as the binlog has them. Each statement
/// gets a view of its own, and no server default cuts a result short.
const SESSION: &str = "SET SESSION character_set_client = utf8mb4, character_set_connection = utf8mb4, \
    character_set_results = NULL, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES', autocommit = 1, \
    sql_select_limit = 18446744073709551615, net_write_timeout = 3600, lock_wait_timeout = 30 \
    /*!80000 , transaction_isolation = 'READ-COMMITTED', max_execution_time = 0 */ \
    /*!80030 , show_gipk_in_create_table_and_information_schema = ON */";

/// One connection for queries. Its calls block, and each has a time limit.
pub struct Mysql {
    /// Taken only when dropped.
    connection: Option<Conn>,
    waiter: Waiter,
    pub(crate) user: String,
}

impl Mysql {
    pub fn connect(endpoint: &Endpoint) -> Result<Self, SourceError> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let connection = runtime.block_on(within(endpoint.connect_timeout, async {
            let mut connection = login::open(endpoint).await?;
            connection.query_drop(SESSION).await?;
            Ok(connection)
        }))?;
        let waiter = Waiter { runtime, endpoint: endpoint.clone(), connection_id: connection.id() };
        Ok(Self { connection: Some(connection), waiter, user: endpoint.user.clone() })
    }

    /// The connection, and what runs its futures, for a result that is read a part at a time.
    pub(crate) fn parts(&mut self) -> Result<(&mut Conn, &Waiter), SourceError> {
        let connection = self.connection.as_mut().ok_or_else(SourceError::unexpected_reply)?;
        Ok((connection, &self.waiter))
    }

    pub(crate) fn version(&self) -> (u16, u16, u16) {
        self.connection.as_ref().map(Conn::server_version).unwrap_or_default()
    }

    pub fn execute(&mut self, sql: &str) -> Result<(), SourceError> {
        self.query::<Row>(sql).map(drop)
    }

    pub(crate) fn query<T: FromRow>(&mut self, sql: &str) -> Result<Vec<T>, SourceError> {
        let (connection, waiter) = self.parts()?;
        typed(waiter.wait(async { Ok(connection.query(sql).await?) })?)
    }

    pub(crate) fn query_with<T: FromRow>(
        &mut self,
        sql: &str,
        values: impl Into<Params> + Send,
    ) -> Result<Vec<T>, SourceError> {
        let (connection, waiter) = self.parts()?;
        typed(waiter.wait(async { Ok(connection.exec(sql, values).await?) })?)
    }

    pub(crate) fn query_one<T: FromRow>(&mut self, sql: &str) -> Result<T, SourceError> {
        self.query(sql)?.pop().ok_or_else(SourceError::unexpected_reply)
    }
}

impl Drop for Mysql {
    /// Says goodbye, so that the server does not count an aborted client.
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            let goodbye = async { Ok(connection.disconnect().await?) };
            let _ = self.waiter.runtime.block_on(within(Duration::from_millis(200), goodbye));
        }
    }
}

fn typed<T: FromRow>(rows: Vec<Row>) -> Result<Vec<T>, SourceError> {
    let convert = |row| T::from_row_opt(row).map_err(|_| SourceError::unexpected_reply());
    rows.into_iter().map(convert).collect()
}

/// A field of a `SHOW` statement's row. NULL is an empty string.
pub(crate) fn field(row: &Row, name: &str) -> String {
    row.get_opt(name).and_then(Result::ok).unwrap_or_default()
}

pub(crate) fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn quoted_table(name: &rowcast_casting::TableName) -> String {
    format!("{}.{}", quoted(&name.database), quoted(&name.table))
}
