//! Whether the server's GTIDs and places still name the transactions that a position has behind it.
//!
//! After `RESET BINARY LOGS AND GTIDS`, or a restore from a backup, a server gives old ones to new
//! transactions, and a dump skips them as known. A position carries two proofs against that:
//!
//! - The commit time of its last transaction. That holds on every replica, but only while the
//!   transaction is in the binlog. MySQL 5.7 and MariaDB log it in whole seconds.
//! - The identity of a binlog file. That needs no transaction, but holds only on one server.
//!
//! Invariant: every stored position has the second proof, for a file that is no older than the
//! position. A position of GTIDs has the first if the binlog can give it, even before anything was
//! streamed. See `a_reset_binlog_is_noticed_whatever_the_checkpoint_holds`.

use std::fmt::Display;
use std::time::Duration;

use rowcast_casting::{Blocking, Change, Handler, Origin, Statement, Table, Transaction};
use rowcast_decoder::{Body, Event, Gtid, GtidEvent, GtidSet, TransactionId};

use super::domains::Domains;
use super::stream_position::Position;
use crate::binlog::{Stream, StreamOptions, reused_id};
use crate::failure::Failure;
use crate::halt::Code;
use crate::io::{Connection, Io};
use crate::mysql::{FIRST_OFFSET, LogPosition, ServerState, SourceError, TransactionSet};
use crate::request::MysqlRequest;
use crate::settings::EngineSettings;
use crate::state::BinlogIdentity;

/// How many view changes in a row are skipped in the search for a last transaction.
const MAX_VIEW_CHANGES: usize = 8;

/// Asks one server about its binlog.
pub struct History<'a> {
    pub io: &'a Io,
    pub settings: &'a EngineSettings,
    pub mysql: &'a Connection,
    pub server: &'a ServerState,
}

/// A transaction as the binlog has it.
struct Logged {
    named: GtidEvent,
    is_view_change: bool,
}

fn no_files() -> Failure {
    Failure::Transient("the server lists no binlog file".into())
}

impl History<'_> {
    /// Fails if the server may have given the position's GTIDs to other transactions. A stream
    /// compares the last transaction itself, so a caller that `will_stream` is mostly spared that.
    pub async fn check(&self, position: &mut Position, will_stream: bool) -> Result<(), Failure> {
        let is_reset = match &position.binlog {
            Some(identity) => self.is_reset_since(identity).await?,
            None => false,
        };
        // After a reset, the last transaction's place may be in the middle of any event.
        let may_compare = !(is_reset && position.done.has_places());
        let compares = may_compare && (is_reset || !will_stream || position.binlog.is_none());
        let is_proved = compares && self.compare_last(position).await?;
        if !is_reset || is_proved {
            return Ok(());
        }
        // Whoever set gtid_purged after the reset has said that the data is that of those GTIDs.
        let never_logged = TransactionSet::from(self.never_logged().await?);
        if !position.done.is_empty() && never_logged.contains_all(&position.begun()) {
            return Ok(());
        }
        let cause = "the server's binlog was reset or restored after the checkpoint was stored, so \
            changes may be missing from it, and its GTIDs and places may name other transactions";
        Err(Failure::halted(Code::PositionDiverged, cause))
    }

    /// Gives the position what [`check`](Self::check) compares. The position must be true of this server.
    pub async fn note(&self, position: &mut Position) -> Result<(), Failure> {
        let server = self.server;
        let files = self.mysql.ask(MysqlRequest::BinlogFiles).await?;
        let name = files.last().ok_or_else(no_files)?.clone();
        let created = self.file_created(&name).await?;
        if position.last.is_none() && !position.done.has_places() {
            position.last = self.last_transaction(&position.done.gtids, &files).await?;
        }
        if position.binlog.as_ref().is_some_and(|it| it.server_uuid != server.uuid) {
            position.forget_file_and_offset();
        }
        if let Some(place) = position.done.first_gap().filter(|_| position.domains.is_none()) {
            position.domains = self.domains_at(place).await?.map(Domains::after);
        }
        // A file's time has whole seconds, so a reset within that second could not be told from it.
        let has_exact_time = position.last.is_some() && server.kind.flavor.logs_commit_micros();
        if !has_exact_time && created >= server.now_seconds {
            self.io.sleep(Duration::from_secs(1)).await?;
        }
        let is_own = |gtid: &Gtid| gtid.source().to_string() == server.uuid;
        let purged_gtid = server.purged.range_ends().max_by_key(is_own).map(|it| it.to_string());
        position.binlog =
            Some(BinlogIdentity { server_uuid: server.uuid.clone(), name, created, purged_gtid });
        Ok(())
    }

    /// Of the position's transactions, the one that comes last in this server's binlog.
    pub async fn newest_of(&self, position: &Position) -> Result<Option<Gtid>, Failure> {
        let ends = position.done.gtids.range_ends().collect();
        Ok(self.read(&ends).await?.pop().map(|it| it.named.gtid))
    }

    /// What the server has purged. It has places only if `like` does.
    pub async fn purged(&self, like: &TransactionSet) -> Result<TransactionSet, Failure> {
        let purged = TransactionSet::from(self.server.purged.clone());
        Ok(if like.has_places() {
            purged.with_places_before(self.oldest_place().await?)
        } else {
            purged
        })
    }

    /// The first event of the oldest file that the server has kept.
    pub(super) async fn oldest_place(&self) -> Result<LogPosition, Failure> {
        let files = self.mysql.ask(MysqlRequest::BinlogFiles).await?;
        Ok(LogPosition::new(files.first().ok_or_else(no_files)?, FIRST_OFFSET))
    }

    pub(super) async fn logged_before(&self, file: &str) -> Result<GtidSet, SourceError> {
        self.mysql.ask(|reply| MysqlRequest::LoggedBefore(file.into(), reply)).await
    }

    /// The file in which a dump by GTIDs after `done` begins, and all that was logged before it.
    pub(super) async fn first_file_after<'f>(
        &self,
        done: &GtidSet,
        files: &'f [String],
    ) -> Result<Option<(&'f str, GtidSet)>, SourceError> {
        for file in files.iter().rev() {
            let earlier = self.logged_before(file).await?;
            if done.contains_all(&earlier) {
                return Ok(Some((file, earlier)));
            }
        }
        Ok(None)
    }

    pub(super) async fn never_logged(&self) -> Result<GtidSet, SourceError> {
        self.mysql.ask(|reply| MysqlRequest::NeverLogged(self.server.clone(), reply)).await
    }

    pub(super) async fn file_created(&self, file: &str) -> Result<u32, SourceError> {
        let (file, server_uuid) = (file.into(), self.server.uuid.clone());
        self.mysql.ask(|reply| MysqlRequest::FileCreated { file, server_uuid, reply }).await
    }

    /// Says whether the binlog has the last transaction, and fails if it has another in its place.
    async fn compare_last(&self, position: &mut Position) -> Result<bool, Failure> {
        let (gtid, micros) = match position.last {
            Some((TransactionId::Gtid(gtid), micros)) if !position.done.has_places() => {
                (gtid, micros)
            }
            last @ Some((TransactionId::Anonymous(_), _)) => {
                let options =
                    StreamOptions { last, ..StreamOptions::auxiliary(self.server, &position.done) };
                let mut stream = Stream::open(self.io, self.settings, options).await?;
                while !stream.has_compared_last() {
                    stream.step(&mut Blocking(&mut TransactionReader(None))).await?;
                }
                return Ok(true);
            }
            _ => return Ok(false),
        };
        match self.read(&GtidSet::from_iter([gtid])).await?.pop() {
            // The first release stored no identity, and took a view change as a last transaction.
            Some(logged) if logged.is_view_change && position.binlog.is_none() => {
                position.last = None
            }
            Some(logged) if logged.named.original_commit_micros == Some(micros) => return Ok(true),
            // A replica need not give a transaction the same second.
            Some(logged) if logged.named.original_commit_micros.is_none() => {}
            Some(_) => return Err(reused_id(&TransactionId::Gtid(gtid))),
            None => {}
        }
        Ok(false)
    }

    pub(super) async fn is_reset_since(&self, identity: &BinlogIdentity) -> Result<bool, Failure> {
        if identity.server_uuid != self.server.uuid {
            return Ok(false);
        }
        let purged = identity.purged_gtid.as_ref().and_then(|gtid| gtid.parse().ok());
        if purged.is_some_and(|gtid| !self.server.purged.contains(&gtid)) {
            return Ok(true);
        }
        let files = self.mysql.ask(MysqlRequest::BinlogFiles).await?;
        if !files.contains(&identity.name) {
            // A purge takes only the oldest files.
            let start = |file: &str| LogPosition::new(file, 0);
            return Ok(files.first().is_some_and(|oldest| start(oldest) <= start(&identity.name)));
        }
        match self.file_created(&identity.name).await {
            // The file was purged just now, or deleted by hand.
            Err(SourceError::Unreadable) => Ok(false),
            created => Ok(created? != identity.created),
        }
    }

    /// It looks only in the file where a dump after `done` begins. An earlier file would make each
    /// start read more, and may hold the very damage that the position was moved past.
    async fn last_transaction(
        &self,
        done: &GtidSet,
        files: &[String],
    ) -> Result<Option<(TransactionId, u64)>, Failure> {
        let Some((_, earlier)) = self.first_file_after(done, files).await? else { return Ok(None) };
        let mut candidates = done.difference(&earlier);
        for _ in 0..MAX_VIEW_CHANGES {
            let found = match self.read(&candidates.range_ends().collect()).await {
                // The stream could not read such a transaction again either.
                Err(Failure::Halted(_) | Failure::Suspect(_)) => break,
                found => found?,
            };
            if found.is_empty() {
                break;
            }
            if let Some(Logged { named, .. }) = found.iter().rfind(|it| !it.is_view_change) {
                return Ok(named
                    .original_commit_micros
                    .map(|micros| (TransactionId::Gtid(named.gtid), micros)));
            }
            found.iter().for_each(|it| candidates.remove(&it.named.gtid));
        }
        Ok(None)
    }

    /// The transactions among `wanted` that the binlog holds, in the binlog's order.
    async fn read(&self, wanted: &GtidSet) -> Result<Vec<Logged>, Failure> {
        let mut unread = wanted.difference(&self.server.purged);
        if unread.is_empty() {
            return Ok(Vec::new());
        }
        let end = self.mysql.ask(MysqlRequest::LogEnd).await?;
        let known = self.server.logged().gtids.difference(&unread).into();
        let options = StreamOptions::auxiliary(self.server, &known);
        let mut stream = Stream::open(self.io, self.settings, options).await?;
        let (mut open, mut found) = (TransactionReader(None), Vec::new());
        while !unread.is_empty() && stream.position() < end {
            stream.step(&mut Blocking(&mut open)).await?;
            if let Some(logged) = open.0.take_if(|_| stream.is_between_transactions())
                && unread.contains(&logged.named.gtid)
            {
                unread.remove(&logged.named.gtid);
                found.push(logged);
            }
        }
        Ok(found)
    }
}

/// Notes the transaction that is being read, and none of its rows.
struct TransactionReader(Option<Logged>);

impl Handler for TransactionReader {
    type Plan = ();
    type Error = Failure;

    fn observe(&mut self, event: &Event<'_>) {
        if let Body::Gtid(named) = event.body {
            self.0 = Some(Logged { named, is_view_change: false });
        }
    }

    fn captures(&mut self, _: &str, _: &str) -> bool {
        false
    }

    fn accepts_anonymous(&mut self) -> bool {
        true
    }

    fn plan(&mut self, _: &Table) -> Result<(), Failure> {
        Ok(())
    }

    fn change(&mut self, (): &(), _: &Origin<'_>, _: Change<'_>) -> Result<(), Failure> {
        Ok(())
    }

    fn statement(&mut self, _: &Statement) -> Result<(), Failure> {
        Ok(())
    }

    fn commit(&mut self, transaction: &Transaction) -> Result<(), Failure> {
        self.0.iter_mut().for_each(|logged| logged.is_view_change = transaction.is_view_change);
        Ok(())
    }

    fn unknown_xa(&mut self, _: &str, _: bool) -> Result<(), Failure> {
        Ok(())
    }
}

/// The failure for a position with transactions that the server lacks. A replica may yet get them.
pub(super) async fn not_executed(
    mysql: &Connection,
    missing: impl Display,
) -> Result<Failure, SourceError> {
    Ok(match mysql.ask(MysqlRequest::IsReplica).await? {
        true => {
            Failure::Transient(format!("the server is a replica that has yet to execute {missing}"))
        }
        false => {
            Failure::halted(Code::PositionDiverged, format!("the server never executed {missing}"))
        }
    })
}
