//! What a checkpoint says, in a form that is quick to move.

use rowcast_casting::{TableName, Transaction};
use rowcast_decoder::{DomainGtid, GtidSet, TransactionId};

use super::domains::Domains;
use super::owed_cascades::OwedCascades;
use crate::failure::Failure;
use crate::mysql::{LogPosition, ServerState, TransactionSet};
use crate::state::{BinlogIdentity, Checkpoint, LastTransaction, Split};

/// Stands in `older_xids` for XA transactions that could not be listed. It is stored.
pub(super) const UNLISTED: &str = "?";
/// Stands in `older_xids` for any XA transaction that Debezium saw prepared. It is stored.
const INHERITED: &str = "!";

#[derive(Default)]
pub struct Position {
    /// Every transaction whose rows are all cast and complete. An XA prepare joins at its end. It
    /// has places for as long as transactions with no GTID may follow.
    pub(super) done: TransactionSet,
    /// The same in MariaDB's GTIDs.
    pub(super) domains: Option<Domains>,
    /// Where the XA transactions start that the session has seen prepared, and that have not ended.
    prepared: Vec<(LogPosition, Option<DomainGtid>)>,
    /// Where the last transaction with no GTID starts that the session has seen.
    last_anonymous: LogPosition,
    /// The last of those transactions, and when it first committed. It is never a view change of
    /// Group Replication, which has another commit time on each member.
    pub(super) last: Option<(TransactionId, u64)>,
    /// The binlog of the server that was read last.
    pub(super) binlog: Option<BinlogIdentity>,
    file: String,
    offset: u64,
    /// The XA transactions that were prepared before the first position, and have not ended.
    older_xids: Vec<String>,
    splits: Vec<Split>,
    /// The first unread offset of the connector's own signals topic.
    pub next_signal: i64,
    /// Debezium's signal topic, and its first unread offset.
    pub next_topic_signal: Option<(String, i64)>,
    pub(crate) cascades: OwedCascades,
    /// Whether the stored definitions of tables are those of this position.
    pub has_definitions: bool,
    /// How many transactions the session has passed.
    passed: u64,
}

/// Says that every transaction from some file on has a GTID.
pub(crate) struct GtidsOnly {
    pub file_start: LogPosition,
    /// The GTIDs of all earlier files.
    pub earlier: GtidSet,
}

/// What is known of an XA transaction that ends, and whose prepare the stream never saw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OlderXa {
    /// It was listed as prepared at the first start.
    Listed,
    /// It may have been prepared while Debezium ran, which publishes rows at the prepare.
    Inherited,
    /// It may have been prepared before a position at which nothing could be listed.
    Unlisted,
    /// The stream should have seen its prepare.
    Unexpected,
}

impl Position {
    pub fn of(checkpoint: Checkpoint) -> Result<Self, Failure> {
        let damaged = || Failure::refused("the stored checkpoint's GTIDs or places are damaged");
        let last = |last: &LastTransaction| Some((last.gtid.parse().ok()?, last.commit_micros));
        Ok(Self {
            done: checkpoint.done().ok_or_else(damaged)?,
            domains: checkpoint
                .domains
                .as_ref()
                .map(|it| Domains::of(it).ok_or_else(damaged))
                .transpose()?,
            prepared: Vec::new(),
            last_anonymous: LogPosition::default(),
            last: checkpoint.last.as_ref().map(|it| last(it).ok_or_else(damaged)).transpose()?,
            has_definitions: checkpoint.has_definitions,
            binlog: checkpoint.binlog,
            file: checkpoint.file,
            offset: checkpoint.position,
            next_signal: checkpoint.next_signal,
            older_xids: checkpoint.older_xids,
            next_topic_signal: checkpoint.next_topic_signal,
            splits: checkpoint.splits,
            cascades: OwedCascades::of(checkpoint.cascades),
            passed: 0,
        })
    }

    /// A position with all of `done` behind it, and these XA transactions prepared.
    pub(super) fn after(done: TransactionSet, older_xids: Vec<String>) -> Self {
        Self { done, older_xids, ..Self::default() }
    }

    /// A position that a user chose. Any XA transaction may have been prepared before it.
    pub fn placed(done: TransactionSet) -> Self {
        Self::after(done, vec![UNLISTED.into()])
    }

    /// The position at which Debezium stopped.
    pub fn inherited(done: TransactionSet, file: String, offset: u64) -> Self {
        Self { file, offset, ..Self::after(done, vec![INHERITED.into()]) }
    }

    /// Like [`placed`](Self::placed), but it keeps what is known of transactions still to come.
    pub fn moved_to(mut self, done: TransactionSet) -> Self {
        self.splits.retain(|split| split.gtid.parse().is_ok_and(|id| !done.contains(&id)));
        self.older_xids.retain(|xid| xid != UNLISTED && xid != INHERITED);
        self.older_xids.push(UNLISTED.into());
        self.cascades.are_complete = false;
        self.forget_file_and_offset();
        Self { done, domains: None, last: None, has_definitions: false, ..self }
    }

    /// The same transactions are `done` in another server's binlog, where `id_of` finds a split one.
    pub(super) fn carry_over(
        &mut self,
        done: TransactionSet,
        id_of: impl Fn(DomainGtid) -> Option<TransactionId>,
    ) {
        for split in &mut self.splits {
            let id = split.domain_gtid.as_ref().and_then(|it| id_of(it.parse().ok()?));
            split.gtid = id.map(|id| id.to_string()).unwrap_or_default();
        }
        (self.done, self.last) = (done, None);
        self.prepared.clear();
        self.forget_file_and_offset();
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let last = |(id, commit_micros): (TransactionId, u64)| LastTransaction {
            gtid: id.to_string(),
            commit_micros,
        };
        let stretches = self.done.stretches().iter();
        Checkpoint {
            gtid_set: self.done.gtids.to_string(),
            places: stretches.map(|it| [it.start.to_string(), it.end.to_string()]).collect(),
            domains: self.domains.as_ref().map(Domains::stored),
            has_definitions: self.has_definitions,
            last: self.last.map(last),
            binlog: self.binlog.clone(),
            splits: self.splits.clone(),
            file: self.file.clone(),
            position: self.offset,
            next_signal: self.next_signal,
            older_xids: self.older_xids.clone(),
            next_topic_signal: self.next_topic_signal.clone(),
            cascades: self.cascades.stored(),
        }
    }

    pub fn done(&self) -> &TransactionSet {
        &self.done
    }

    pub fn domains(&self) -> Option<&Domains> {
        self.domains.as_ref()
    }

    /// Whether a server has been noted, as it has for every stored position.
    pub fn has_server(&self) -> bool {
        self.binlog.is_some()
    }

    /// Whether this is the server that was read last.
    pub(crate) fn is_of(&self, server: &ServerState) -> bool {
        self.binlog.as_ref().is_some_and(|it| it.server_uuid == server.uuid)
    }

    /// The number of the open transaction, or else of the next. A session counts from 1.
    #[inline]
    pub(crate) fn serial(&self) -> u64 {
        self.passed + 1
    }

    pub fn last(&self) -> Option<(TransactionId, u64)> {
        self.last
    }

    /// The file is empty until the stream has run from a new or a moved position.
    pub fn file_and_offset(&self) -> (&str, u64) {
        (&self.file, self.offset)
    }

    pub(crate) fn log_position(&self) -> LogPosition {
        LogPosition::new(&self.file, self.offset)
    }

    pub(super) fn forget_file_and_offset(&mut self) {
        (self.file, self.offset) = (String::new(), 0);
    }

    /// The stream stands here, between two transactions. Says whether that has moved the places,
    /// which must then be stored: the server may purge the file that they end in.
    pub(crate) fn reach(&mut self, file: &str, offset: u64) -> bool {
        file.clone_into(&mut self.file);
        self.offset = offset;
        let before = self.done.last_cut();
        if before.is_some() {
            self.cover(self.log_position());
        }
        self.done.last_cut() != before
    }

    /// The stream has come to a file that the server began at this time, in seconds since 1970.
    pub(crate) fn enter_file(&mut self, name: &str, created: u32) {
        let is_earlier =
            |it: &&mut BinlogIdentity| LogPosition::new(&it.name, 0) < LogPosition::new(name, 0);
        if let Some(identity) = self.binlog.as_mut().filter(is_earlier) {
            (identity.name, identity.created) = (name.into(), created);
        }
    }

    /// Holds the position back for an XA transaction that is now prepared.
    pub(crate) fn hold(&mut self, prepare: &Transaction) {
        self.prepared.push((prepare.start, prepare.domain_gtid));
        if let Some((domains, gtid)) = self.domains.as_mut().zip(prepare.domain_gtid) {
            domains.hold(gtid);
        }
        self.pass_places(prepare);
    }

    /// Moves past a transaction whose records are all complete.
    #[inline]
    pub(crate) fn pass(&mut self, transaction: &Transaction) {
        let mut prepare_gtid = None;
        if let Some(prepare) = transaction.prepare_id() {
            let ended = self
                .prepared
                .extract_if(.., |(start, _)| Some(*start) == transaction.prepare_start);
            prepare_gtid = ended.last().and_then(|(_, gtid)| gtid);
            self.done.insert(&prepare);
        }
        if let Some((domains, gtid)) = self.domains.as_mut().zip(transaction.domain_gtid) {
            domains.pass(gtid, transaction.timestamp, prepare_gtid);
        }
        let id = transaction.id();
        self.pass_places(transaction);
        self.insert(&id);
        self.passed += 1;
        if !transaction.is_view_change {
            self.last = Some((id, transaction.commit_micros()));
        }
    }

    /// The stream passes over one of MariaDB's transactions that is done already.
    pub(crate) fn pass_known(&mut self, gtid: DomainGtid) {
        self.domains.iter_mut().for_each(|domains| domains.pass_known(gtid));
    }

    #[inline]
    fn pass_places(&mut self, transaction: &Transaction) {
        if transaction.gtid.is_anonymous() {
            self.last_anonymous = transaction.start;
        } else if !self.done.has_places() {
            return;
        }
        self.cover(transaction.end);
    }

    /// All that starts before `end` is done, but for the prepared XA transactions.
    #[inline]
    fn cover(&mut self, end: LogPosition) {
        self.done.insert_before(end);
        self.prepared
            .iter()
            .for_each(|(start, _)| self.done.remove(&TransactionId::Anonymous(*start)));
    }

    /// Gives up the places, if all that has no GTID is done. Says whether it has.
    pub(crate) fn keep_gtids_only(
        &mut self,
        GtidsOnly { file_start, earlier }: &GtidsOnly,
    ) -> bool {
        let is_ready = self.done.first_gap().is_some_and(|gap| gap >= *file_start)
            && self.last_anonymous < *file_start;
        if is_ready {
            self.done = std::mem::take(&mut self.done.gtids).into();
            self.done.gtids.insert_all(earlier);
            self.last.take_if(|(id, _)| matches!(id, TransactionId::Anonymous(_)));
        }
        is_ready
    }

    /// Counts a transaction as done that has not been read, and so may have cascaded to any table.
    pub fn skip(&mut self, id: &TransactionId) {
        self.insert(id);
        self.cascades.are_complete = false;
    }

    #[inline]
    fn insert(&mut self, id: &TransactionId) {
        self.done.insert(id);
        self.splits.retain(|split| split.gtid != id.to_string());
    }

    /// Counts a transaction as not done.
    pub fn rewind(&mut self, id: &TransactionId) {
        self.done.remove(id);
    }

    /// The transactions of which only a part is published.
    pub fn splits(&self) -> &[Split] {
        &self.splits
    }

    pub fn add_split(&mut self, split: Split) {
        self.splits.push(split);
    }

    #[inline]
    fn split_of(&self, transaction: &Transaction) -> Option<&Split> {
        self.splits.iter().find(|split| split.gtid == transaction.id().to_string())
    }

    pub(crate) fn is_split(&self, transaction: &Transaction) -> bool {
        self.split_of(transaction).is_some()
    }

    /// How many of a transaction's changes to a table were committed before it was interrupted.
    #[inline]
    pub(crate) fn changes_done(&self, transaction: &Transaction, name: &TableName) -> u64 {
        let mut counts = self.split_of(transaction).into_iter().flat_map(|split| &split.changes);
        counts.find(|count| is_of(count, name)).map_or(0, |&(.., count)| count)
    }

    /// How many records of the change after those were committed too.
    #[inline]
    pub(crate) fn records_done(&self, transaction: &Transaction, name: &TableName) -> usize {
        let records = self.split_of(transaction).and_then(|split| split.records.as_ref());
        records.filter(|count| is_of(count, name)).map_or(0, |&(.., count)| count)
    }

    /// Notes that this many of the transaction's changes to a table are done. A count only ever
    /// rises, since a replay may split the transaction before it has reached the earlier split.
    pub(crate) fn split(&mut self, transaction: &Transaction, name: &TableName, changes: u64) {
        let (done, gtid) = (self.changes_done(transaction, name), transaction.id().to_string());
        if !self.is_split(transaction) {
            let domain_gtid = transaction.domain_gtid.map(|it| it.to_string());
            self.splits.push(Split {
                gtid: gtid.clone(),
                domain_gtid,
                changes: Vec::new(),
                records: None,
            });
        }
        for split in self.splits.iter_mut().filter(|split| split.gtid == gtid) {
            split.changes.retain(|count| !is_of(count, name));
            split.changes.push((name.database.clone(), name.table.clone(), changes.max(done)));
            split.records.take_if(|count| changes > done && is_of(count, name));
        }
    }

    /// Every transaction of which anything is published.
    pub fn begun(&self) -> TransactionSet {
        let mut begun = self.done.clone();
        let splits = self.splits.iter().filter_map(|split| split.gtid.parse().ok());
        splits.for_each(|id| begun.insert(&id));
        begun
    }

    /// Whether an XA transaction that was prepared before the first start has yet to end.
    pub(crate) fn awaits_older_xa(&self) -> bool {
        self.older_xids.iter().any(|xid| xid != UNLISTED && xid != INHERITED)
    }

    pub(crate) fn is_older_xa(&self, xid: &str) -> bool {
        self.older_xids.iter().any(|known| known == xid)
    }

    pub(crate) fn end_older_xa(&mut self, xid: &str) {
        self.older_xids.retain(|known| known != xid);
    }

    /// What is known of an XA transaction whose prepare the stream never saw.
    pub(crate) fn older_xa(&self, xid: &str) -> OlderXa {
        if self.is_older_xa(xid) {
            OlderXa::Listed
        } else if self.is_older_xa(INHERITED) {
            OlderXa::Inherited
        } else if self.is_older_xa(UNLISTED) {
            OlderXa::Unlisted
        } else {
            OlderXa::Unexpected
        }
    }

    pub(crate) fn forget_older_xa(&mut self) {
        self.older_xids.clear();
    }
}

#[inline]
fn is_of<T>((database, table, _): &(String, String, T), name: &TableName) -> bool {
    *database == name.database && *table == name.table
}
