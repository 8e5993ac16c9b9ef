//! Decides whether a stored position can be resumed on the server that answers now.

use std::collections::BTreeSet;

use super::history::{History, not_executed};
use super::stream_position::{Position, UNLISTED};
use crate::catalogue;
use crate::failure::Failure;
use crate::halt::Code;
use crate::io::{Connection, Io};
use crate::mysql::{ServerState, TransactionSet};
use crate::request::MysqlRequest;
use crate::settings::EngineSettings;

/// Fails unless the server has logged every transaction of the position. A transaction need not be
/// visible, since the stream may have read it while the server was committing it.
pub(crate) async fn check_logged(mysql: &Connection, position: &Position) -> Result<(), Failure> {
    // Whether the places are this server's is judged with its history.
    let begun = TransactionSet::from(position.begun().gtids);
    if mysql.ask(MysqlRequest::State).await?.logged().contains_all(&begun)
        || mysql.ask(|reply| MysqlRequest::HasExecuted(begun.clone(), reply)).await?
    {
        return Ok(());
    }
    let missing = begun.difference(&mysql.ask(MysqlRequest::State).await?.logged());
    if missing.is_empty() { Ok(()) } else { Err(not_executed(mysql, missing).await?) }
}

/// The server's state, and the position of its present. That position has the XA transactions that
/// were prepared just before or just after the state was read.
pub(crate) async fn present_position(
    mysql: &Connection,
) -> Result<(ServerState, Position), Failure> {
    let before = mysql.ask(MysqlRequest::PreparedXids).await?;
    let server = mysql.ask(MysqlRequest::State).await?;
    let present = server.present();
    // The binlog's end can lie after an XA prepare that the server does not list yet.
    if present.has_places() && before.is_some() {
        catalogue::await_visible(mysql, &present).await?;
    }
    let after = mysql.ask(MysqlRequest::PreparedXids).await?;
    let lists = before.zip(after);
    // One that was prepared after the first list and has ended before the second is in neither.
    let is_whole = lists.is_some() && mysql.ask(MysqlRequest::LogEnd).await? == server.end;
    let listed = lists.into_iter().flat_map(|(before, after)| before.into_iter().chain(after));
    let xids = BTreeSet::from_iter(listed.chain((!is_whole).then(|| UNLISTED.to_owned())));
    let position = Position::after(present, xids.into_iter().collect());
    Ok((server, position))
}

/// The position before the server's oldest binlog.
pub(crate) async fn oldest_position(history: &History<'_>) -> Result<Position, Failure> {
    Ok(Position::placed(history.purged(&history.server.present()).await?))
}

/// Returns the position if the stream can go on from it. `None` means that the server has purged
/// what follows it, and that the settings allow starting again from the present.
pub(crate) async fn resume(
    history: &History<'_>,
    mut position: Position,
) -> Result<Option<Position>, Failure> {
    if is_kept(history, &mut position).await? {
        history.check(&mut position, true).await?;
        return Ok(Some(position));
    }
    // mysqldump's output sets gtid_purged before it loads any row, and logs none of the rows. A
    // resync that began then would leave the topics with a part of the dump, and count them as repaired.
    if !position.done.gtids.contains_all(&history.never_logged().await?)
        && let Some(id) = history.mysql.ask(MysqlRequest::LoadingConnection).await?
    {
        return Err(Failure::Transient(format!(
            "gtid_purged was set, and MySQL's connection {id} has sql_log_bin off, as when it loads a dump. \
             The tables are resynced once it has finished, or after `rowcast offsets reset`"
        )));
    }
    Ok(None)
}

/// Fails as a start from this position would.
pub async fn check_position(
    io: &Io,
    settings: &EngineSettings,
    mut position: Position,
) -> Result<(), Failure> {
    let mysql = &Connection::new(io);
    check_logged(mysql, &position).await?;
    let history = History { io, settings, mysql, server: &mysql.ask(MysqlRequest::State).await? };
    match is_kept(&history, &mut position).await? {
        true => history.check(&mut position, false).await,
        false => Ok(()),
    }
}

impl History<'_> {
    /// For the position of a held table, which lies behind one that has been checked. Halts unless a
    /// dump of this server can start from it.
    pub(crate) async fn require_kept(&self, position: &mut Position) -> Result<(), Failure> {
        position.last = None;
        if !is_kept(self, position).await? {
            return Err(Failure::halted(Code::PositionPurged, "the server has purged its changes"));
        }
        if position.binlog.take_if(|it| it.server_uuid != self.server.uuid).is_some() {
            position.forget_file_and_offset();
        }
        Ok(())
    }
}

/// Whether the server still has all that follows the position. If it does not, this halts unless
/// the settings allow a resync in that case.
async fn is_kept(history: &History<'_>, position: &mut Position) -> Result<bool, Failure> {
    if history.settings.snapshots.heals_purges {
        if !history.try_align(position).await? {
            return Ok(false);
        }
    } else {
        history.align(position).await?;
    }
    let unlogged = position.begun().difference(&history.server.logged());
    if unlogged.has_places() {
        let cause =
            format!("the server's binlog ends at {}, before the checkpoint", history.server.end);
        return Err(Failure::halted(Code::PositionDiverged, cause));
    }
    let lost = history.purged(&position.done).await?.difference(&position.done);
    if lost.is_empty() || history.settings.snapshots.heals_purges {
        return Ok(lost.is_empty());
    }
    Err(Failure::halted(Code::PositionPurged, format!("the server has purged {lost}")))
}
