//! What the engine asks of MySQL.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rowcast_casting::{Charset, TableName};
use rowcast_decoder::{DomainPosition, GtidSet};

use super::reply::Reply;
use crate::mysql::{
    CatalogueColumn, ChunkOutcome, ColumnChoice, EventBatch, ForeignKey, LabelRequest, Listed,
    LogPosition, ReadRequest, ScanPart, ServerFilters, ServerState, SourceError, TableDescription,
    TransactionSet, Triggers, ViewOpening,
};

/// Names a connection for queries, or a dump. The engine chooses it, and never uses one twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub u64);

pub type MysqlReply<T> = Reply<Result<T, SourceError>>;

/// A connection is opened by its first request, and again by the first request after it broke.
pub enum MysqlRequest {
    /// Only opens the connection, so that a refused login can be told from a refused query.
    Connect(MysqlReply<()>),
    /// Runs a statement of the user's.
    Execute(String, MysqlReply<()>),

    State(MysqlReply<ServerState>),
    /// Fails with `Moved` unless the server has this UUID.
    CheckIdentity(String, MysqlReply<()>),
    /// A sentence for each prerequisite that is not met, given the captured databases.
    UnmetPrerequisites(Vec<String>, MysqlReply<Vec<String>>),
    /// The binlog's and the replication channels' filters.
    Filters {
        folds_names: bool,
        reply: MysqlReply<ServerFilters>,
    },
    IsReplica(MysqlReply<bool>),
    /// The id of a connection that seems to be loading a dump.
    LoadingConnection(MysqlReply<Option<u64>>),
    /// The prepared XA transactions. `None` if the account may not list them.
    PreparedXids(MysqlReply<Option<Vec<String>>>),

    /// The end of the binlog. Every change that a query could see by now lies before it.
    LogEnd(MysqlReply<LogPosition>),
    /// Waits a few seconds for all of these transactions to be visible, and says whether they are.
    HasExecuted(TransactionSet, MysqlReply<bool>),
    /// The names of the binlog files, oldest first.
    BinlogFiles(MysqlReply<Vec<String>>),
    /// Every transaction that the server logged before it began this file.
    LoggedBefore(String, MysqlReply<GtidSet>),
    /// The last transaction of each of MariaDB's domains before a place. `None` if no event starts there.
    DomainsAt {
        file: String,
        offset: u64,
        reply: MysqlReply<Option<DomainPosition>>,
    },
    /// Whether the file's first transaction has no GTID.
    StartsAnonymous(String, MysqlReply<bool>),
    /// The part of the state's purged transactions that no binlog of this server ever held.
    NeverLogged(ServerState, MysqlReply<GtidSet>),
    /// When the server began a binlog file, in seconds since 1970.
    FileCreated {
        file: String,
        server_uuid: String,
        reply: MysqlReply<u32>,
    },
    /// How long a binlog file is kept. `None` if the server never purges.
    Retention(MysqlReply<Option<Duration>>),

    /// The base tables that the account can see, in order.
    Tables(MysqlReply<Vec<TableName>>),
    /// The names of the columns of each of those tables.
    ColumnsByTable(MysqlReply<BTreeMap<TableName, Vec<String>>>),
    /// The columns of one table. The list is empty if the table is gone.
    Columns(TableName, MysqlReply<Vec<CatalogueColumn>>),
    Describe(TableName, MysqlReply<TableDescription>),
    /// The definition of each of these tables. It waits for any DDL that is being committed.
    Definitions(Vec<TableName>, MysqlReply<Vec<Listed>>),
    /// The default charset of each database that the account can see.
    DatabaseCharsets(MysqlReply<BTreeMap<String, Charset>>),
    /// `None` if no row has the label.
    Label(LabelRequest, MysqlReply<Option<Vec<u8>>>),
    /// Whether the name is that of a view or a sequence. `None` if the account sees nothing of that name.
    IsView(TableName, MysqlReply<Option<bool>>),
    /// The names of all views, in lower case.
    ViewNames(MysqlReply<BTreeSet<String>>),
    IsStoredFunction(String, MysqlReply<bool>),
    /// The triggers that can have run in the database since a time, in seconds since 1970.
    Triggers {
        database: String,
        since: u32,
        reply: MysqlReply<Triggers>,
    },
    /// Whether the server now logs the rows that foreign keys change.
    LogsCascades(MysqlReply<bool>),
    /// The foreign keys that can change rows, of the children that the account can see.
    ForeignKeys(MysqlReply<Vec<ForeignKey>>),
    /// For each text, bytes that are equal for any two texts that the collation takes as equal.
    CollationKeys {
        collation: String,
        texts: Vec<String>,
        /// As [`ReadRequest::is_paced`].
        is_paced: bool,
        reply: MysqlReply<Vec<Vec<u8>>>,
    },
    /// Whether the account may read every table of the server.
    ReadsEverything(MysqlReply<bool>),
    /// Whether the account may read every table of this database.
    ReadsAllOf(String, MysqlReply<bool>),
    /// Whether the server refuses to let the account read the table.
    IsDenied(TableName, MysqlReply<bool>),

    EstimateRows(TableName, MysqlReply<u64>),
    /// The first of the tables that has a row. A table that cannot be read within the time limit
    /// counts as having one, and a table that is gone as having none.
    FirstWithRows {
        tables: Vec<TableName>,
        time_limit: Duration,
        reply: MysqlReply<Option<TableName>>,
    },
    /// `may_store` says which columns' values a stored cursor may hold.
    ReadChunk {
        request: ReadRequest,
        may_store: ColumnChoice,
        reply: MysqlReply<ChunkOutcome>,
    },
    /// Reads a whole table in one view. Each part is an answer of its own.
    Scan {
        request: ReadRequest,
        opening: ViewOpening,
        reply: MysqlReply<ScanPart>,
    },
}

pub enum DumpRequest {
    /// The answer is the UUID of the server that was reached.
    Open(DumpOptions, MysqlReply<String>),
    /// Refills the batch with the whole events that have arrived, and waits up to `wait` if nothing
    /// has. The answer says whether any bytes came, even if they complete no event.
    Read { batch: EventBatch, wait: Duration, reply: MysqlReply<(EventBatch, bool)> },
}

#[derive(Clone, Debug)]
pub enum DumpStart {
    /// The server sends every transaction that is not among these.
    After(GtidSet),
    /// The server sends every event from here on.
    At { file: String, offset: u32 },
}

pub struct DumpOptions {
    pub start: DumpStart,
    /// Whether the dump runs beside the connector's own, and so needs another server id.
    pub is_auxiliary: bool,
    pub heartbeat_interval: Duration,
}
