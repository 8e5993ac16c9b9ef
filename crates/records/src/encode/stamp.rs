//! What a record says besides its row: where and when it comes from.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use rowcast_casting::{Origin, Transaction};
use rowcast_decoder::{Gtid, GtidSource};

use super::form::Datum;

static STAMPS: AtomicU64 = AtomicU64::new(1);

/// What many rows share.
#[derive(Default)]
pub struct Stamp {
    /// No two settings of any stamps have the same, so what was encoded under one can be kept.
    pub(super) serial: u64,
    source_micros: i64,
    now_nanos: i64,
    snapshot: &'static str,
    server_id: u32,
    /// Empty if there is none.
    gtid: String,
    /// The source that `gtid` starts with, and the length of that text.
    source: Option<(GtidSource, usize)>,
    file: String,
    position: u64,
    thread: Option<u32>,
    pub query: Option<String>,
}

/// How many events a transaction has had, of all tables and of one.
#[derive(Clone, Copy, Default)]
pub struct Order {
    pub total: i64,
    pub table: i64,
}

/// What a record that is no row change tells.
#[derive(Default)]
pub struct Notice {
    pub database: String,
    pub tables: Option<String>,
    pub statement: String,
    pub items: Vec<Item>,
}

pub struct Item {
    pub kind: &'static str,
    pub name: String,
    pub count: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fact {
    /// When it happened, in units of so many nanoseconds.
    Time(i64),
    /// When it was read.
    Now(i64),
    /// Debezium leaves it null in a streamed record, where a converter may fill in its default.
    Snapshot {
        has_default: bool,
    },
    ServerId,
    Gtid,
    File,
    Position,
    Thread,
    Query,
    Row,
    TotalOrder,
    TableOrder,
    Zero,
    Database,
    Tables,
    Statement,
    ItemKind,
    ItemName,
    ItemCount,
}

/// All that facts come from.
#[derive(Clone, Copy)]
pub(super) struct Facts<'a> {
    pub stamp: &'a Stamp,
    pub row: u32,
    pub order: Order,
    pub notice: Option<&'a Notice>,
    pub item: Option<&'a Item>,
}

impl Stamp {
    pub(super) const NONE: Self = Self {
        serial: 0,
        source_micros: 0,
        now_nanos: 0,
        snapshot: "",
        server_id: 0,
        gtid: String::new(),
        source: None,
        file: String::new(),
        position: 0,
        thread: None,
        query: None,
    };

    /// For the rows of one rows event.
    pub fn set_streamed(&mut self, origin: &Origin<'_>) {
        self.set_transaction(origin.transaction, origin.file, origin.position);
    }

    pub fn set_transaction(&mut self, transaction: &Transaction, file: &str, position: u64) {
        let seconds = u64::from(transaction.timestamp);
        let micros = transaction.original_commit_micros.unwrap_or(seconds * 1_000_000);
        self.set_place(file, position, "false");
        self.source_micros = micros.try_into().unwrap_or(self.source_micros);
        self.set_gtid(&transaction.gtid);
        (self.server_id, self.thread) = (transaction.server_id, Some(transaction.thread_id));
    }

    /// The source seldom changes, and is slow to print.
    fn set_gtid(&mut self, gtid: &Gtid) {
        match self.source {
            Some((known, length)) if known == *gtid.source() => self.gtid.truncate(length),
            _ => {
                self.gtid = format!("{}:", gtid.source());
                self.source = Some((*gtid.source(), self.gtid.len()));
            }
        }
        self.gtid.push_str(itoa::Buffer::new().format(gtid.number()));
    }

    /// For rows that were read from a table while the stream stood at `position` of `file`.
    pub fn set_copied(&mut self, file: &str, position: u64, snapshot: &'static str) {
        self.set_place(file, position, snapshot);
        self.gtid.clear();
        (self.source, self.server_id, self.thread) = (None, 0, None);
    }

    fn set_place(&mut self, file: &str, position: u64, snapshot: &'static str) {
        let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        self.now_nanos = since_1970.as_nanos() as i64;
        self.source_micros = self.now_nanos / 1000;
        file.clone_into(&mut self.file);
        self.position = position;
        self.set_snapshot(snapshot);
    }

    /// Debezium gives DDL no thread, and its time in whole milliseconds.
    pub fn set_statement(&mut self, origin: &Origin<'_>) {
        self.set_streamed(origin);
        (self.thread, self.source_micros) = (None, self.source_micros / 1000 * 1000);
    }

    pub fn set_snapshot(&mut self, snapshot: &'static str) {
        (self.snapshot, self.serial) = (snapshot, STAMPS.fetch_add(1, Ordering::Relaxed));
    }
}

impl Fact {
    /// Whether it is small, and the same for as long as the stamp's serial is.
    pub(super) fn is_shared(self) -> bool {
        use Fact::*;
        matches!(
            self,
            Time(_) | Now(_) | Snapshot { .. } | ServerId | Gtid | File | Position | Thread
        )
    }
}

impl<'a> Facts<'a> {
    pub fn new(stamp: &'a Stamp) -> Self {
        Self { stamp, row: 0, order: Order::default(), notice: None, item: None }
    }

    #[inline]
    pub fn datum(&self, fact: Fact) -> Datum<'a> {
        let Self { stamp, notice, item, .. } = *self;
        let text =
            |text: Option<&'a str>| text.map_or(Datum::Null, |it| Datum::Text(it.as_bytes()));
        let number = |number: Option<i64>| number.map_or(Datum::Null, Datum::Long);
        match fact {
            Fact::Time(1) => number(stamp.source_micros.checked_mul(1000)),
            Fact::Time(unit) => Datum::Long(stamp.source_micros / (unit / 1000)),
            Fact::Now(unit) => Datum::Long(stamp.now_nanos / unit),
            Fact::Snapshot { has_default } => {
                text(Some(stamp.snapshot).filter(|&it| has_default || it != "false"))
            }
            Fact::ServerId => Datum::Long(stamp.server_id.into()),
            Fact::Gtid => text(Some(stamp.gtid.as_str()).filter(|gtid| !gtid.is_empty())),
            Fact::File => text(Some(&stamp.file)),
            Fact::Position => Datum::Long(stamp.position as i64),
            Fact::Thread => number(stamp.thread.map(i64::from)),
            Fact::Query => text(stamp.query.as_deref()),
            Fact::Row => Datum::Long((self.row as i32).into()),
            Fact::TotalOrder => Datum::Long(self.order.total),
            Fact::TableOrder => Datum::Long(self.order.table),
            Fact::Zero => Datum::Long(0),
            Fact::Database => text(notice.map(|it| it.database.as_str())),
            Fact::Tables => text(notice.and_then(|it| it.tables.as_deref())),
            Fact::Statement => text(notice.map(|it| it.statement.as_str())),
            Fact::ItemKind => text(item.map(|it| it.kind)),
            Fact::ItemName => text(item.map(|it| it.name.as_str())),
            Fact::ItemCount => number(item.map(|it| it.count)),
        }
    }
}
