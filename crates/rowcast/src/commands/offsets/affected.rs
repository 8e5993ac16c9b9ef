//! Reads from the binlog which tables some transactions changed. It looks at names alone, so it
//! gets through most of what halts the stream.

use std::collections::BTreeSet;
use std::time::Duration;

use rowcast_casting::{
    Change, Fault, Handler, Origin, Spool, Statement, StreamError, Table, TableName, Transaction,
};
use rowcast_decoder::{Gtid, GtidSet};
use rowcast_source::{Mysql, ServerState};
use tempfile::SpooledTempFile;

use crate::config::Config;
use crate::failure::Failure;
use crate::ledger;
use crate::task::{Stream, XA_MEMORY_BYTES};

/// The captured tables that `gtids` may have changed. Statements are matched against `known`.
pub fn tables(
    config: &Config,
    gtids: &GtidSet,
    known: &[TableName],
) -> Result<BTreeSet<TableName>, Failure> {
    let server = Mysql::connect(&config.mysql)?.state()?;
    if !server.logged().difference(&server.purged).contains_all(gtids) {
        return Err(Failure::refused("the server's binlog does not hold them"));
    }
    Ok(read(config, &server, gtids, Some(known))?.changed)
}

/// Whether Debezium can have stopped in the transaction, after publishing `rows` rows of one event.
pub fn may_hold_rows(
    config: &Config,
    server: &ServerState,
    (gtid, rows): (Gtid, u32),
) -> Result<bool, Failure> {
    match read(config, server, &GtidSet::from_iter([gtid]), None) {
        Err(Failure::Halted(_)) => Ok(true),
        // The rows of a prepared XA transaction are not counted until it commits.
        Ok(names) if !names.seen.contains(&gtid) => Ok(!names.changed.is_empty()),
        names => Ok(names?.changes >= rows.max(1).into()),
    }
}

/// Fails if the captured tables' rows after `done` cannot be read, as without full metadata.
pub fn check_readable(
    config: &Config,
    server: &ServerState,
    done: &GtidSet,
) -> Result<(), Failure> {
    read(config, server, &server.executed.difference(done), None).map(drop)
}

fn read<'a>(
    config: &'a Config,
    server: &ServerState,
    wanted: &GtidSet,
    known: Option<&'a [TableName]>,
) -> Result<Names<'a>, Failure> {
    let mut stream =
        Stream::open_aside(&config.mysql, server, &server.logged().difference(wanted), None)?;
    let (seen, changed, changes) = Default::default();
    let mut names = Names { config, known, seen, changed, changes };
    // Later transactions follow the wanted ones, so it stops after each to see whether it is done.
    while !(stream.has_covered(wanted, &names.seen) && stream.is_between_transactions()) {
        if !stream.take_one(&mut names)? {
            stream.receive(Duration::from_millis(100))?;
        }
    }
    Ok(names)
}

struct Names<'a> {
    config: &'a Config,
    /// `None` has the rows read too.
    known: Option<&'a [TableName]>,
    seen: GtidSet,
    changed: BTreeSet<TableName>,
    /// How many rows were read.
    changes: u64,
}

impl Handler for Names<'_> {
    type Plan = ();
    type Error = Failure;

    fn captures(&mut self, database: &str, table: &str) -> bool {
        let name = TableName::new(database, table);
        let is_captured = self.config.rules.captures(&name);
        self.changed.extend(is_captured.then_some(name));
        is_captured && self.known.is_none()
    }

    fn plan(&mut self, _: &Table) -> Result<(), Failure> {
        Ok(())
    }

    fn change(&mut self, (): &(), _: &Origin<'_>, _: Change<'_>) -> Result<(), Failure> {
        self.changes += 1;
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Failure> {
        let may_change = |name: &&TableName| {
            ledger::may_change_rows(statement, name) || ledger::may_reach(statement, name)
        };
        self.changed.extend(self.known.into_iter().flatten().filter(may_change).cloned());
        Ok(())
    }

    fn commit(&mut self, transaction: &Transaction) -> Result<(), Failure> {
        transaction
            .prepare
            .iter()
            .chain([&transaction.gtid])
            .for_each(|gtid| self.seen.insert(gtid));
        Ok(())
    }

    fn unknown_xa(&mut self, _: &str, committed: bool) -> Result<(), Failure> {
        match committed && self.known.is_some() {
            true => Err(StreamError::from(Fault::UnknownXaCommit).into()),
            false => Ok(()),
        }
    }

    fn spool(&mut self) -> Box<dyn Spool> {
        Box::new(SpooledTempFile::new(XA_MEMORY_BYTES))
    }
}
