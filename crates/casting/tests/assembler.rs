//! The assembler against a file that a real server wrote, whole and rearranged.
#![cfg(test)]

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use rand::{Rng, SeedableRng, rngs::StdRng};
use rowcast_casting::{
    Assembler, AsyncHandler, Change, Handler, Origin, Row, Spool, Statement, StreamError, Table,
    Transaction, Value,
};
use rowcast_decoder::{Event, split_file};

const SHAPES: &[u8] = include_bytes!("../fixtures/shapes.binlog");
const QUERY: u8 = 2;
const ROTATE: u8 = 4;
const FORMAT_DESCRIPTION: u8 = 15;
const XID: u8 = 16;
const TABLE_MAP: u8 = 19;
const WRITE_ROWS: u8 = 30;

#[derive(Default)]
struct Log {
    ignored: &'static str,
    pending: Vec<String>,
    committed: Vec<String>,
}

impl Handler for Log {
    type Plan = Table;
    type Error = StreamError;

    fn captures(&mut self, _: &str, table: &str) -> bool {
        table != self.ignored
    }

    fn plan(&mut self, table: &Table) -> Result<Table, StreamError> {
        Ok(table.clone())
    }

    fn change(&mut self, table: &Table, _: &Origin, change: Change) -> Result<(), StreamError> {
        let mut line = table.name.table.clone();
        let row = change.after.or(change.before).unwrap();
        for (index, column) in table.columns.iter().enumerate() {
            line += &match row.value(index, column, &mut Vec::new())? {
                Value::Int(number) | Value::Time(number) => format!("|{number}"),
                Value::UInt(number) | Value::Bits(number) => format!("|{number}"),
                Value::Decimal(number) => format!("|{number}"),
                Value::Date(date) => format!("|{date}"),
                Value::DateTime(moment) => format!("|{moment}"),
                Value::Timestamp(instant) => format!("|{:?}", instant.micros),
                Value::Text(text) => format!("|{text}"),
                Value::Geometry { srid, wkb } => format!("|{srid}:{}", hex::encode(wkb)),
                other => format!("|{other:?}"),
            };
        }
        self.pending.push(line);
        Ok(())
    }

    fn commit(&mut self, _: &Transaction) -> Result<(), StreamError> {
        self.committed.append(&mut self.pending);
        Ok(())
    }
}

/// A [`Log`] that is not ready at first, each time it is awaited.
#[derive(Default)]
struct SlowLog(Log);

async fn wait_once() {
    let mut has_waited = false;
    std::future::poll_fn(|_| {
        if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

impl AsyncHandler for SlowLog {
    type Plan = Table;
    type Error = StreamError;

    fn captures(&mut self, database: &str, table: &str) -> bool {
        self.0.captures(database, table)
    }

    async fn plan(&mut self, table: &Table) -> Result<Table, StreamError> {
        wait_once().await;
        self.0.plan(table)
    }

    async fn change(
        &mut self,
        table: &Table,
        origin: &Origin<'_>,
        change: Change<'_>,
    ) -> Result<(), StreamError> {
        wait_once().await;
        self.0.change(table, origin, change)
    }

    async fn statement(
        &mut self,
        statement: &Statement,
        _: &Origin<'_>,
    ) -> Result<(), StreamError> {
        wait_once().await;
        self.0.statement(statement)
    }

    fn observe(&mut self, _: &Event<'_>) {}

    async fn commit(&mut self, transaction: &Transaction) -> Result<(), StreamError> {
        wait_once().await;
        self.0.commit(transaction)
    }

    fn unknown_xa(&mut self, xid: &str, committed: bool) -> Result<(), StreamError> {
        self.0.unknown_xa(xid, committed)
    }

    fn spool(&mut self) -> Box<dyn Spool> {
        self.0.spool()
    }
}

/// The file's events without their checksums, so that a test can alter them.
fn events() -> Vec<Vec<u8>> {
    split_file(SHAPES)
        .unwrap()
        .map(|event| event.unwrap().split_last_chunk::<4>().unwrap().0.to_vec())
        .collect()
}

fn position(events: &[Vec<u8>], kind: u8, nth: usize) -> usize {
    events.iter().enumerate().filter(|(_, event)| event[4] == kind).nth(nth).unwrap().0
}

fn run(events: &[Vec<u8>], ignored: &'static str) -> (Vec<String>, Option<&'static str>) {
    let (mut assembler, mut log) = (Assembler::new(), Log { ignored, ..Log::default() });
    let result =
        events.iter().try_for_each(|bytes| assembler.push(&Event::parse(bytes)?, &mut log));
    (log.committed, result.err().map(|error| error.fault.code()))
}

fn with_text(query: &[u8], old: &str, new: &str) -> Vec<u8> {
    [query.strip_suffix(old.as_bytes()).unwrap(), new.as_bytes()].concat()
}

#[test]
fn every_shape_of_transaction_gives_its_rows_at_its_commit() {
    let wide = |json: &str| {
        format!(
            "wide|1|0|-1|Float(0.5)|Double(1e300)|-12345678901234567890.0000000001|513|0000-01-01|-10000|\
             9999-12-31 23:59:59.999999|Some(1500000)|やま|Bytes([65, 0, 0])|🌲|y|p,r|{{{json}, \"pad\": \"{}\"}}|\
             0:0101000000000000000000f03f0000000000000040",
            "p".repeat(60)
        )
    };
    let inserted = wide(r#""a": [1, 1.50, 1e21, "2020-01-02"]"#);
    let patched = wide(r#""a": [1.50, 1e21, "z"], "b c": true"#);
    let expected = [
        "a|1|-1",
        "b|1|4000000000",
        "a|1|-2",
        "b|1|4000000001",
        &inserted,
        &patched,
        "a|2|2",
        "a|5|5",
        "a|4|4",
        "a|6|6",
        "a|7|7",
    ];
    assert_eq!(run(&events(), ""), (expected.map(String::from).to_vec(), None));
}

#[test]
fn a_handler_that_waits_gets_the_same_rows_through_a_small_future() {
    let (mut assembler, mut log, mut waits) = (Assembler::new(), SlowLog::default(), 0);
    for bytes in events() {
        let event = Event::parse(&bytes).unwrap();
        let mut pushing = pin!(assembler.push_async(&event, &mut log));
        assert!(size_of_val(&*pushing) <= 1280, "{} bytes", size_of_val(&*pushing));
        loop {
            match pushing.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(outcome) => break outcome.unwrap(),
                Poll::Pending => waits += 1,
            }
        }
    }
    assert!(waits > log.0.committed.len());
    assert_eq!(log.0.committed, run(&events(), "").0);
}

#[test]
fn a_reused_table_id_resolves_to_its_new_table() {
    let mut events = events();
    events.truncate(position(&events, XID, 1) + 1);
    for event in events.iter_mut().filter(|event| matches!(event[4], TABLE_MAP | WRITE_ROWS)) {
        event[19..25].copy_from_slice(&[7, 0, 0, 0, 0, 0]);
    }
    assert_eq!(run(&events, ""), (vec!["a|1|-1".into(), "b|1|4000000000".into()], None));
}

#[test]
fn rows_with_no_map_in_their_file_halt() {
    let original = events();
    let second_map = position(&original, TABLE_MAP, 1);
    let halted = (vec!["a|1|-1".to_owned()], Some("unmapped_table_id"));
    let mut events = original.clone();
    events.remove(second_map);
    assert_eq!(run(&events, ""), halted);
    for boundary in [ROTATE, FORMAT_DESCRIPTION] {
        let mut events = original.clone();
        events.insert(second_map + 1, original[position(&original, boundary, 0)].clone());
        assert_eq!(run(&events, ""), halted);
    }
}

#[test]
fn an_unknown_wire_type_halts_only_a_captured_table() {
    let mut events = events();
    events.truncate(position(&events, XID, 1) + 1);
    let map = position(&events, TABLE_MAP, 1);
    let types = events[map].windows(6).position(|bytes| bytes == b"\x01b\0\x02\x03\x03").unwrap();
    events[map][types + 5] = 200;
    assert_eq!(run(&events, ""), (vec!["a|1|-1".into()], Some("unsupported_column_type")));
    assert_eq!(run(&events, "b"), (vec!["a|1|-1".into()], None));
}

#[test]
fn what_would_lose_or_undo_rows_halts_before_the_commit() {
    let original = events();
    let end = position(&original, XID, 0);
    let begin = &original[end - 3];
    assert_eq!(begin[4], QUERY);
    let retyped = |kind: u8| [&begin[..4], &[kind], &begin[5..]].concat();
    for (inserted, code) in [
        (with_text(begin, "BEGIN", "ROLLBACK TO `a`"), "rollback_in_log"),
        (with_text(begin, "BEGIN", "ROLLBACK"), "rollback_in_log"),
        (with_text(begin, "BEGIN", "DELETE FROM a"), "statement_format"),
        (retyped(26), "incident"),
        (retyped(34), "missing_gtid"),
        (original[end - 4].clone(), "malformed_event"),
    ] {
        let mut events = original.clone();
        events.insert(end, inserted);
        assert_eq!(run(&events, ""), (vec![], Some(code)));
    }
}

#[test]
fn an_xa_commit_with_no_prepare_halts_and_a_rollback_passes() {
    let events = events();
    let rollback =
        events.iter().position(|event| event.windows(11).any(|text| text == b"XA ROLLBACK"));
    assert_eq!(run(&events[rollback.unwrap() - 1..][..2], ""), (vec![], None));
    assert_eq!(run(&events[rollback.unwrap() - 1..], ""), (vec![], Some("unknown_xa_commit")));
}

#[test]
fn damaged_events_never_panic() {
    let original = events();
    let mut random = StdRng::seed_from_u64(7);
    let mut refused = 0;
    for _ in 0..20_000 {
        let mut events = original.clone();
        let event = &mut events[random.random_range(0..original.len())];
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(0..event.len());
            event[at] = random.random();
        }
        if random.random_bool(0.1) {
            event.truncate(random.random_range(0..event.len()));
        }
        refused += usize::from(run(&events, "").1.is_some());
    }
    assert!(refused > 2_000, "the damage reached too few checks: {refused}");
}

/// Under `binlog_row_image=MINIMAL`, `INSERT INTO t VALUES ()` logs a row of no bytes.
#[test]
fn a_row_with_no_columns_halts_and_an_empty_event_of_no_table_passes() {
    let mut events = events();
    events.truncate(position(&events, XID, 0) + 1);
    let rows = position(&events, WRITE_ROWS, 0);
    events[rows].truncate(29);
    events[rows].extend([2, 0]);
    assert_eq!(run(&events, ""), (vec![], Some("partial_row_image")));
    assert_eq!(run(&events, "a"), (vec![], None));
    events[rows][19..25].fill(0xff);
    assert_eq!(run(&events, ""), (vec![], None));
}
