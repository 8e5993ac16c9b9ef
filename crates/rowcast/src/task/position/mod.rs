//! The stream's place in the binlog: what a checkpoint says, kept in a form that is quick to move.

mod history;

use rowcast_casting::{TableName, Transaction};
use rowcast_decoder::{Gtid, GtidSet};
use rowcast_sink::{BinlogIdentity, Checkpoint, LastTransaction, Split};

use crate::failure::Failure;

/// Stands in `older_xids` when the account could not list them.
pub const UNLISTED: &str = "?";
/// Stands there for any that Debezium saw prepared.
pub const INHERITED: &str = "!";

#[derive(Default)]
pub struct Position {
    /// Every transaction whose rows are all cast and settled. An XA prepare joins at its end.
    pub done: GtidSet,
    /// The last of them, and when it first committed. It is never a view change of Group
    /// Replication, which has another commit time on each member.
    pub last: Option<(Gtid, u64)>,
    /// The binlog of the server that was read last.
    pub binlog: Option<BinlogIdentity>,
    pub file: String,
    pub offset: u64,
    pub next_signal: i64,
    pub older_xids: Vec<String>,
    pub next_topic_signal: Option<(String, i64)>,
    pub splits: Vec<Split>,
}

impl Position {
    pub fn of(checkpoint: Checkpoint) -> Result<Self, Failure> {
        let damaged = |_| Failure::refused("the stored checkpoint's GTIDs are damaged");
        let last =
            checkpoint.last.map(|last| last.gtid.parse().map(|gtid| (gtid, last.commit_micros)));
        Ok(Self {
            done: checkpoint.gtid_set.parse().map_err(damaged)?,
            last: last.transpose().map_err(damaged)?,
            binlog: checkpoint.binlog,
            file: checkpoint.file,
            offset: checkpoint.position,
            next_signal: checkpoint.next_signal,
            older_xids: checkpoint.older_xids,
            next_topic_signal: checkpoint.next_topic_signal,
            splits: checkpoint.splits,
        })
    }

    /// A position with all of `executed` behind it.
    pub fn after(executed: GtidSet, older_xids: Vec<String>, next_signal: i64) -> Self {
        Self { done: executed, older_xids, next_signal, ..Self::default() }
    }

    /// A position that a user chose. Any XA transaction may have been prepared before it.
    pub fn placed(done: GtidSet, next_signal: i64) -> Self {
        Self::after(done, vec![UNLISTED.into()], next_signal)
    }

    /// The same, keeping what is known of transactions that are still to come.
    pub fn moved_to(mut self, done: GtidSet) -> Self {
        self.splits.retain(|split| split.gtid.parse().is_ok_and(|gtid| !done.contains(&gtid)));
        self.older_xids.retain(|xid| xid != UNLISTED && xid != INHERITED);
        self.older_xids.push(UNLISTED.into());
        Self { done, last: None, file: String::new(), offset: 0, ..self }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let last = |(gtid, commit_micros): (Gtid, u64)| LastTransaction {
            gtid: gtid.to_string(),
            commit_micros,
        };
        Checkpoint {
            gtid_set: self.done.to_string(),
            last: self.last.map(last),
            binlog: self.binlog.clone(),
            splits: self.splits.clone(),
            file: self.file.clone(),
            position: self.offset,
            next_signal: self.next_signal,
            older_xids: self.older_xids.clone(),
            next_topic_signal: self.next_topic_signal.clone(),
        }
    }

    #[inline]
    pub fn pass(&mut self, transaction: &Transaction) {
        self.skip(&transaction.gtid);
        transaction.prepare.iter().for_each(|prepare| self.done.insert(prepare));
        if !transaction.is_view_change {
            self.last = transaction.original_commit_micros.map(|micros| (transaction.gtid, micros));
        }
    }

    #[inline]
    pub fn skip(&mut self, gtid: &Gtid) {
        self.done.insert(gtid);
        self.splits.retain(|split| split.gtid != gtid.to_string());
    }

    /// How many of a transaction's changes to a table were committed before it was interrupted.
    #[inline]
    pub fn changes_done(&self, gtid: &Gtid, name: &TableName) -> u64 {
        let mut counts = self.split_of(gtid).into_iter().flat_map(|split| &split.changes);
        let count =
            counts.find(|(database, table, _)| *database == name.database && *table == name.table);
        count.map_or(0, |&(.., count)| count)
    }

    /// How many records of the next change were.
    #[inline]
    pub fn records_done(&self, gtid: &Gtid, name: &TableName) -> usize {
        match self.split_of(gtid).and_then(|split| split.records.as_ref()) {
            Some((database, table, count))
                if *database == name.database && *table == name.table =>
            {
                *count
            }
            _ => 0,
        }
    }

    pub fn is_split(&self, gtid: &Gtid) -> bool {
        self.split_of(gtid).is_some()
    }

    #[inline]
    fn split_of(&self, gtid: &Gtid) -> Option<&Split> {
        self.splits.iter().find(|split| split.gtid == gtid.to_string())
    }

    /// Counts only ever rise: a replay may split before it has reached the earlier split.
    pub fn split(&mut self, gtid: &Gtid, name: &TableName, changes: u64) {
        let (done, gtid) = (self.changes_done(gtid, name), gtid.to_string());
        if !self.splits.iter().any(|split| split.gtid == gtid) {
            self.splits.push(Split { gtid: gtid.clone(), changes: Vec::new(), records: None });
        }
        for split in self.splits.iter_mut().filter(|split| split.gtid == gtid) {
            split
                .changes
                .retain(|(database, table, _)| *database != name.database || *table != name.table);
            split.changes.push((name.database.clone(), name.table.clone(), changes.max(done)));
            split.records.take_if(|(database, table, _)| {
                changes > done && *database == name.database && *table == name.table
            });
        }
    }

    /// Every transaction of which anything is published.
    pub fn begun(&self) -> GtidSet {
        let mut begun = self.done.clone();
        let splits = self.splits.iter().filter_map(|split| split.gtid.parse().ok());
        splits.for_each(|gtid| begun.insert(&gtid));
        begun
    }

    pub fn awaits_older_xa(&self) -> bool {
        self.older_xids.iter().any(|xid| xid != UNLISTED && xid != INHERITED)
    }
}
