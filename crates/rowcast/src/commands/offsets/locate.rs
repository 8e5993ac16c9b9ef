//! Finds Debezium's offset in the binlog, and says it in our terms.
//!
//! Invariant: nothing counts as done unless the offset shows that it was published. Where the file
//! and position are not found, as after a failover, the GTIDs alone count and transactions may repeat.
//! The set may then hold the very transaction that the offset is in, so its newest one counts as
//! done only if it cannot be that. Repeating the newest, and no older one, keeps each row's order.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use rowcast_casting::{Change, Handler, Origin, Spool, Statement, Table, TableName, Transaction};
use rowcast_decoder::{Body, Event, Gtid, GtidSet};
use rowcast_sink::{Cluster, Order, Plan, Reader, Rehearsal, Split, TableState};
use rowcast_source::{Mysql, ServerState};
use tempfile::SpooledTempFile;

use super::{Offset, affected};
use crate::config::Config;
use crate::failure::Failure;
use crate::planning;
use crate::samples::{self, Sample};
use crate::task::{INHERITED, Position, Stream, XA_MEMORY_BYTES};

type States = BTreeMap<TableName, TableState>;

/// Also says what will be repeated, if anything may.
pub fn locate(
    config: &Config,
    (server, kafka): (&ServerState, (&Cluster, &Reader)),
    offset: &Offset,
    states: &States,
) -> Result<(Position, Option<String>), Failure> {
    let gtids = offset.gtids()?;
    check_range(server, &gtids)?;
    let scan = |known: &GtidSet, counts| {
        Scan::run(config, (server, known), (offset, &gtids), states, counts)
    };
    let mut found = scan(&gtids, false)?;
    if !found.has_place() {
        // Debezium's first transaction is in its set before it has ended.
        let newest = GtidSet::from_iter(gtids.range_ends()).difference(&server.purged);
        found = scan(&gtids.difference(&newest), false)?;
    }
    let mut position = Position::after(gtids.clone(), vec![INHERITED.into()], 0);
    (position.file, position.offset) = (offset.file.clone(), offset.pos);
    found.ended.iter().for_each(|gtid| position.done.insert(gtid));
    if !found.has_place() {
        let doubt = allow_for_any_place(config, server, offset, &mut position)?;
        return Ok((position, doubt));
    }
    let Some(gtid) = found.within else {
        let Some(gtid) = found.within_xa else { return Ok((position, None)) };
        position.done.remove(&gtid);
        let doubt =
            format!("The offset is in the XA transaction {gtid}, which is published again.");
        return Ok((position, Some(doubt)));
    };
    position.done.remove(&gtid);
    let Scan { mut changes, last, is_whole, .. } = scan(&position.done, true)?;
    if is_whole {
        position.done.insert(&gtid);
        return Ok((position, None));
    }
    let mut records = None;
    if let Some((name, expected)) = last.filter(|(_, expected)| expected.len() > 1) {
        let published = published_of(kafka, &expected)?;
        if published < expected.len() {
            changes.entry(name.clone()).and_modify(|count| *count -= 1);
            records = Some((name.database, name.table, published));
        }
    }
    let changes =
        changes.into_iter().map(|(name, count)| (name.database, name.table, count)).collect();
    position.splits.push(Split { gtid: gtid.to_string(), changes, records });
    Ok((position, None))
}

/// For an offset whose place is not in this server's binlog. Says what may be repeated.
fn allow_for_any_place(
    config: &Config,
    server: &ServerState,
    offset: &Offset,
    position: &mut Position,
) -> Result<Option<String>, Failure> {
    // At a BEGIN, an offset can look like one between transactions. Debezium counts an open
    // transaction only if it knew of no earlier one, and then the set has just that.
    let unpurged = position.done.difference(&server.purged);
    let is_first = unpurged.to_string().parse::<Gtid>().is_ok() && !offset.file.is_empty();
    if !offset.has_open_transaction() && !is_first {
        return Ok(None);
    }
    let mut doubt = String::from(
        "The offset's place is not in this server's binlog, so the transaction that it is in is published again.",
    );
    let mysql = &mut Mysql::connect(&config.mysql)?;
    if let Some(gtid) = position.newest_in_binlog((&config.mysql, mysql, server))?
        && affected::may_hold_rows(config, server, (gtid, offset.row))?
    {
        position.done.remove(&gtid);
        doubt += &format!(
            " That may be {gtid}, which its GTID set holds, so that is published again too."
        );
    }
    Ok(Some(doubt))
}

fn check_range(server: &ServerState, gtids: &GtidSet) -> Result<(), Failure> {
    let problem = match (gtids.difference(&server.logged()), server.purged.difference(gtids)) {
        (unknown, _) if !unknown.is_empty() => {
            format!(
                "the server never executed {unknown}. Fix: point the connector at the server that Debezium read"
            )
        }
        (_, purged) if !purged.is_empty() => format!(
            "the server has purged {purged}, which Debezium's offset lacks. Fix: run `rowcast offsets reset`, or if \
             gtid.source.* left them out, add them to the offset's gtids"
        ),
        _ => return Ok(()),
    };
    Err(Failure::refused(problem))
}

/// A delete and its tombstone share one offset, as do the records of a key's change. Only the
/// topic can tell how many of them came before the stop.
fn published_of(
    kafka: (&Cluster, &Reader),
    expected: &[(String, Sample)],
) -> Result<usize, Failure> {
    for (index, (topic, sample)) in expected.iter().enumerate().rev() {
        if samples::ends(kafka, topic, 1)?.partitions.iter().any(|last| last.back() == Some(sample))
        {
            return Ok(index + 1);
        }
    }
    Ok(0)
}

struct Scan<'a> {
    config: &'a Config,
    offset: &'a Offset,
    states: &'a States,
    /// Whether rows are read and counted.
    counts: bool,
    file: String,
    /// The last transaction to begin, and how many of its events have come since.
    open: Option<Gtid>,
    events: u64,
    is_xa: bool,
    /// The transaction that the offset is in, or the one that it is at the end of.
    within: Option<Gtid>,
    ended: Option<Gtid>,
    /// The XA transaction that the offset is in. Debezium's place there is the end of a rows event.
    within_xa: Option<Gtid>,
    /// Of the first, the changes that were published, and the records of the last of those.
    changes: BTreeMap<TableName, u64>,
    last: Option<(TableName, Vec<(String, Sample)>)>,
    is_whole: bool,
    has_committed: bool,
}

impl<'a> Scan<'a> {
    /// Reads what is not `known`, up to the first transaction that is not in the offset's `gtids`.
    fn run(
        config: &'a Config,
        (server, known): (&ServerState, &GtidSet),
        (offset, gtids): (&'a Offset, &GtidSet),
        states: &'a States,
        counts: bool,
    ) -> Result<Self, Failure> {
        let (file, open, events, within, ended, changes, last, is_whole, has_committed) =
            Default::default();
        let mut scan = Self {
            config,
            offset,
            states,
            counts,
            file,
            open,
            events,
            within,
            ended,
            within_xa: None,
            is_xa: false,
            changes,
            last,
            is_whole,
            has_committed,
        };
        let mut unread = server.logged().difference(known);
        let mut stream = Stream::open_aside(&config.mysql, server, known, None)?;
        while !unread.is_empty() {
            if !stream.take_one(&mut scan)? {
                stream.receive(Duration::from_millis(100))?;
            } else if let Some(gtid) = scan.open.take_if(|_| stream.is_between_transactions()) {
                // An XA prepare has no commit, and its rows count only at one.
                let is_committed = std::mem::take(&mut scan.has_committed);
                scan.within_xa = scan.within.take_if(|_| !is_committed).or(scan.within_xa);
                let is_at_end = stream.file_and_offset() == (offset.file.as_str(), offset.pos);
                scan.ended = (is_committed && is_at_end).then_some(gtid);
                unread.remove(&gtid);
                if scan.has_place() || !gtids.contains(&gtid) {
                    break;
                }
            }
        }
        Ok(scan)
    }

    fn has_place(&self) -> bool {
        self.within.or(self.ended).or(self.within_xa).is_some()
    }

    fn is_at_offset(&self, event: &Event<'_>) -> bool {
        self.file == self.offset.file && event.header.end_position == self.offset.pos as u32
    }

    fn is_counting(&self) -> bool {
        self.within.is_some() && self.events <= self.offset.event + 1
    }
}

impl Handler for Scan<'_> {
    type Plan = (Plan, RefCell<Rehearsal>);
    type Error = Failure;

    fn observe(&mut self, event: &Event<'_>) {
        match &event.body {
            Body::Rotate { file, .. } => self.file = (*file).into(),
            Body::Gtid(named) => {
                let is_here = self.is_at_offset(event);
                self.is_xa = false;
                (self.open, self.events, self.within) =
                    (Some(named.gtid), 0, is_here.then_some(named.gtid));
            }
            Body::Query(query) => {
                self.is_xa |= self.events == 0 && query.text.starts_with(b"XA START");
                self.events += 1;
            }
            Body::Rows(_) if self.is_xa && self.is_at_offset(event) => self.within_xa = self.open,
            Body::Heartbeat => {}
            _ => self.events += 1,
        }
    }

    fn captures(&mut self, database: &str, table: &str) -> bool {
        self.counts
            && self.is_counting()
            && self.config.rules.captures(&TableName::new(database, table))
    }

    fn plan(&mut self, table: &Table) -> Result<Self::Plan, Failure> {
        Ok((
            planning::plan(self.config, table, None, self.states.get(&table.name))?,
            RefCell::default(),
        ))
    }

    fn change(
        &mut self,
        (plan, rehearsal): &Self::Plan,
        origin: &Origin<'_>,
        change: Change<'_>,
    ) -> Result<(), Failure> {
        let (here, end) = ((self.events - 1, origin.row + 1), (self.offset.event, self.offset.row));
        if here > end || origin.transaction.prepare.is_some() {
            return Ok(());
        }
        *self.changes.entry(plan.table().clone()).or_default() += 1;
        if here == end {
            let (mut rehearsal, rows) =
                (rehearsal.borrow_mut(), [change.before.as_ref(), change.after.as_ref()]);
            let records =
                rehearsal.of(|desk| plan.write_change(desk, (0, &mut Order::default()), rows))?;
            let samples = records.map(|(topic, record)| {
                let header_names = record.headers().map(|(name, _)| name.into()).collect();
                (
                    topic.into(),
                    Sample {
                        key: record.key.map(Vec::from),
                        is_tombstone: record.value.is_none(),
                        header_names,
                    },
                )
            });
            self.last = Some((plan.table().clone(), samples.collect()));
        }
        Ok(())
    }

    fn statement(&mut self, _: &Statement) -> Result<(), Failure> {
        Ok(())
    }

    fn commit(&mut self, _: &Transaction) -> Result<(), Failure> {
        // A transaction of one event is DDL, and an offset before it.
        (self.has_committed, self.is_whole) = (true, self.is_counting() && self.offset.event > 0);
        Ok(())
    }

    fn unknown_xa(&mut self, _: &str, _: bool) -> Result<(), Failure> {
        Ok(())
    }

    fn spool(&mut self) -> Box<dyn Spool> {
        Box::new(SpooledTempFile::new(XA_MEMORY_BYTES))
    }
}
