//! Whether the server's GTIDs still name the transactions that a position has behind it.
//!
//! After `RESET BINARY LOGS AND GTIDS`, or a restore from a backup, a server gives old GTIDs to new
//! transactions, and a dump skips those as known. A position carries two proofs against that:
//!
//! - The commit time of its last transaction. That holds on every replica, but only while the
//!   transaction is in the binlog.
//! - The identity of a binlog file. That needs no transaction, but holds only on one server.
//!
//! Invariant: every stored position has the second, and has the first if the binlog can give it,
//! even before anything was streamed. See `a_reset_binlog_is_noticed_whatever_the_checkpoint_holds`.

use std::thread;
use std::time::Duration;

use rowcast_casting::{Change, Handler, Origin, Statement, Table, Transaction};
use rowcast_decoder::{Body, Event, Gtid, GtidEvent, GtidSet};
use rowcast_sink::BinlogIdentity;
use rowcast_source::{Dump, Endpoint, LogPosition, Mysql, ServerState, SourceError};

use super::Position;
use crate::failure::Failure;
use crate::halt::Code;
use crate::task::Stream;
use crate::task::stream::reused;

/// Where transactions are skipped as known, only a heartbeat tells how far the dump has come.
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(100);
/// How many view changes in a row are passed over in the search for a last transaction.
const MAX_VIEW_CHANGES: usize = 8;

/// Asks one server about its binlog.
struct History<'a> {
    endpoint: &'a Endpoint,
    mysql: &'a mut Mysql,
    server: &'a ServerState,
}

/// A transaction as the binlog has it.
struct Logged {
    named: GtidEvent,
    is_view_change: bool,
}

impl Position {
    /// Fails if the server may have given the position's GTIDs to other transactions. A stream
    /// compares the last transaction itself, so a caller that `will_stream` is mostly spared that.
    pub fn check_history(
        &mut self,
        (endpoint, mysql, server): (&Endpoint, &mut Mysql, &ServerState),
        will_stream: bool,
    ) -> Result<(), Failure> {
        let mut history = History { endpoint, mysql, server };
        let is_reset = self.binlog.as_ref().map_or(Ok(false), |it| history.is_reset_since(it))?;
        let compares = is_reset || !will_stream || self.binlog.is_none();
        let is_proved = compares && self.compare_last(&mut history)?;
        if !is_reset || is_proved {
            return Ok(());
        }
        // Whoever set gtid_purged after the reset has said that the data is that of those GTIDs.
        if !self.done.is_empty() && mysql.never_logged(server)?.contains_all(&self.begun()) {
            return Ok(());
        }
        let cause = "the server's binlog was reset or restored after the checkpoint was stored, so \
            changes may be missing from it, and its GTIDs may name other transactions";
        Err(Failure::halted(Code::PositionDiverged, cause))
    }

    /// Says whether the binlog has the last transaction, and fails if it has another in its place.
    fn compare_last(&mut self, history: &mut History<'_>) -> Result<bool, Failure> {
        let Some((gtid, micros)) = self.last else { return Ok(false) };
        match history.read(&GtidSet::from_iter([gtid]))?.pop() {
            // The first release stored no identity, and took a view change as a last transaction.
            Some(logged) if logged.is_view_change && self.binlog.is_none() => self.last = None,
            Some(logged) if logged.named.original_commit_micros == Some(micros) => return Ok(true),
            Some(_) => return Err(reused(&gtid)),
            None => {}
        }
        Ok(false)
    }

    /// Notes what [`Self::check_history`] compares. The position must be true of this server.
    pub fn note_history(
        &mut self,
        (endpoint, mysql, server): (&Endpoint, &mut Mysql, &ServerState),
    ) -> Result<(), Failure> {
        let files = mysql.binlog_files()?;
        let name = files.last().cloned().unwrap_or_default();
        let created = Dump::file_created(endpoint, &name, &server.uuid)?;
        if self.last.is_none() {
            self.last = History { endpoint, mysql, server }.last_transaction(&self.done, &files)?;
        }
        // A file's time has whole seconds, so a reset within that second could not be told from it.
        if self.last.is_none() && created >= server.now_seconds {
            thread::sleep(Duration::from_secs(1));
        }
        let is_own = |gtid: &Gtid| gtid.source().to_string() == server.uuid;
        let purged_gtid = server.purged.range_ends().max_by_key(is_own).map(|it| it.to_string());
        self.binlog =
            Some(BinlogIdentity { server_uuid: server.uuid.clone(), name, created, purged_gtid });
        Ok(())
    }

    /// Of the position's transactions, the one that comes last in this server's binlog.
    pub fn newest_in_binlog(
        &self,
        (endpoint, mysql, server): (&Endpoint, &mut Mysql, &ServerState),
    ) -> Result<Option<Gtid>, Failure> {
        let ends = self.done.range_ends().collect();
        Ok(History { endpoint, mysql, server }.read(&ends)?.pop().map(|it| it.named.gtid))
    }
}

impl History<'_> {
    fn is_reset_since(&mut self, identity: &BinlogIdentity) -> Result<bool, Failure> {
        if identity.server_uuid != self.server.uuid {
            return Ok(false);
        }
        let purged = identity.purged_gtid.as_ref().and_then(|gtid| gtid.parse().ok());
        if purged.is_some_and(|gtid| !self.server.purged.contains(&gtid)) {
            return Ok(true);
        }
        let files = self.mysql.binlog_files()?;
        if !files.contains(&identity.name) {
            // A purge takes only the oldest files.
            let start = |file: &str| LogPosition::new(file, 0);
            return Ok(files.first().is_some_and(|oldest| start(oldest) <= start(&identity.name)));
        }
        match Dump::file_created(self.endpoint, &identity.name, &self.server.uuid) {
            // It was purged just now, or deleted by hand.
            Err(SourceError::Unreadable) => Ok(false),
            created => Ok(created? != identity.created),
        }
    }

    /// It looks only in the file where a dump after `done` begins. An earlier file would make each
    /// start read more, and may hold the very damage that the position was moved past.
    fn last_transaction(
        &mut self,
        done: &GtidSet,
        files: &[String],
    ) -> Result<Option<(Gtid, u64)>, Failure> {
        let mut candidates = GtidSet::new();
        for file in files.iter().rev() {
            let earlier = self.mysql.logged_before(file)?;
            if done.contains_all(&earlier) {
                candidates = done.difference(&earlier);
                break;
            }
        }
        for _ in 0..MAX_VIEW_CHANGES {
            let found = match self.read(&candidates.range_ends().collect()) {
                // The stream could not read such a transaction again either.
                Err(Failure::Halted(_) | Failure::Suspect(_)) => break,
                found => found?,
            };
            if found.is_empty() {
                break;
            }
            if let Some(Logged { named, .. }) = found.iter().rfind(|it| !it.is_view_change) {
                return Ok(named.original_commit_micros.map(|micros| (named.gtid, micros)));
            }
            found.iter().for_each(|it| candidates.remove(&it.named.gtid));
        }
        Ok(None)
    }

    /// Those of `wanted` that the binlog holds, in its order.
    fn read(&mut self, wanted: &GtidSet) -> Result<Vec<Logged>, Failure> {
        let mut unread = wanted.difference(&self.server.purged);
        if unread.is_empty() {
            return Ok(Vec::new());
        }
        let (end, known) = (self.mysql.log_end()?, self.server.logged().difference(&unread));
        let endpoint = Endpoint { heartbeat_interval: HEARTBEAT_INTERVAL, ..self.endpoint.clone() };
        let mut stream = Stream::open_aside(&endpoint, self.server, &known, None)?;
        let (mut open, mut found) = (OpenTransaction(None), Vec::new());
        while !unread.is_empty() && stream.position() < end {
            if !stream.take_one(&mut open)? {
                stream.receive(HEARTBEAT_INTERVAL)?;
            } else if let Some(logged) = open.0.take_if(|_| stream.is_between_transactions())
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
struct OpenTransaction(Option<Logged>);

impl Handler for OpenTransaction {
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
