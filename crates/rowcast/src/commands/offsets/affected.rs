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
    if !server.executed.difference(&server.purged).contains_all(gtids) {
        return Err(Failure::refused("the server's binlog does not hold them"));
    }
    read(config, &server, (gtids, None), Some(known))
}

/// Fails if the server has given `last` to another transaction than the one that was published.
pub fn check_history(
    config: &Config,
    server: &ServerState,
    last: Option<(Gtid, u64)>,
) -> Result<(), Failure> {
    read(config, server, (&GtidSet::new(), last), Some(&[])).map(drop)
}

/// Fails if the captured tables' rows after `done` cannot be read, as without full metadata.
pub fn check_readable(
    config: &Config,
    server: &ServerState,
    done: &GtidSet,
) -> Result<(), Failure> {
    read(config, server, (&server.executed.difference(done), None), None).map(drop)
}

fn read(
    config: &Config,
    server: &ServerState,
    (wanted, last): (&GtidSet, Option<(Gtid, u64)>),
    known: Option<&[TableName]>,
) -> Result<BTreeSet<TableName>, Failure> {
    let mut stream =
        Stream::open_aside(&config.mysql, server, &server.executed.difference(wanted), last)?;
    let mut names = Names { config, known, seen: GtidSet::new(), changed: BTreeSet::new() };
    // Later transactions follow the wanted ones, so it stops after each to see whether it is done.
    while !(stream.has_covered(wanted, &names.seen) && stream.is_between_transactions()) {
        if !stream.take_one(&mut names)? {
            stream.receive(Duration::from_millis(100))?;
        }
    }
    Ok(names.changed)
}

struct Names<'a> {
    config: &'a Config,
    /// `None` has the rows read too.
    known: Option<&'a [TableName]>,
    seen: GtidSet,
    changed: BTreeSet<TableName>,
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
