//! Waits for a query, and tells a slow one from a connection that has gone silent.
//!
//! A query may rightly take many minutes, and MySQL says nothing meanwhile. So after a silence a
//! second connection asks the server whether it is still working for the first.

use std::pin::pin;
use std::time::{Duration, Instant};

use mysql_async::prelude::Queryable;
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::{Endpoint, SourceError, login};

pub(crate) struct Waiter {
    pub runtime: Runtime,
    pub endpoint: Endpoint,
    pub connection_id: u64,
}

impl Waiter {
    pub fn wait<T>(
        &self,
        work: impl Future<Output = Result<T, SourceError>>,
    ) -> Result<T, SourceError> {
        let Endpoint { query_timeout, read_timeout, .. } = self.endpoint;
        let start = Instant::now();
        self.runtime.block_on(async {
            let (mut work, mut seemed_lost) = (pin!(work), false);
            loop {
                let left = query_timeout.saturating_sub(start.elapsed());
                if let Ok(outcome) = timeout(left.min(read_timeout / 2), &mut work).await {
                    return outcome;
                }
                if start.elapsed() >= query_timeout {
                    return Err(late(query_timeout));
                }
                // Once is not enough: the answer may be on its way.
                let seems_lost = !self.is_served().await;
                if std::mem::replace(&mut seemed_lost, seems_lost) && seems_lost {
                    let cause = format!("a connection was silent for {read_timeout:?}");
                    return Err(SourceError::Unavailable(cause));
                }
            }
        })
    }

    /// A server that turns the question down, as when it has too many connections, is alive.
    async fn is_served(&self) -> bool {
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

pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, SourceError>>,
) -> Result<T, SourceError> {
    timeout(limit, work).await.map_err(|_| late(limit))?
}

fn late(limit: Duration) -> SourceError {
    SourceError::Unavailable(format!("timed out: no answer within {limit:?}"))
}
