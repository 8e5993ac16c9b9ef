//! The model server's transactions: it logs each, and shows it to readers a moment later.
//!
//! Transaction `n` has the GTID number `n`, unless it has no GTID, and `view(n)` is every table right after it. As on a
//! real server, a transaction is first logged and sent to replicas, then visible to readers, and
//! only then listed in `gtid_executed`.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use rowcast_decoder::{Gtid, GtidSet, LogPosition, TransactionId};
use rowcast_engine::mysql::TransactionSet;

use super::binlog::Binlog;
use super::ddl::Ddl;
use super::events::Event;
use super::table::{Change, View};

pub const SERVER_UUID: &str = "11111111-1111-1111-1111-111111111111";
const UUID_BYTES: [u8; 16] = [0x11; 16];
const MAP_IDS_PER_DDL: u64 = 100;

pub struct Server {
    pub binlog: Binlog,
    /// The wall clock when the run began, as the time since 1970.
    pub start_time: Duration,
    /// By GTID number. The one at 0 stands for the empty server.
    pub transactions: Vec<Transaction>,
    /// The XA transactions that are prepared and have not ended, by xid.
    pub prepared: BTreeMap<String, Prepared>,
    pub gtid_mode: GtidMode,
    /// Whether `binlog_row_metadata` is `FULL`.
    pub logs_names: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GtidMode {
    Off,
    /// New transactions get GTIDs, and a dump may still send those that have none.
    OnPermissive,
    On,
}

pub struct Transaction {
    pub start: LogPosition,
    pub has_gtid: bool,
    /// Whether its table maps name their columns.
    pub has_names: bool,
    pub kind: TransactionKind,
    /// The row changes that take effect here. Those of an XA transaction do at its commit.
    pub changes: Vec<Change>,
    /// Every table, right after the transaction.
    pub view: View,
    visible_at: Duration,
    executed_at: Duration,
}

#[derive(Clone, Debug)]
pub enum TransactionKind {
    Write,
    /// Changes that a session made with `sql_log_bin=0`. They take effect together with an empty
    /// transaction, so that every view of the tables has a number.
    Unlogged(Vec<Change>),
    Ddl(Ddl),
    XaPrepare {
        xid: String,
    },
    /// `prepare` is the number of the transaction that logged the rows.
    XaEnd {
        xid: String,
        prepare: usize,
    },
}

pub struct Prepared {
    pub number: usize,
    pub changes: Vec<Change>,
}

/// When a transaction is logged, and how long it then takes to become visible and executed.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    pub now: Duration,
    pub until_visible: Duration,
    pub until_executed: Duration,
}

fn gtid(number: usize) -> Gtid {
    format!("{SERVER_UUID}:{number}").parse().unwrap()
}

impl Server {
    pub fn new(start_time: Duration) -> Self {
        let mut binlog = Binlog::default();
        binlog.rotate(start_time.as_secs() as u32 - 60);
        let empty = Transaction {
            start: LogPosition::default(),
            has_gtid: true,
            has_names: true,
            kind: TransactionKind::Write,
            changes: Vec::new(),
            view: View::new(),
            visible_at: Duration::ZERO,
            executed_at: Duration::ZERO,
        };
        Self {
            binlog,
            start_time,
            transactions: vec![empty],
            prepared: BTreeMap::new(),
            gtid_mode: GtidMode::On,
            logs_names: true,
        }
    }

    pub fn view(&self, number: usize) -> &View {
        &self.transactions[number].view
    }

    /// The number of the last transaction in the binlog.
    pub fn last_logged(&self) -> usize {
        self.transactions.len() - 1
    }

    /// The number of the last transaction that a reader sees.
    pub fn last_visible(&self, now: Duration) -> usize {
        self.transactions.partition_point(|it| it.visible_at <= now) - 1
    }

    /// The number of the last transaction in `gtid_executed`.
    pub fn last_executed(&self, now: Duration) -> usize {
        self.transactions.partition_point(|it| it.executed_at <= now) - 1
    }

    /// The tables as the next writer finds them.
    pub fn latest(&self) -> &View {
        self.view(self.last_logged())
    }

    /// What `XA RECOVER` lists. An xid stays listed until its commit or rollback is in
    /// `gtid_executed`.
    pub fn prepared_xids(&self, now: Duration) -> Vec<String> {
        let mut xids = Vec::new();
        for transaction in &self.transactions[..=self.last_executed(now)] {
            match &transaction.kind {
                TransactionKind::XaPrepare { xid } => xids.push(xid.clone()),
                TransactionKind::XaEnd { xid, .. } => xids.retain(|other| other != xid),
                _ => {}
            }
        }
        xids
    }

    /// `gtid_executed`.
    pub fn executed(&self, now: Duration) -> GtidSet {
        let mut executed = self.binlog.logged.clone();
        let owned = self.last_executed(now) + 1..=self.last_logged();
        owned.for_each(|number| executed.remove(&gtid(number)));
        executed
    }

    /// What a reader is known to see. It has places if `with_places` says so.
    pub fn shown(&self, now: Duration, with_places: bool) -> TransactionSet {
        let first_unfinished = self.transactions.get(self.last_executed(now) + 1);
        let (shown, end) = (TransactionSet::from(self.executed(now)), self.binlog.end());
        if with_places {
            shown.with_places_before(first_unfinished.map_or(end, |it| it.start))
        } else {
            shown
        }
    }

    /// The number of the transaction that has this GTID, or that this place is in.
    pub fn number_of(&self, id: &TransactionId) -> usize {
        match id {
            TransactionId::Gtid(gtid) => gtid.number() as usize,
            TransactionId::Anonymous(place) => {
                self.transactions.partition_point(|it| it.start <= *place) - 1
            }
        }
    }

    /// Whether the transaction's rows cannot be named unless a definition from before it is known.
    pub fn needs_stored_definition(&self, number: usize) -> bool {
        let is_ddl = |it: &Transaction| matches!(it.kind, TransactionKind::Ddl(_));
        !self.transactions[number].has_names && self.transactions[number..].iter().any(is_ddl)
    }

    /// The transaction whose events hold the rows that take effect in this one.
    pub fn logged_at(&self, number: usize) -> usize {
        match self.transactions[number].kind {
            TransactionKind::XaEnd { prepare, .. } => prepare,
            _ => number,
        }
    }

    pub fn rotate(&mut self, now: Duration) {
        self.binlog.rotate((self.start_time + now).as_secs() as u32);
    }

    pub fn write(&mut self, changes: Vec<Change>, timing: Timing) {
        let mut events = vec![Event::query("BEGIN")];
        self.push_rows(&mut events, &changes, timing.now);
        events.push(Event::xid(self.transactions.len() as u64));
        self.log(TransactionKind::Write, events, changes, timing);
    }

    pub fn write_unlogged(&mut self, changes: Vec<Change>, timing: Timing) {
        let events = vec![Event::query("BEGIN"), Event::xid(self.transactions.len() as u64)];
        self.log(TransactionKind::Unlogged(changes), events, Vec::new(), timing);
    }

    /// `XA COMMIT ... ONE PHASE`.
    pub fn write_in_one_phase(&mut self, changes: Vec<Change>, timing: Timing) {
        let events = self.xa_events(&self.next_xid(), &changes, true, timing.now);
        self.log(TransactionKind::Write, events, changes, timing);
    }

    pub fn prepare(&mut self, changes: Vec<Change>, timing: Timing) {
        let xid = self.next_xid();
        let events = self.xa_events(&xid, &changes, false, timing.now);
        self.prepared.insert(xid.clone(), Prepared { number: self.transactions.len(), changes });
        self.log(TransactionKind::XaPrepare { xid }, events, Vec::new(), timing);
    }

    pub fn end_prepared(&mut self, xid: String, commits: bool, timing: Timing) {
        let Prepared { number, changes } = self.prepared.remove(&xid).expect("it is prepared");
        let (verb, changes) = if commits { ("COMMIT", changes) } else { ("ROLLBACK", Vec::new()) };
        let events = vec![Event::query(&format!("XA {verb} {xid}"))];
        self.log(TransactionKind::XaEnd { xid, prepare: number }, events, changes, timing);
    }

    pub fn define(&mut self, ddl: Ddl, timing: Timing) {
        let events = vec![Event::query(&ddl.text(self.latest()))];
        self.log(TransactionKind::Ddl(ddl), events, Vec::new(), timing);
    }

    fn next_xid(&self) -> String {
        format!("X'{:04x}',X'',1", self.transactions.len())
    }

    fn xa_events(
        &mut self,
        xid: &str,
        changes: &[Change],
        is_one_phase: bool,
        now: Duration,
    ) -> Vec<Event> {
        let mut events = vec![Event::query(&format!("XA START {xid}"))];
        self.push_rows(&mut events, changes, now);
        events.extend([Event::query(&format!("XA END {xid}")), Event::xa_prepare(is_one_phase)]);
        events
    }

    /// Each run of like changes to one table is a statement: a table map, and events of a few rows.
    fn push_rows(&mut self, events: &mut Vec<Event>, changes: &[Change], now: Duration) {
        let shape = |it: &Change| (it.table, it.before.is_some(), it.after.is_some());
        for statement in changes.chunk_by(|one, other| shape(one) == shape(other)) {
            let name = statement[0].table;
            let table = &self.latest()[name];
            events.push(Event::table_map(name, table, self.logs_names));
            events.extend(statement.chunks(3).map(|rows| Event::rows(table, rows)));
            // DDL keeps its table locked until it has committed.
            let last_ddl = (table.map_id / MAP_IDS_PER_DDL) as usize;
            for earlier in &mut self.transactions[..=last_ddl] {
                earlier.visible_at = earlier.visible_at.min(now);
            }
        }
    }

    fn log(
        &mut self,
        kind: TransactionKind,
        mut events: Vec<Event>,
        changes: Vec<Change>,
        timing: Timing,
    ) {
        let (number, time) = (self.transactions.len(), self.start_time + timing.now);
        let (start, has_gtid) = (self.binlog.end(), self.gtid_mode != GtidMode::Off);
        let first = match has_gtid {
            true => Event::gtid(UUID_BYTES, number as u64, time.as_micros() as u64),
            false => Event::anonymous_gtid(number as u64, time.as_micros() as u64),
        };
        events.insert(0, first);
        self.binlog.append(has_gtid.then(|| gtid(number)), &events, time.as_secs() as u32);

        let previous = &self.transactions[number - 1];
        let mut view = previous.view.clone();
        let unlogged =
            if let TransactionKind::Unlogged(changes) = &kind { &changes[..] } else { &[] };
        for change in
            changes.iter().chain(unlogged).flat_map(|it| [it].into_iter().chain(&it.cascaded))
        {
            Rc::make_mut(view.get_mut(change.table).unwrap()).apply(change);
        }
        if let TransactionKind::Ddl(ddl) = &kind {
            ddl.apply(&mut view, MAP_IDS_PER_DDL * number as u64);
        }
        // Commits keep the binlog's order, as under `binlog_order_commits=ON`.
        let visible_at = previous.visible_at.max(timing.now + timing.until_visible);
        let executed_at = previous.executed_at.max(visible_at + timing.until_executed);
        self.transactions.push(Transaction {
            start,
            has_gtid,
            has_names: self.logs_names,
            kind,
            changes,
            view,
            visible_at,
            executed_at,
        });
    }
}
