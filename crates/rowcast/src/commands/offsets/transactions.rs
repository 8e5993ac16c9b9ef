//! Reads chosen transactions from the binlog, to learn what they changed.

use std::collections::BTreeSet;
use std::time::Duration;

use rowcast_casting::{
    Blocking, Change, Fault, Handler, Origin, Spool, Statement, StreamError, Table, TableName,
    Transaction,
};
use rowcast_decoder::{Gtid, GtidSet};
use rowcast_engine::binlog::XA_MEMORY_BYTES;
use rowcast_engine::failure::Failure;
use rowcast_engine::mysql::ServerState;
use rowcast_engine::tables::{may_change_rows, may_reach};

use crate::context::Context;

const RECEIVE_WAIT: Duration = Duration::from_millis(100);

/// The captured tables that `gtids` may have changed. Statements are matched against the `known`
/// tables. No row is decoded, so this gets through most of what halts a connector.
pub async fn changed_tables(
    context: &Context<'_>,
    gtids: &GtidSet,
    known: &[TableName],
) -> Result<BTreeSet<TableName>, Failure> {
    let server = context.server_state().await?;
    if !server.logged().difference(&server.purged).contains_all(gtids) {
        return Err(Failure::refused("the server's binlog does not hold them"));
    }
    Ok(read(context, &server, gtids, Depth::Names { known }).await?.changed_tables)
}

/// Whether Debezium can have stopped in this transaction, after publishing `rows` rows of one event.
pub async fn may_hold_rows(
    context: &Context<'_>,
    server: &ServerState,
    gtid: Gtid,
    rows: u32,
) -> Result<bool, Failure> {
    match read(context, server, &GtidSet::from_iter([gtid]), Depth::Rows).await {
        Err(Failure::Halted(_)) => Ok(true),
        Err(failure) => Err(failure),
        // The rows of a prepared XA transaction are not counted until it commits.
        Ok(summary) if !summary.committed.contains(&gtid) => Ok(!summary.changed_tables.is_empty()),
        Ok(summary) => Ok(summary.changed_rows >= rows.max(1).into()),
    }
}

/// Fails if the captured tables' rows after `done` cannot be read, as when they lack full metadata.
pub async fn check_readable(
    context: &Context<'_>,
    server: &ServerState,
    done: &GtidSet,
) -> Result<(), Failure> {
    read(context, server, &server.executed.difference(done), Depth::Rows).await.map(drop)
}

/// How much of each transaction is read.
#[derive(Clone, Copy)]
enum Depth<'a> {
    /// Only the names of its tables. A statement counts as changing the `known` tables that it may reach.
    Names { known: &'a [TableName] },
    /// Also the rows of the captured tables.
    Rows,
}

/// What the transactions that were read have changed.
#[derive(Default)]
struct Summary {
    committed: GtidSet,
    changed_tables: BTreeSet<TableName>,
    changed_rows: u64,
}

async fn read(
    context: &Context<'_>,
    server: &ServerState,
    wanted: &GtidSet,
    depth: Depth<'_>,
) -> Result<Summary, Failure> {
    let mut stream = context.open_binlog(server, &server.logged().difference(wanted)).await?;
    let mut reader = SummaryReader { context, depth, summary: Summary::default() };
    // The server also sends newer transactions. So events are taken one at a time, to stop before those.
    while !(stream.has_covered(wanted, &reader.summary.committed)
        && stream.is_between_transactions())
    {
        if !stream.take_one(&mut Blocking(&mut reader)).await? {
            stream.receive(RECEIVE_WAIT).await?;
        }
    }
    Ok(reader.summary)
}

/// Adds each event to a [`Summary`].
struct SummaryReader<'a> {
    context: &'a Context<'a>,
    depth: Depth<'a>,
    summary: Summary,
}

impl Handler for SummaryReader<'_> {
    type Plan = ();
    type Error = Failure;

    fn captures(&mut self, database: &str, table: &str) -> bool {
        let name = TableName::new(database, table);
        let is_captured = self.context.rules.captures(&name);
        self.summary.changed_tables.extend(is_captured.then_some(name));
        is_captured && matches!(self.depth, Depth::Rows)
    }

    fn plan(&mut self, _: &Table) -> Result<(), Failure> {
        Ok(())
    }

    fn change(&mut self, (): &(), _: &Origin<'_>, _: Change<'_>) -> Result<(), Failure> {
        self.summary.changed_rows += 1;
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Failure> {
        if let Depth::Names { known } = self.depth {
            let may_change =
                |name: &&TableName| may_change_rows(statement, name) || may_reach(statement, name);
            self.summary.changed_tables.extend(known.iter().filter(may_change).cloned());
        }
        Ok(())
    }

    fn commit(&mut self, transaction: &Transaction) -> Result<(), Failure> {
        for gtid in transaction.prepare.iter().chain([&transaction.gtid]) {
            self.summary.committed.insert(gtid);
        }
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
