use std::time::{Duration, Instant};

use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, Params, Row};

use crate::session::{self, Defaults};
use crate::waiter::{Waiter, within};
use crate::{Endpoint, ReadOptions, SourceError, login};

/// One connection for queries. Its calls block, and each has a time limit.
pub struct Mysql {
    /// Taken when it is closed.
    connection: Option<Conn>,
    waiter: Waiter,
    pub(crate) user: String,
    pub(crate) defaults: Defaults,
    pub(crate) opened: Instant,
    pub(crate) read_options: ReadOptions,
    /// A second connection, which watches over this one's reads of tables.
    pub(crate) watcher: Option<Box<Self>>,
}

impl Mysql {
    pub fn connect(endpoint: &Endpoint) -> Result<Self, SourceError> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (connection, (connection_id, defaults)) =
            runtime.block_on(within(endpoint.connect_timeout, async {
                let mut connection = login::open(endpoint).await?;
                let found = session::set_up(&mut connection).await?;
                Ok((connection, found))
            }))?;
        Ok(Self {
            connection: Some(connection),
            waiter: Waiter { runtime, endpoint: endpoint.clone(), connection_id },
            user: endpoint.user.clone(),
            defaults,
            opened: Instant::now(),
            read_options: ReadOptions::default(),
            watcher: None,
        })
    }

    /// For its chunks and scans.
    pub fn with_read_options(mut self, options: ReadOptions) -> Self {
        self.read_options = options;
        self
    }

    /// Replaces a connection that may be closed, or in a transaction or a result. If that fails,
    /// then so does every call until it is replaced again.
    pub(crate) fn reconnect(&mut self) -> Result<(), SourceError> {
        self.close();
        *self = Self::connect(self.endpoint())?.with_read_options(self.read_options.clone());
        Ok(())
    }

    /// Says goodbye, so that the server does not count an aborted client.
    fn close(&mut self) {
        if let Some(connection) = self.connection.take() {
            let goodbye = async { Ok(connection.disconnect().await?) };
            let _ = self.waiter.runtime.block_on(within(Duration::from_millis(200), goodbye));
        }
    }

    pub(crate) fn endpoint(&self) -> &Endpoint {
        &self.waiter.endpoint
    }

    /// What `KILL` calls this connection.
    pub(crate) fn id(&self) -> u64 {
        self.waiter.connection_id
    }

    /// The connection, and what runs its futures, for a result that is read a part at a time.
    pub(crate) fn parts(&mut self) -> Result<(&mut Conn, &Waiter), SourceError> {
        let closed = || SourceError::Unavailable("connection closed".into());
        let connection = self.connection.as_mut().ok_or_else(closed)?;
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

    /// Each `?` stands for one of `values`. They go into the text, so that the query also works on
    /// a server that is out of prepared statements.
    pub(crate) fn query_with<T: FromRow>(
        &mut self,
        sql: &str,
        values: impl Into<Params> + Send,
    ) -> Result<Vec<T>, SourceError> {
        let values = match values.into() {
            Params::Positional(values) => values,
            _ => Vec::new(),
        };
        let mut literals = values.iter().map(|value| value.as_sql(false));
        let fill = |piece: &str| piece.to_owned() + &literals.next().unwrap_or_default();
        self.query(&sql.split('?').map(fill).collect::<String>())
    }

    /// Sends several statements at once, and returns the rows of them all.
    pub(crate) fn query_all<T: FromRow>(&mut self, sql: &str) -> Result<Vec<T>, SourceError> {
        let (connection, waiter) = self.parts()?;
        typed(waiter.wait(async {
            let (mut results, mut rows) = (connection.query_iter(sql).await?, Vec::new());
            while !results.is_empty() {
                rows.extend(results.collect::<Row>().await?);
            }
            Ok(rows)
        })?)
    }

    /// False means that a time limit of the server's ended the statement. If there is no answer
    /// within `patience`, the connection is of no more use.
    pub(crate) fn completes(&mut self, sql: &str, patience: Duration) -> Result<bool, SourceError> {
        const TIMED_OUT: [u16; 2] = [1205, 3024];
        let (connection, waiter) = self.parts()?;
        waiter.runtime.block_on(within(patience, async {
            match connection.query_drop(sql).await {
                Err(mysql_async::Error::Server(it)) if TIMED_OUT.contains(&it.code) => Ok(false),
                outcome => Ok(outcome.map(|()| true)?),
            }
        }))
    }

    /// Each `SELECT` of `work` fails once it has taken `limit`, also if it only waits for a lock.
    pub fn with_time_limit<T>(
        &mut self,
        limit: Duration,
        work: impl FnOnce(&mut Self) -> T,
    ) -> Result<T, SourceError> {
        self.execute(&format!("SET SESSION max_execution_time = {}", limit.as_millis()))?;
        let outcome = work(self);
        self.execute("SET SESSION max_execution_time = 0").map(|()| outcome)
    }

    pub(crate) fn query_one<T: FromRow>(&mut self, sql: &str) -> Result<T, SourceError> {
        self.query(sql)?.pop().ok_or_else(SourceError::unexpected_reply)
    }
}

impl Drop for Mysql {
    fn drop(&mut self) {
        self.close();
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
