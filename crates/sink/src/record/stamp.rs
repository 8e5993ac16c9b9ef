//! The parts of an envelope that many rows share, encoded once. The order of the fields is that
//! of `schemas/source.avsc`, and then of the envelope.

use std::io::Write;
use std::time::{SystemTime, UNIX_EPOCH};

use rowcast_casting::{Origin, TableName};

use super::avro::{self, ABSENT, PRESENT};

/// Where and when some rows come from.
#[derive(Default)]
pub struct Stamp {
    /// `ts_ms` and `snapshot`.
    time: Vec<u8>,
    /// `sequence`, `ts_us` and `ts_ns`.
    finer_time: Vec<u8>,
    /// `server_id`, `gtid`, `file` and `pos`.
    place: Vec<u8>,
    /// `thread`, `query` and `transaction`.
    thread: Vec<u8>,
    /// The envelope's three times.
    now: Vec<u8>,
    gtid: Vec<u8>,
}

/// The parts that all of a table's rows share.
pub(super) struct TableStamp {
    connector: Vec<u8>,
    database: Vec<u8>,
    table: Vec<u8>,
}

impl TableStamp {
    pub fn new(topic_prefix: &str, name: &TableName) -> Self {
        let strings = |mut out: Vec<u8>, strings: &[&str]| {
            strings.iter().for_each(|string| avro::bytes(&mut out, string.as_bytes()));
            out
        };
        Self {
            connector: strings(Vec::new(), &[env!("CARGO_PKG_VERSION"), "mysql", topic_prefix]),
            database: strings(Vec::new(), &[&name.database]),
            table: strings(vec![PRESENT], &[&name.table]),
        }
    }
}

impl Stamp {
    /// For the rows of one rows event.
    pub fn set_streamed(&mut self, origin: &Origin<'_>) {
        let transaction = origin.transaction;
        let seconds = u64::from(transaction.timestamp);
        let micros = transaction.original_commit_micros.unwrap_or(seconds * 1_000_000);
        self.set_times(micros.try_into().ok(), "false");
        self.gtid.clear();
        let _ = write!(self.gtid, "{}", transaction.gtid);
        avro::long(&mut self.place, transaction.server_id.into());
        self.place.push(PRESENT);
        avro::bytes(&mut self.place, &self.gtid);
        self.finish(origin.file, origin.position, Some(transaction.thread_id.into()));
    }

    /// For rows that were read from a table while the stream stood at `position` of `file`.
    pub fn set_copied(&mut self, file: &str, position: u64, was_requested: bool) {
        self.set_times(None, if was_requested { "incremental" } else { "true" });
        self.place.extend([0, ABSENT]);
        self.finish(file, position, None);
    }

    fn set_times(&mut self, source_micros: Option<i64>, snapshot: &str) {
        let Self { time, finer_time, place, thread, now, .. } = self;
        [&mut *time, finer_time, place, thread, now].into_iter().for_each(Vec::clear);
        let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let nanos = since_1970.as_nanos() as i64;
        for unit in [1_000_000, 1000, 1] {
            avro::optional_long(now, Some(nanos / unit));
        }
        let micros = source_micros.unwrap_or(nanos / 1000);
        avro::long(time, micros / 1000);
        // This union has its string first.
        time.push(0);
        avro::bytes(time, snapshot.as_bytes());
        finer_time.push(ABSENT);
        avro::optional_long(finer_time, Some(micros));
        avro::optional_long(finer_time, micros.checked_mul(1000));
    }

    fn finish(&mut self, file: &str, position: u64, thread: Option<i64>) {
        avro::bytes(&mut self.place, file.as_bytes());
        avro::long(&mut self.place, position as i64);
        avro::optional_long(&mut self.thread, thread);
        self.thread.extend([ABSENT, ABSENT]);
    }

    /// Writes all of an envelope that follows `after`.
    #[inline]
    pub(super) fn write(&self, out: &mut Vec<u8>, table: &TableStamp, row: u32, op: u8) {
        let Self { time, finer_time, place, .. } = self;
        for part in [&table.connector, time, &table.database, finer_time, &table.table, place] {
            out.extend_from_slice(part);
        }
        avro::long(out, (row as i32).into());
        out.extend_from_slice(&self.thread);
        avro::bytes(out, &[op]);
        out.extend_from_slice(&self.now);
    }
}
