//! Reads chosen transactions from the binlog, to learn what they changed.

use std::collections::BTreeSet;

use rowcast_casting::{
    AsyncHandler, Change, Described, Fault, Origin, Spool, Statement, StreamError, Table,
    TableName, Transaction, Undescribed,
};
use rowcast_decoder::{Event, Gtid, TransactionId};
use rowcast_engine::binlog::XA_MEMORY_BYTES;
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::{ServerState, TransactionSet};
use rowcast_engine::state::StoredDefinitions;
use rowcast_engine::tables::{may_change_rows, may_reach};

use crate::commands::describer::Describer;
use crate::context::Context;

/// The captured tables that `wanted` may have changed. Statements are matched against the `known`
/// tables. No row is decoded, so this gets through most of what halts a connector.
pub async fn changed_tables(
    context: &Context<'_>,
    wanted: &TransactionSet,
    known: &[TableName],
) -> Result<BTreeSet<TableName>, Failure> {
    let server = context.server_state().await?;
    let purged = context.history(&server).purged(wanted).await?;
    if !server.logged().difference(&purged).contains_all(wanted) {
        return Err(Failure::refused("the server's binlog does not hold them"));
    }
    Ok(read(context, &server, wanted, Depth::Names { known }).await?.changed_tables)
}

/// Whether Debezium can have stopped in this transaction, after publishing `rows` rows of one event.
pub async fn may_hold_rows(
    context: &Context<'_>,
    server: &ServerState,
    gtid: Gtid,
    rows: u32,
) -> Result<bool, Failure> {
    let id = TransactionId::Gtid(gtid);
    match read(context, server, &TransactionSet::from_iter([id]), Depth::Rows { definitions: None })
        .await
    {
        Err(Failure::Halted(_)) => Ok(true),
        Err(failure) => Err(failure),
        // The rows of a prepared XA transaction are not counted until it commits.
        Ok(summary) if !summary.has_committed => Ok(!summary.changed_tables.is_empty()),
        Ok(summary) => Ok(summary.changed_rows >= rows.max(1).into()),
    }
}

/// Fails if the captured tables' rows after `done` cannot be read, as when their columns' names are
/// not certain. `definitions` are those right after `done`, if any are stored.
pub async fn check_readable(
    context: &Context<'_>,
    server: &ServerState,
    done: &TransactionSet,
    definitions: Option<&StoredDefinitions>,
) -> Result<(), Failure> {
    read(context, server, &done.lacks(&server.visible()), Depth::Rows { definitions })
        .await
        .map(drop)
}

/// How much of each transaction is read.
#[derive(Clone, Copy)]
enum Depth<'a> {
    /// Only the names of its tables. A statement counts as changing the `known` tables that it may reach.
    Names { known: &'a [TableName] },
    /// Also the rows of the captured tables.
    Rows { definitions: Option<&'a StoredDefinitions> },
}

/// What the transactions that were read have changed.
#[derive(Default)]
struct Summary {
    has_committed: bool,
    changed_tables: BTreeSet<TableName>,
    changed_rows: u64,
}

async fn read(
    context: &Context<'_>,
    server: &ServerState,
    wanted: &TransactionSet,
    depth: Depth<'_>,
) -> Result<Summary, Failure> {
    let mut stream = context.open_binlog(server, &wanted.lacks(&server.logged())).await?;
    let definitions = if let Depth::Rows { definitions } = depth { definitions } else { None };
    let describer = Describer::new(context, server, definitions);
    let mut reader = SummaryReader {
        context,
        depth,
        describer,
        unread: wanted.clone(),
        summary: Summary::default(),
    };
    while !stream.has_passed(&reader.unread) {
        stream.step(&mut reader).await?;
    }
    Ok(reader.summary)
}

/// Adds each event to a [`Summary`].
struct SummaryReader<'a> {
    context: &'a Context<'a>,
    depth: Depth<'a>,
    describer: Describer<'a>,
    /// The wanted transactions, less the GTIDs that have been read.
    unread: TransactionSet,
    summary: Summary,
}

impl AsyncHandler for SummaryReader<'_> {
    type Plan = ();
    type Error = Failure;

    fn captures(&mut self, database: &str, table: &str) -> bool {
        let name = TableName::new(database, table);
        let is_captured = self.context.rules.captures(&name);
        self.summary.changed_tables.extend(is_captured.then_some(name));
        is_captured && matches!(self.depth, Depth::Rows { .. })
    }

    async fn describe(
        &mut self,
        unnamed: Undescribed<'_>,
        origin: &Origin<'_>,
    ) -> Result<Option<Described>, Failure> {
        self.describer.describe_or_halt(unnamed, origin).await
    }

    fn observe(&mut self, _: &Event<'_>) {}

    async fn plan(&mut self, _: &Table) -> Result<(), Failure> {
        Ok(())
    }

    async fn change(&mut self, (): &(), _: &Origin<'_>, _: Change<'_>) -> Result<(), Failure> {
        self.summary.changed_rows += 1;
        Ok(())
    }

    async fn statement(&mut self, statement: &Statement, _: &Origin<'_>) -> Result<(), Failure> {
        self.describer.follow(statement);
        if let Depth::Names { known } = self.depth {
            let may_change =
                |name: &&TableName| may_change_rows(statement, name) || may_reach(statement, name);
            self.summary.changed_tables.extend(known.iter().filter(may_change).cloned());
        }
        Ok(())
    }

    async fn commit(&mut self, transaction: &Transaction) -> Result<(), Failure> {
        for gtid in transaction.prepare.iter().chain([&transaction.gtid]) {
            self.unread.gtids.remove(gtid);
        }
        self.summary.has_committed = true;
        Ok(())
    }

    /// Only the prepare of an XA transaction shows which tables it changes.
    fn unknown_xa(&mut self, _: &str, committed: bool) -> Result<(), Failure> {
        match self.depth {
            Depth::Names { .. } if committed => {
                Err(StreamError::from(Fault::UnknownXaCommit).into())
            }
            _ => Ok(()),
        }
    }

    fn spool(&mut self) -> Box<dyn Spool> {
        self.context.io.temp_file(XA_MEMORY_BYTES)
    }
}
