//! Runs the driver's futures, and tells a slow query from a connection that has gone silent.
//!
//! A query may rightly take many minutes, and MySQL sends nothing meanwhile. So after a silence, a
//! second connection asks the server whether it is still running a statement for the first.

use std::pin::pin;
use std::time::{Duration, Instant};

use mysql_async::prelude::Queryable;
use rowcast_engine::mysql::SourceError;
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::endpoint::Endpoint;
use crate::error::WireError;
use crate::login;

/// Runs the queries of one connection.
pub(crate) struct QueryRunner {
    pub runtime: Runtime,
    pub endpoint: Endpoint,
    pub connection_id: u64,
}

impl QueryRunner {
    /// Blocks until `work` ends, the query time-out passes, or the connection proves to be lost.
    pub fn run<T>(
        &self,
        work: impl Future<Output = Result<T, WireError>>,
    ) -> Result<T, SourceError> {
        let Endpoint { query_timeout, read_timeout, .. } = self.endpoint;
        let start = Instant::now();
        self.runtime.block_on(async {
            let (mut work, mut seemed_lost) = (pin!(work), false);
            loop {
                let left = query_timeout.saturating_sub(start.elapsed());
                if let Ok(outcome) = timeout(left.min(read_timeout / 2), &mut work).await {
                    return Ok(outcome?);
                }
                if start.elapsed() >= query_timeout {
                    return Err(timed_out(query_timeout).into());
                }
                // It must seem lost twice in a row, since the answer may be on its way.
                let seems_lost = !self.is_server_working().await;
                if std::mem::replace(&mut seemed_lost, seems_lost) && seems_lost {
                    let cause = format!("a connection was silent for {read_timeout:?}");
                    return Err(SourceError::Unavailable(cause));
                }
            }
        })
    }

    /// Whether the server is running a statement for this connection. A server that refuses the
    /// question, as when it has too many connections, is alive and so counts as working.
    async fn is_server_working(&self) -> bool {
        let sql = format!(
            "SELECT 1 FROM information_schema.processlist WHERE id = {} AND id <> CONNECTION_ID() \
             AND command <> 'Sleep' AND command NOT LIKE 'Binlog%' LIMIT 1",
            self.connection_id
        );
        let ask = async {
            let mut second = login::open(&self.endpoint).await?;
            let rows: Vec<mysql_async::Row> = second.query(sql).await?;
            second.disconnect().await?;
            Ok(!rows.is_empty())
        };
        within(self.endpoint.connect_timeout, ask)
            .await
            .unwrap_or_else(|error| error.is_from_server())
    }
}

/// Fails if `work` takes longer than `limit`.
pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, WireError>>,
) -> Result<T, WireError> {
    timeout(limit, work).await.map_err(|_| timed_out(limit))?
}

fn timed_out(limit: Duration) -> WireError {
    WireError::network(format!("timed out: no answer within {limit:?}"))
}
