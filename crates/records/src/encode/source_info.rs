//! The `source` block of a record: where its event comes from, and when it happened.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use rowcast_casting::{Origin, Transaction};
use rowcast_decoder::{DomainGtid, Gtid, GtidSource, LogPosition, TransactionId};
use serde::{Deserialize, Serialize};

static NEXT_SERIAL: AtomicU64 = AtomicU64::new(1);

/// The position and the times that many consecutive records share.
#[derive(Default)]
pub struct SourceInfo {
    /// Every setter takes a number that no `SourceInfo` has had before. So the bytes that were
    /// encoded from the private fields can be reused for as long as the serial is the same.
    pub(super) serial: u64,
    /// When the event happened on the server.
    pub(super) source_micros: i64,
    /// When the connector read the event.
    pub(super) now_nanos: i64,
    /// `None` until a setter is called, as in a dry run.
    pub(super) marker: Option<SnapshotMarker>,
    pub(super) server_id: u32,
    /// The transaction as Debezium names it. It is empty if the event is of none.
    pub(super) transaction_id: String,
    /// Whether that name is a GTID.
    pub(super) has_gtid: bool,
    /// The GTID source that `transaction_id` starts with, and the length of that prefix.
    gtid_prefix: Option<(GtidSource, usize)>,
    pub(super) file: String,
    pub(super) position: u64,
    pub(super) thread: Option<u32>,
    /// The statement that changed the rows, if records are to include it.
    pub query: Option<String>,
}

/// Where a rows event is in the binlog, kept for the changes that are derived from it later. It is
/// stored, so its field names never change.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct EventSource {
    /// Empty if the transaction has no GTID.
    pub gtid: String,
    /// If it has none of MySQL's, the offset of its `BEGIN`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub begin: Option<u64>,
    pub commit_micros: u64,
    pub server_id: u32,
    pub thread_id: u32,
    pub file: String,
    pub position: u64,
}

impl EventSource {
    pub fn of(Origin { transaction, file, position, .. }: &Origin<'_>) -> Self {
        let is_anonymous = transaction.gtid.is_anonymous();
        Self {
            gtid: match is_anonymous {
                true => transaction.domain_gtid.map(|it| it.to_string()).unwrap_or_default(),
                false => transaction.gtid.to_string(),
            },
            begin: is_anonymous.then_some(transaction.begin_offset),
            commit_micros: transaction.commit_micros(),
            server_id: transaction.server_id,
            thread_id: transaction.thread_id,
            file: (*file).into(),
            position: *position,
        }
    }

    /// Tells the event's transaction from every other. With no GTID, it is a place inside the transaction.
    pub fn transaction(&self) -> Option<TransactionId> {
        let place = |offset| TransactionId::Anonymous(LogPosition::new(&self.file, offset));
        self.begin.map(place).or_else(|| self.gtid.parse().ok())
    }
}

/// The value of `source.snapshot`: whether a record is from a snapshot, and where in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SnapshotMarker {
    /// The record is from the binlog.
    False,
    True,
    First,
    FirstInTable,
    Last,
    LastInTable,
    Incremental,
}

impl SnapshotMarker {
    /// The marker as Debezium writes it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::False => "false",
            Self::True => "true",
            Self::First => "first",
            Self::FirstInTable => "first_in_data_collection",
            Self::Last => "last",
            Self::LastInTable => "last_in_data_collection",
            Self::Incremental => "incremental",
        }
    }
}

impl SourceInfo {
    /// The same as the default, for a `static`.
    pub(super) const EMPTY: Self = Self {
        serial: 0,
        source_micros: 0,
        now_nanos: 0,
        marker: None,
        server_id: 0,
        transaction_id: String::new(),
        has_gtid: false,
        gtid_prefix: None,
        file: String::new(),
        position: 0,
        thread: None,
        query: None,
    };

    /// Describes the rows of one rows event.
    pub fn set_streamed(&mut self, origin: &Origin<'_>, now: SystemTime) {
        self.set_transaction(origin.transaction, origin.file, origin.position, now);
    }

    /// Describes an event of `transaction` that is at `position` in the binlog `file`.
    pub fn set_transaction(
        &mut self,
        transaction: &Transaction,
        file: &str,
        position: u64,
        now: SystemTime,
    ) {
        let micros = transaction.commit_micros();
        self.set_position(file, position, SnapshotMarker::False, now);
        // A commit time that no clock could have given is replaced by the time of reading.
        self.source_micros = micros.try_into().unwrap_or(self.source_micros);
        match transaction.domain_gtid {
            Some(gtid) => self.set_domain_gtid(gtid),
            None if transaction.gtid.is_anonymous() => self.set_begin(transaction.begin_offset),
            None => self.set_gtid(&transaction.gtid),
        }
        // MariaDB logs no thread with rows.
        let thread = transaction.domain_gtid.is_none().then_some(transaction.thread_id);
        (self.server_id, self.thread) = (transaction.server_id, thread);
    }

    /// Describes changes that were derived from the rows of an earlier event.
    pub fn set_derived(&mut self, event: &EventSource, now: SystemTime) {
        self.set_snapshot(&event.file, event.position, SnapshotMarker::False, now);
        self.source_micros = event.commit_micros.try_into().unwrap_or(self.source_micros);
        self.transaction_id.clone_from(&event.gtid);
        self.has_gtid = true;
        (self.server_id, self.thread) = (event.server_id, Some(event.thread_id));
        match event.begin {
            Some(offset) if event.gtid.is_empty() => self.set_begin(offset),
            Some(_) => self.thread = None,
            None => {}
        }
    }

    /// Describes a DDL statement. Debezium gives it no thread, and its time in whole milliseconds.
    pub fn set_statement(&mut self, origin: &Origin<'_>, now: SystemTime) {
        self.set_streamed(origin, now);
        (self.thread, self.source_micros) = (None, self.source_micros / 1000 * 1000);
    }

    /// Describes rows that were read from a table while the stream was at `position` in `file`.
    pub fn set_snapshot(
        &mut self,
        file: &str,
        position: u64,
        marker: SnapshotMarker,
        now: SystemTime,
    ) {
        self.set_position(file, position, marker, now);
        self.transaction_id.clear();
        (self.has_gtid, self.gtid_prefix, self.server_id, self.thread) = (false, None, 0, None);
    }

    /// Changes the snapshot marker alone.
    pub fn set_marker(&mut self, marker: SnapshotMarker) {
        self.marker = Some(marker);
        self.serial = NEXT_SERIAL.fetch_add(1, Ordering::Relaxed);
    }

    fn set_position(&mut self, file: &str, position: u64, marker: SnapshotMarker, now: SystemTime) {
        // A clock that is set before 1970 is no reason to stop, and gives the time 0.
        self.now_nanos = now.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64);
        self.source_micros = self.now_nanos / 1000;
        file.clone_into(&mut self.file);
        self.position = position;
        self.set_marker(marker);
    }

    /// A GTID's source seldom changes and is slow to print, so its text is kept.
    fn set_gtid(&mut self, gtid: &Gtid) {
        match self.gtid_prefix {
            Some((known, length)) if known == *gtid.source() => {
                self.transaction_id.truncate(length)
            }
            _ => {
                self.transaction_id = format!("{}:", gtid.source());
                self.gtid_prefix = Some((*gtid.source(), self.transaction_id.len()));
            }
        }
        self.transaction_id.push_str(itoa::Buffer::new().format(gtid.number()));
        self.has_gtid = true;
    }

    fn set_domain_gtid(&mut self, gtid: DomainGtid) {
        self.transaction_id.clear();
        let _ = write!(self.transaction_id, "{gtid}");
        (self.has_gtid, self.gtid_prefix) = (true, None);
    }

    /// Names a transaction with no GTID by the offset of its `BEGIN` in the present file.
    fn set_begin(&mut self, offset: u64) {
        self.transaction_id.clear();
        self.transaction_id.extend([
            "file=",
            &self.file,
            ",pos=",
            itoa::Buffer::new().format(offset),
        ]);
        (self.has_gtid, self.gtid_prefix) = (false, None);
    }
}
