//! A connection for queries. The `catalogue`, `server` and `snapshot` modules add the queries
//! themselves to it, as methods.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mysql_common::params::Params;
use mysql_common::row::Row;
use mysql_common::row::convert::FromRow;
use mysql_common::value::Value;
use rowcast_engine::mysql::{ServerKind, SourceError, TableDescription};

use crate::dialect::Dialect;
use crate::endpoint::Endpoint;
use crate::protocol::connection::Connection;
use crate::read_options::ReadOptions;
use crate::session::{self, SessionDefaults};

/// A connection that reads one of a table's ranges after the first.
#[derive(Default)]
pub(crate) enum OtherReader {
    #[default]
    Unconnected,
    Connected(Box<Mysql>),
    /// The server has refused the connection, so the table is read without it.
    Refused,
}

/// One connection for queries. Its calls block, and each has a time limit.
pub struct Mysql {
    pub(crate) connection: Connection,
    pub(crate) defaults: SessionDefaults,
    pub(crate) opened: Instant,
    pub(crate) read_options: ReadOptions,
    /// A second connection, which ends a read of this one that blocks the application.
    pub(crate) watcher: Option<Box<Self>>,
    /// The connections that read the further ranges of this one's chunks.
    pub(crate) other_readers: Vec<OtherReader>,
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
        let mut connection = Connection::open(endpoint)?;
        Ok(Self {
            defaults: session::set_up(&mut connection)?,
            connection,
            opened: Instant::now(),
            read_options: ReadOptions::default(),
            watcher: None,
            other_readers: Vec::new(),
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
        self.connection.close();
        *self = Self::connect(self.endpoint())?.with_read_options(self.read_options.clone());
        Ok(())
    }

    pub(crate) fn endpoint(&self) -> &Endpoint {
        &self.connection.endpoint
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.connection.dialect
    }

    pub fn kind(&self) -> ServerKind {
        self.dialect().0
    }

    /// This connection's id, as `KILL` takes it.
    pub(crate) fn id(&self) -> u64 {
        self.connection.id.unwrap_or_default()
    }

    /// Runs a statement, and discards any rows.
    pub fn execute(&mut self, sql: &str) -> Result<(), SourceError> {
        self.query::<Row>(sql).map(drop)
    }

    /// Runs one or more statements, and returns the rows of them all.
    pub(crate) fn query<T: FromRow>(&mut self, sql: &str) -> Result<Vec<T>, SourceError> {
        let results = self.connection.query(sql, self.endpoint().query_timeout)?;
        results.into_iter().flatten().map(typed).collect()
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
        let literals = values.iter().map(|it: &Value| it.as_sql(false)).chain([String::new()]);
        let pieces = sql.split('?').zip(literals).map(|(text, literal)| format!("{text}{literal}"));
        self.query(&pieces.collect::<String>())
    }

    /// Like [`query`](Self::query), but it returns `None` if a time limit on the server ended a
    /// statement. No answer within `timeout` is an error, after which the connection cannot be used.
    pub(crate) fn query_in_time(
        &mut self,
        sql: &str,
        timeout: Duration,
    ) -> Result<Option<Vec<Row>>, SourceError> {
        const LOCK_WAIT_TIMEOUT: u16 = 1205;
        const QUERY_TIMEOUT: u16 = 3024;
        const MARIADB_QUERY_TIMEOUT: u16 = 1969;
        match self.connection.query(sql, timeout) {
            Err(error)
                if matches!(
                    error.code,
                    Some(LOCK_WAIT_TIMEOUT | QUERY_TIMEOUT | MARIADB_QUERY_TIMEOUT)
                ) =>
            {
                Ok(None)
            }
            results => Ok(Some(results?.into_iter().flatten().collect())),
        }
    }

    /// Whether [`query_in_time`](Self::query_in_time) came to the statement's end.
    pub(crate) fn completes(&mut self, sql: &str, timeout: Duration) -> Result<bool, SourceError> {
        Ok(self.query_in_time(sql, timeout)?.is_some())
    }

    /// Runs `work`, in which each `SELECT` fails after `limit`, even one that only waits for a
    /// lock.
    pub fn with_time_limit<T>(
        &mut self,
        limit: Duration,
        work: impl FnOnce(&mut Self) -> T,
    ) -> Result<T, SourceError> {
        self.set_time_limit(limit)?;
        let outcome = work(self);
        self.set_time_limit(Duration::ZERO).map(|()| outcome)
    }

    /// Zero is no limit.
    pub(crate) fn set_time_limit(&mut self, limit: Duration) -> Result<(), SourceError> {
        self.execute(&format!("SET SESSION {}", self.dialect().time_limit(limit)))
    }

    /// Runs a query that must return a row.
    pub(crate) fn query_one<T: FromRow>(&mut self, sql: &str) -> Result<T, SourceError> {
        self.query(sql)?.pop().ok_or_else(SourceError::unexpected_reply)
    }
}

pub(crate) fn typed<T: FromRow>(row: Row) -> Result<T, SourceError> {
    T::from_row_opt(row).map_err(|_| SourceError::unexpected_reply())
}

/// A field of a row, as text. It is empty if it is NULL, or if this version of the server's `SHOW`
/// statement has no such field.
pub(crate) fn field(row: &Row, name: &str) -> String {
    row.get_opt(name).and_then(Result::ok).unwrap_or_default()
}
