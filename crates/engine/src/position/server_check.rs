//! Notices, while streaming, what changes the server's history with no event in the dump:
//! `SET gtid_purged`, a reset of the binlog, after which a dump can go on sending heartbeats, and
//! `gtid_mode=ON`.

use super::stream_position::{GtidsOnly, Position};
use crate::io::Connection;
use crate::mysql::{LogPosition, ServerState, SourceError, TransactionSet};
use crate::request::MysqlRequest;

/// Where the stream stood before the server was asked.
pub(crate) struct ServerCheck {
    server_uuid: String,
    done: TransactionSet,
    reached: LogPosition,
}

/// A reason to end the session. The next start checks the server afresh, and halts, resyncs or waits.
pub(crate) struct Divergence {
    pub cause: String,
    /// The stream first publishes all that lies before this place.
    pub after: Option<LogPosition>,
}

impl ServerCheck {
    /// `None` for a position that names no server yet.
    pub fn of(position: &Position, reached: LogPosition) -> Option<Self> {
        let server_uuid = position.binlog.as_ref()?.server_uuid.clone();
        Some(Self { server_uuid, done: position.done.clone(), reached })
    }

    /// False if the address now leads to another server than the dump does.
    pub fn applies_to(&self, server: &ServerState) -> bool {
        server.uuid == self.server_uuid
    }

    /// If the position has places and the server now gives every transaction a GTID, what it takes to
    /// go on by GTIDs alone. Each change of `gtid_mode` begins a new file.
    pub async fn find_gtids_only(
        &self,
        mysql: &Connection,
        server: &ServerState,
    ) -> Result<Option<GtidsOnly>, SourceError> {
        if !(server.has_gtids && self.done.has_places()) {
            return Ok(None);
        }
        let earlier =
            mysql.ask(|reply| MysqlRequest::LoggedBefore(server.file.clone(), reply)).await?;
        Ok(Some(GtidsOnly { file_start: server.end.with_offset(0), earlier }))
    }

    pub async fn find_divergence(
        &self,
        mysql: &Connection,
        server: &ServerState,
    ) -> Result<Option<Divergence>, SourceError> {
        let end = server.end;
        if end < self.reached || !server.logged().contains_all(&self.done) {
            let cause = "the server's binlog was reset".into();
            return Ok(Some(Divergence { cause, after: None }));
        }
        // An ordinary purge may take a file that the stream has received and not yet finished with.
        if self.done.gtids.contains_all(&server.purged) {
            return Ok(None);
        }
        let never_logged = mysql.ask(|reply| MysqlRequest::NeverLogged(server.clone(), reply));
        let unlogged = never_logged.await?.difference(&self.done.gtids);
        Ok((!unlogged.is_empty()).then(|| Divergence {
            cause: format!("gtid_purged has gained {unlogged}, which the binlog never held"),
            after: Some(end),
        }))
    }
}
