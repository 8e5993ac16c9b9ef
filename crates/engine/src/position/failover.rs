//! Turns MariaDB's GTIDs into places in a binlog, which also carries a position over to another server.

use rowcast_decoder::{DomainGtid, DomainPosition, LogPosition};

use super::domain_search::{Absence, DomainSearch, Found};
use super::domains::Domains;
use super::history::{History, not_executed};
use super::stream_position::Position;
use crate::binlog::Skim;
use crate::failure::Failure;
use crate::halt::Code;
use crate::mysql::{FIRST_OFFSET, ServerDomains, SourceError, TransactionSet};
use crate::request::MysqlRequest;
use crate::state::BinlogIdentity;

impl History<'_> {
    /// The last transaction of each domain before a place. `None` unless the server is MariaDB, and an
    /// event of its binlog starts there.
    pub async fn domains_at(
        &self,
        place: LogPosition,
    ) -> Result<Option<DomainPosition>, SourceError> {
        if self.server.domains.is_none() {
            return Ok(None);
        }
        let (file, offset) = (place.file_name(&self.server.file), place.offset().max(FIRST_OFFSET));
        self.mysql.ask(|reply| MysqlRequest::DomainsAt { file, offset, reply }).await
    }

    /// This server's transactions up to those of `passed`, which a person or Debezium has named.
    pub async fn transactions_up_to(
        &self,
        passed: DomainPosition,
    ) -> Result<TransactionSet, Failure> {
        let Some(server) = &self.server.domains else {
            return Err(Failure::refused("those GTIDs are MariaDB's, and this server is MySQL"));
        };
        let found = self.search(&Domains::after(passed), &Position::default(), server).await?;
        found.map(|it| it.done).map_err(|absence| {
            Failure::refused(format!(
                "{absence}. Fix: give GTIDs that its binlog has, or run `rowcast offsets reset`"
            ))
        })
    }

    /// Where one of MariaDB's transactions starts, if the binlog holds it.
    pub async fn place_of(&self, wanted: DomainGtid) -> Result<Option<LogPosition>, Failure> {
        for file in self.mysql.ask(MysqlRequest::BinlogFiles).await?.iter().rev() {
            let start = LogPosition::new(file, FIRST_OFFSET);
            let Some(earlier) = self.domains_at(start).await? else { continue };
            if earlier.get(wanted.domain).is_none_or(|last| last.sequence < wanted.sequence) {
                let before = TransactionSet::before(start);
                let mut skim = Skim::open(self.io, self.settings, self.server, &before).await?;
                while let Some((place, gtid, _)) = skim.next_domain_gtid(self.server.end).await? {
                    if gtid == wanted {
                        return Ok(Some(place));
                    }
                }
                break;
            }
        }
        Ok(None)
    }

    /// Moves the position past the purged files, if its GTIDs show that they had nothing after it.
    pub(super) async fn pass_purged_files(&self, position: &mut Position) -> Result<(), Failure> {
        let is_settled = |it: &&Domains| it.prepared.is_empty() && position.splits().is_empty();
        let Some(domains) = position.domains().filter(is_settled) else { return Ok(()) };
        let oldest = self.oldest_place().await?;
        if position.done.first_gap().is_some_and(|gap| gap < oldest)
            && self.domains_at(oldest).await?.as_ref() == Some(&domains.passed)
        {
            position.done.insert_before(oldest);
        }
        Ok(())
    }

    /// Gives the position this server's places for those of the server that was read last. Says whether
    /// the server still has all that follows the position.
    pub(super) async fn carry_over(&self, position: &mut Position) -> Result<bool, Failure> {
        let diverged = |cause: &str| Failure::halted(Code::PositionDiverged, cause);
        let has_named_splits = position.splits().iter().all(|it| it.domain_gtid.is_some());
        let (Some(wanted), Some(server), true) =
            (position.domains(), &self.server.domains, has_named_splits)
        else {
            return Err(diverged(
                "another server answers at this address. The checkpoint is a place in the first \
                 server's binlog, and only GTIDs would hold on both",
            ));
        };
        let found = match self.search(wanted, position, server).await? {
            Ok(found) => found,
            Err(Absence::Purged) => return Ok(false),
            Err(Absence::NotExecuted(gtid)) => return Err(not_executed(self.mysql, gtid).await?),
            Err(absence) => return Err(diverged(&absence.to_string())),
        };
        if let Some(identity) = position.binlog.as_ref().filter(|_| !found.is_proved)
            && self.may_be_rebuilt(identity).await?
        {
            return Err(diverged(
                "the server has the server_id of the one that was read and another binlog, so its GTIDs may \
                 name other transactions",
            ));
        }
        position.carry_over(found.done.clone(), |gtid| found.id_of(gtid));
        self.note(position).await.map(|()| true)
    }

    /// A server that is set up afresh under the same `server_id` gives out the same GTIDs again. One that
    /// has only moved to another host has kept its binlog files.
    async fn may_be_rebuilt(&self, identity: &BinlogIdentity) -> Result<bool, Failure> {
        let moved = BinlogIdentity { server_uuid: self.server.uuid.clone(), ..identity.clone() };
        Ok(self.server.has_server_id_of(&identity.server_uuid)
            && self.is_reset_since(&moved).await?)
    }

    async fn search(
        &self,
        wanted: &Domains,
        position: &Position,
        server: &ServerDomains,
    ) -> Result<Result<Found, Absence>, Failure> {
        let split = position.splits().iter().filter_map(|it| it.domain_gtid.as_ref()?.parse().ok());
        let mut search = match DomainSearch::new(wanted, split, server) {
            Ok(search) => search,
            Err(absence) => return Ok(Err(absence)),
        };
        let Some((start, earlier)) = self.first_file_of(&search).await? else {
            return Ok(Err(Absence::Purged));
        };
        search.start_after(earlier);
        let (end, before) = (self.server.end, TransactionSet::before(start));
        let mut skim = Skim::open(self.io, self.settings, self.server, &before).await?;
        while let Some((place, gtid, seconds)) = skim.next_domain_gtid(end).await? {
            if search.is_finished() {
                return Ok(search.finish(place));
            } else if let Err(absence) = search.read(gtid, seconds, place) {
                return Ok(Err(absence));
            }
        }
        Ok(search.finish(end))
    }

    /// The start of the newest file that will do, and all that was logged before it. A file with the
    /// position's last transaction is preferred, since that proves the GTIDs to be the same.
    async fn first_file_of(
        &self,
        search: &DomainSearch<'_>,
    ) -> Result<Option<(LogPosition, DomainPosition)>, Failure> {
        let mut newest = None;
        for file in self.mysql.ask(MysqlRequest::BinlogFiles).await?.iter().rev() {
            let start = LogPosition::new(file, FIRST_OFFSET);
            let Some(earlier) = self.domains_at(start).await? else { continue };
            if start > self.server.end {
                continue;
            } else if search.can_start_after(&earlier, true) {
                return Ok(Some((start, earlier)));
            } else if newest.is_none() && search.can_start_after(&earlier, false) {
                newest = Some((start, earlier));
            }
        }
        Ok(newest)
    }
}
