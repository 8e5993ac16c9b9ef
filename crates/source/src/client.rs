//! A connection for queries. The `catalogue`, `server` and `snapshot` modules add the queries
//! themselves to it, as methods.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{Conn, Params, Row};
use rowcast_engine::mysql::{SourceError, TableDescription};

use crate::endpoint::Endpoint;
use crate::error::WireError;
use crate::login;
use crate::read_options::ReadOptions;
use crate::runner::{QueryRunner, within};
use crate::session::{self, SessionDefaults};

/// One connection for queries. Its calls block, and each has a time limit.
pub struct Mysql {
    /// `None` once the connection has been closed.
    connection: Option<Conn>,
    runner: QueryRunner,
    /// The major, minor and patch numbers.
    pub(crate) version: (u16, u16, u16),
    pub(crate) defaults: SessionDefaults,
    pub(crate) opened: Instant,
    pub(crate) read_options: ReadOptions,
    /// A second connection, which ends a read of this one that blocks the application.
    pub(crate) watcher: Option<Box<Self>>,
    pub(crate) kept_description: Option<KeptDescription>,
}

/// The description of the table whose chunk was read last, and the statement that it is true of.
pub(crate) struct KeptDescription {
    pub create_statement: Vec<u8>,
    pub description: Arc<TableDescription>,
}

impl Mysql {
    /// Connects, logs in, and sets the session up.
    pub fn connect(endpoint: &Endpoint) -> Result<Self, SourceError> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(WireError::from)?;
        let (connection, connection_id, defaults) =
            runtime.block_on(within(endpoint.connect_timeout, async {
                let mut connection = login::open(endpoint).await?;
                let (id, defaults) = session::set_up(&mut connection).await?;
                Ok((connection, id, defaults))
            }))?;
        Ok(Self {
            version: connection.server_version(),
            connection: Some(connection),
            runner: QueryRunner { runtime, endpoint: endpoint.clone(), connection_id },
            defaults,
            opened: Instant::now(),
            read_options: ReadOptions::default(),
            watcher: None,
            kept_description: None,
        })
    }

    /// Sets the options of this connection's chunk reads and scans.
    pub fn with_read_options(mut self, options: ReadOptions) -> Self {
        self.read_options = options;
        self
    }

    /// Replaces the connection, which may be closed, in a transaction, or in the middle of a
    /// result. If this fails, so does every other call until a later `reconnect` succeeds.
    pub(crate) fn reconnect(&mut self) -> Result<(), SourceError> {
        self.close();
        *self = Self::connect(self.endpoint())?.with_read_options(self.read_options.clone());
        Ok(())
    }

    /// Sends `COM_QUIT`, so that the server does not count an aborted client.
    fn close(&mut self) {
        if let Some(connection) = self.connection.take() {
            let quit = async { Ok(connection.disconnect().await?) };
            let _ = self.runner.runtime.block_on(within(Duration::from_millis(200), quit));
        }
    }

    pub(crate) fn endpoint(&self) -> &Endpoint {
        &self.runner.endpoint
    }

    /// This connection's id, as `KILL` takes it.
    pub(crate) fn id(&self) -> u64 {
        self.runner.connection_id
    }

    /// The driver's connection and the runner of its futures, for work that takes several steps.
    pub(crate) fn parts(&mut self) -> Result<(&mut Conn, &QueryRunner), SourceError> {
        let closed = || SourceError::Unavailable("connection closed".into());
        let connection = self.connection.as_mut().ok_or_else(closed)?;
        Ok((connection, &self.runner))
    }

    /// Runs a statement, and discards any rows.
    pub fn execute(&mut self, sql: &str) -> Result<(), SourceError> {
        self.query::<Row>(sql).map(drop)
    }

    pub(crate) fn query<T: FromRow>(&mut self, sql: &str) -> Result<Vec<T>, SourceError> {
        let (connection, runner) = self.parts()?;
        typed(runner.run(async { Ok(connection.query(sql).await?) })?)
    }

    /// Each `?` in `sql` stands for one of `values`. The values are written into the text, so that
    /// the query also works on a server that is out of prepared statements.
    pub(crate) fn query_with<T: FromRow>(
        &mut self,
        sql: &str,
        values: impl Into<Params> + Send,
    ) -> Result<Vec<T>, SourceError> {
        let values = match values.into() {
            Params::Positional(values) => values,
            _ => Vec::new(),
        };
        if values.len() != sql.matches('?').count() {
            return Err(SourceError::Rejected("it has the wrong number of parameters".into()));
        }
        let literals = values.iter().map(|value| value.as_sql(false)).chain([String::new()]);
        let pieces = sql.split('?').zip(literals).map(|(text, literal)| format!("{text}{literal}"));
        self.query(&pieces.collect::<String>())
    }

    /// Sends several statements at once, and returns the rows of them all.
    pub(crate) fn query_all<T: FromRow>(&mut self, sql: &str) -> Result<Vec<T>, SourceError> {
        let (connection, runner) = self.parts()?;
        typed(runner.run(async {
            let (mut results, mut rows) = (connection.query_iter(sql).await?, Vec::new());
            while !results.is_empty() {
                rows.extend(results.collect::<Row>().await?);
            }
            // The results also look empty when a later statement has failed. This returns that error.
            results.drop_result().await?;
            Ok(rows)
        })?)
    }

    /// Runs a statement, and returns false if a time limit on the server ended it. No answer within
    /// `timeout` is an error, after which the connection cannot be used.
    pub(crate) fn completes(&mut self, sql: &str, timeout: Duration) -> Result<bool, SourceError> {
        const LOCK_WAIT_TIMEOUT: u16 = 1205;
        const QUERY_TIMEOUT: u16 = 3024;
        let (connection, runner) = self.parts()?;
        Ok(runner.runtime.block_on(within(timeout, async {
            match connection.query_drop(sql).await {
                Err(mysql_async::Error::Server(error))
                    if matches!(error.code, LOCK_WAIT_TIMEOUT | QUERY_TIMEOUT) =>
                {
                    Ok(false)
                }
                outcome => Ok(outcome.map(|()| true)?),
            }
        }))?)
    }

    /// Runs `work`, in which each `SELECT` fails after `limit`, even one that only waits for a
    /// lock.
    pub fn with_time_limit<T>(
        &mut self,
        limit: Duration,
        work: impl FnOnce(&mut Self) -> T,
    ) -> Result<T, SourceError> {
        self.execute(&format!("SET SESSION max_execution_time = {}", limit.as_millis()))?;
        let outcome = work(self);
        self.execute("SET SESSION max_execution_time = 0").map(|()| outcome)
    }

    /// Runs a query that must return a row.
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

/// A field of a row, as text. It is empty if it is NULL, or if this version of the server's `SHOW`
/// statement has no such field.
pub(crate) fn field(row: &Row, name: &str) -> String {
    row.get_opt(name).and_then(Result::ok).unwrap_or_default()
}
