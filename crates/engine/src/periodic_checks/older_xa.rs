//! Finds out when the XA transactions that were prepared before the first start have all ended.
//! The stream sees most of them end, but not one that ended just before the first position.

use std::time::{Duration, Instant};

use crate::failure::Failure;
use crate::io::{Connection, Io};
use crate::mysql::LogPosition;
use crate::position::Position;
use crate::request::MysqlRequest;
use crate::tables::TableStates;

const INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct OlderXaWatch<'a> {
    io: &'a Io,
    next_check: Instant,
    /// Where the binlog ended when the server had none of those transactions prepared any more.
    ended_by: Option<LogPosition>,
}

impl<'a> OlderXaWatch<'a> {
    pub fn new(io: &'a Io) -> Self {
        Self { io, next_check: io.now(), ended_by: None }
    }

    /// Says whether it has changed the position.
    pub async fn follow(
        &mut self,
        position: &mut Position,
        reached: LogPosition,
        tables: &TableStates,
    ) -> Result<bool, Failure> {
        if !position.awaits_older_xa() {
            return Ok(false);
        }
        if self.ended_by.is_some_and(|end| end <= reached) {
            position.forget_older_xa();
            return Ok(true);
        }
        if self.ended_by.is_none() && self.io.now() >= self.next_check {
            self.next_check = self.io.now() + INTERVAL;
            let mysql = Connection::new(self.io);
            let prepared = mysql.ask(MysqlRequest::PreparedXids).await?;
            if prepared.is_some_and(|xids| !xids.iter().any(|xid| position.is_older_xa(xid))) {
                self.ended_by = Some(mysql.ask(MysqlRequest::LogEnd).await?);
            } else if tables.has_snapshots() {
                tracing::warn!(
                    "snapshots wait for XA transactions that were prepared before the first start; XA RECOVER lists them"
                );
            }
        }
        Ok(false)
    }
}
