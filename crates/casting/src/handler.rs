//! The trait through which a program receives changes, and the types that its methods take.

use std::io::{Cursor, Read, Seek, Write};

use rowcast_decoder::{DomainGtid, Event, Gtid, LogPosition, TransactionId};

use crate::{Fault, RowImage, Statement, StreamError, Table};

/// Receives what an [`Assembler`](crate::Assembler) finds, in the order of the log.
///
/// A transaction's changes arrive before it is known to be whole. Keep them to yourself, or be
/// able to withdraw them, until [`commit`](Self::commit).
pub trait Handler {
    /// What the handler prepares once for a table's definition, and gets back with each change.
    type Plan;
    /// The handler's error, which the assembler passes on.
    type Error: From<StreamError>;

    /// Whether the table's rows are wanted. Of any other table, only the name is read.
    fn captures(&mut self, database: &str, table: &str) -> bool {
        let _ = (database, table);
        true
    }

    /// Whether transactions with none of MySQL's GTIDs are read, which all of MariaDB's are. By default
    /// one is an error, since its [`gtid`](Transaction::gtid) names nothing. A handler that accepts them goes by [`Transaction::id`].
    fn accepts_anonymous(&mut self) -> bool {
        false
    }

    /// Completes a table whose map leaves something [out](Table::from_minimal_map), as
    /// [`Definitions`](crate::Definitions) can. It is called before [`plan`](Self::plan). By default
    /// such a table is an error, unless all that is unknown is whether a LONGTEXT is MariaDB's JSON.
    fn describe(&mut self, unnamed: &Table) -> Result<Table, Self::Error> {
        let fault =
            if unnamed.has_names() { Fault::DefinitionUnknown } else { Fault::MissingRowMetadata };
        Ok(unnamed
            .without_definition()
            .ok_or_else(|| StreamError::from(fault).in_table(&unnamed.name))?)
    }

    /// Called before the first rows of a definition, and again whenever it is bound anew.
    fn plan(&mut self, table: &Table) -> Result<Self::Plan, Self::Error>;

    /// One row was inserted, updated or deleted.
    fn change(
        &mut self,
        plan: &Self::Plan,
        origin: &Origin<'_>,
        change: Change<'_>,
    ) -> Result<(), Self::Error>;

    /// A statement was logged as text. By default DDL passes, and DML is an error.
    fn statement(&mut self, statement: &Statement) -> Result<(), Self::Error> {
        if statement.is_dml() {
            return Err(StreamError::from(Fault::StatementFormat).into());
        }
        Ok(())
    }

    /// Internal to rowcast: sees each event before it is acted on, those of a payload one by one.
    #[doc(hidden)]
    #[inline]
    fn observe(&mut self, _: &Event<'_>) {}

    /// The transaction is whole. This is called for every transaction, even one with no changes,
    /// but not for an XA prepare: that is [part](Transaction::prepare) of its commit or rollback.
    fn commit(&mut self, transaction: &Transaction) -> Result<(), Self::Error>;

    /// An XA transaction ends whose prepare the stream never saw, so any rows of it are missing.
    /// `xid` is spelt as in the log: `X'6162',X'',1`. By default a commit is an error.
    fn unknown_xa(&mut self, xid: &str, committed: bool) -> Result<(), Self::Error> {
        let _ = xid;
        if committed {
            return Err(StreamError::from(Fault::UnknownXaCommit).into());
        }
        Ok(())
    }

    /// Empty storage for the events of one transaction that is held back: an XA transaction, or a
    /// large one of a server that [logs undone rows](rowcast_decoder::Flavor::logs_undone_rows). By
    /// default it is memory.
    fn spool(&mut self) -> Box<dyn Spool> {
        Box::new(Cursor::new(Vec::new()))
    }
}

/// Where a transaction's events wait for its commit.
pub trait Spool: Read + Write + Seek {}

impl<T: Read + Write + Seek> Spool for T {}

/// One transaction of the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transaction {
    /// Its name, or [`Gtid::ANONYMOUS`]. For an XA transaction in two phases, that of the second.
    pub gtid: Gtid,
    /// The GTID of that transaction's first phase. Store both or neither as your position, so
    /// that after a restart the server sends the rows again.
    pub prepare: Option<Gtid>,
    /// MariaDB's GTID. For an XA transaction in two phases, that of the second.
    pub domain_gtid: Option<DomainGtid>,
    /// When it first committed, in microseconds since 1970, if the log says so.
    pub original_commit_micros: Option<u64>,
    /// The time in its first event's header, in seconds since 1970.
    pub timestamp: u32,
    /// The server where it began.
    pub server_id: u32,
    /// The connection that ran it. MariaDB logs that only with a statement, so there it is mostly 0.
    pub thread_id: u32,
    /// Whether it is Group Replication's note of a change of members, to which each member gives a
    /// commit time of its own.
    pub is_view_change: bool,
    /// Where its first event starts.
    pub start: LogPosition,
    /// Where its last event ends. Until its commit, this is where its first event ends.
    pub end: LogPosition,
    /// Where the first phase of an XA transaction starts. With no GTIDs, start there after a
    /// restart, and pass over the transactions since then that were committed.
    pub prepare_start: Option<LogPosition>,
    /// The offset of its `BEGIN`, or of the event that stands for one.
    #[doc(hidden)]
    pub begin_offset: u64,
}

impl Transaction {
    /// Its GTID, or else its start.
    #[inline]
    pub fn id(&self) -> TransactionId {
        TransactionId::new(self.gtid, self.start)
    }

    /// Internal to rowcast: when it first committed, as exactly as the log says.
    #[doc(hidden)]
    #[inline]
    pub fn commit_micros(&self) -> u64 {
        self.original_commit_micros.unwrap_or(u64::from(self.timestamp) * 1_000_000)
    }

    /// The id of the first phase of an XA transaction.
    #[inline]
    pub fn prepare_id(&self) -> Option<TransactionId> {
        Some(TransactionId::new(self.prepare?, self.prepare_start?))
    }
}

/// Where a change stands in the log. The rows of an XA transaction stand at its commit.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Origin<'a> {
    /// Its transaction.
    pub transaction: &'a Transaction,
    /// The binlog file.
    pub file: &'a str,
    /// The offset of the rows event, or of the compressed payload that holds it.
    pub position: u64,
    /// Which of that event's rows this is, from 0.
    pub row: u32,
}

impl Origin<'_> {
    /// The file and the offset together.
    #[inline]
    pub fn place(&self) -> LogPosition {
        self.transaction.start.with_offset(self.position)
    }
}

/// One changed row. An insert has no `before`, and a delete no `after`.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Change<'a> {
    /// The row as it was.
    pub before: Option<RowImage<'a>>,
    /// The row as it became.
    pub after: Option<RowImage<'a>>,
    /// Whether a foreign key that refers to the row may have changed other rows, of which the
    /// binlog says nothing.
    pub may_hide_cascades: bool,
}
