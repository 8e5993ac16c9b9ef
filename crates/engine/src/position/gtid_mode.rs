//! Fits a position to the server's `gtid_mode`, which may have changed since the position was stored.
//!
//! A position goes by places for as long as the binlog after it may hold a transaction with no
//! GTID. The stream gives the places up once it has passed the last such transaction, and not
//! before: a dump by GTIDs silently skips a file that holds no GTID.

use rowcast_decoder::{GtidSet, LogPosition, TransactionId};

use super::history::History;
use super::stream_position::Position;
use crate::failure::Failure;
use crate::halt::Code;
use crate::mysql::FIRST_OFFSET;
use crate::request::MysqlRequest;

impl History<'_> {
    /// Makes the position one that a dump of this server can start from, or halts.
    pub async fn align(&self, position: &mut Position) -> Result<(), Failure> {
        let cause = "the server has purged transactions that follow the checkpoint's GTIDs";
        self.try_align(position)
            .await?
            .then_some(())
            .ok_or_else(|| Failure::halted(Code::PositionPurged, cause))
    }

    /// False if the position is another server's, and this one has purged what follows it.
    pub(super) async fn try_align(&self, position: &mut Position) -> Result<bool, Failure> {
        let server = self.server;
        let is_same_server = position.is_of(server);
        if position.done.has_places() {
            if !is_same_server {
                return self.carry_over(position).await;
            }
            self.pass_purged_files(position).await?;
        } else if is_same_server && !position.file_and_offset().0.is_empty() {
            let reached = position.log_position();
            if !server.has_gtids || self.would_skip_anonymous(&position.done.gtids, reached).await?
            {
                position
                    .done
                    .insert_before(self.first_unread(&position.done.gtids, reached).await?);
            }
        } else if !server.has_gtids {
            let cause = "the checkpoint holds only GTIDs, and this server's gtid_mode is not ON";
            return Err(Failure::halted(Code::MissingGtid, cause));
        }
        // With `gtid_mode=ON`, the server refuses to send a transaction that has no GTID.
        if let Some((TransactionId::Anonymous(start), _)) = position.last
            && (server.has_gtids || start < self.oldest_place().await?)
        {
            position.last = None;
        }
        Ok(true)
    }

    /// Whether a dump after `done` would begin beyond a file of transactions with no GTID, of those
    /// files that follow the place which the stream had `reached`.
    async fn would_skip_anonymous(
        &self,
        done: &GtidSet,
        reached: LogPosition,
    ) -> Result<bool, Failure> {
        if self.server.end.with_offset(0) <= reached {
            return Ok(false);
        }
        let mut files = self.mysql.ask(MysqlRequest::BinlogFiles).await?;
        files.retain(|file| LogPosition::new(file, 0) > reached);
        for (file, next) in files.iter().zip(files.iter().skip(1)) {
            if !done.contains_all(&self.logged_before(next).await?) {
                break;
            } else if self
                .mysql
                .ask(|reply| MysqlRequest::StartsAnonymous(file.clone(), reply))
                .await?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A place before every transaction that is not `done`. A prepared XA transaction can lie before
    /// the place that the stream had `reached`.
    async fn first_unread(
        &self,
        done: &GtidSet,
        reached: LogPosition,
    ) -> Result<LogPosition, Failure> {
        if done.contains_all(&self.server.logged().gtids) {
            return Ok(reached);
        }
        let files = self.mysql.ask(MysqlRequest::BinlogFiles).await?;
        let start = self
            .first_file_after(done, &files)
            .await?
            .map(|(file, _)| LogPosition::new(file, FIRST_OFFSET));
        Ok(start.unwrap_or(reached).min(reached.with_offset(FIRST_OFFSET)))
    }
}
