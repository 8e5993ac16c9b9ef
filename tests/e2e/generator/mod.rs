//! Random tables, values, DML and DDL. The server decides what is stored, and the oracle judges.

mod ddl;
mod migrations;
mod stock_twin;
mod table;
mod transcript;
mod types;
pub mod values;

use std::time::Duration;

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rowcast_tests::oracle::{History, Oracle};

use self::table::{MAX_COLUMNS, Table};
use self::transcript::Transcript;
use self::types::Server;
use crate::scenario::Scenario;
use crate::seed;
use crate::snapshot::assert_stream_agrees_with_snapshot;

const TABLES: usize = 20;
const STATEMENTS_PER_TABLE: usize = 24;

#[derive(Clone, Copy, PartialEq)]
pub enum ReadBy {
    Stream,
    Snapshot,
}

#[test]
fn a_sample_of_values_streamed() {
    compare_at_least(30_000, ReadBy::Stream);
}

#[test]
fn a_sample_of_values_in_a_snapshot() {
    compare_at_least(15_000, ReadBy::Snapshot);
}

#[test]
#[ignore = "takes minutes"]
fn a_million_values_streamed() {
    compare_at_least(1_000_000, ReadBy::Stream);
}

#[test]
#[ignore = "takes minutes"]
fn a_million_values_in_a_snapshot() {
    compare_at_least(1_000_000, ReadBy::Snapshot);
}

#[test]
#[ignore = "takes minutes"]
fn the_same_with_minimal_row_metadata() {
    for read_by in [ReadBy::Stream, ReadBy::Snapshot] {
        compare_on(|| Scenario::on_own_stock_server(&[]), 200_000, read_by);
    }
}

fn compare_at_least(values: usize, read_by: ReadBy) {
    compare_on(|| Scenario::on_own_server(&[]), values, read_by);
}

/// `on_server` gives each round a scenario, on a server whose settings it may change.
pub fn compare_on(on_server: impl Fn() -> Scenario, values: usize, read_by: ReadBy) {
    let mut rng = seed::rng();
    let mut compared = 0;
    while compared < values {
        compared += round(&on_server, read_by, &mut rng);
    }
}

/// Modes that lose nothing and halt on nothing.
const MODES: &[(&str, &[&str])] = &[
    ("decimal.handling.mode", &["precise", "precise", "string"]),
    ("binary.handling.mode", &["bytes", "bytes", "base64", "hex"]),
    ("time.precision.mode", &["avro", "avro", "adaptive_time_microseconds", "microseconds"]),
    ("topic.creation.default.partitions", &["1", "2"]),
    ("incremental.snapshot.chunk.size", &["7", "40"]),
];

/// Returns how many values of the final tables were compared.
fn round(on_server: &impl Fn() -> Scenario, read_by: ReadBy, rng: &mut StdRng) -> usize {
    let settings: Vec<_> =
        MODES.iter().map(|(key, modes)| (*key, *modes.choose(rng).unwrap())).collect();
    let s = on_server().with(&settings);
    let mut s = if read_by == ReadBy::Snapshot { s.with_snapshot() } else { s.started("") };
    // Outside strict mode the server clips what does not fit, instead of refusing it.
    let session = format!(
        "SET sql_mode = '', time_zone = '+00:00' /*!80020 , binlog_transaction_compression = {0} */
           /*!50700 , binlog_rows_query_log_events = {1} */
           /*M! , binlog_annotate_row_events = {1}, GLOBAL log_bin_compress = {0} */",
        rng.random_bool(0.3),
        rng.random_bool(0.3)
    );
    s.sql(&session);
    let server = Server::describe(&mut s);
    let mut tables: Vec<_> =
        (0..TABLES).map(|n| Table::random(format!("t{n:02}"), MAX_COLUMNS, &server, rng)).collect();
    let mut transcript = Transcript::new(format!("-- with {settings:?}\n{session};\n"));

    for step in 0..=STATEMENTS_PER_TABLE {
        // A transaction spans tables, unless DDL ends it early.
        for group in tables.chunks_mut(rng.random_range(1..6)) {
            s.sql("BEGIN");
            for table in group {
                let statements =
                    if step == 0 { vec![table.create()] } else { table.change(&server, rng) };
                for statement in statements {
                    transcript.run(&mut s.session, &table.name, &statement);
                }
            }
            s.sql("COMMIT");
        }
    }

    let run =
        s.connector.spawn("run", &["--until-caught-up"]).finish_within(Duration::from_secs(600));
    if run.code != Some(0) {
        let halt = run.stderr.rsplit("halted:").next().unwrap();
        let named = tables.iter().filter(|table| halt.contains(&s.qualified(&table.name)));
        panic!("{}\n{run}", named.map(|table| transcript.of(&table.name)).collect::<String>());
    }
    // A resync that published anything here would be mending a value that was streamed wrongly.
    let history =
        if read_by == ReadBy::Stream { History::Streamed } else { History::SinceSnapshot };
    let mut oracle = Oracle::read(&s.connector, &s.db).with_history(history);
    let compare = |table: &Table| match oracle.compare(&table.name) {
        Ok(values) => values,
        Err(difference) => panic!("{}\n{difference:#}", transcript.of(&table.name)),
    };
    let values = tables.iter().map(compare).sum();
    if read_by == ReadBy::Snapshot {
        let verified = s.connector.verify(&[]);
        assert_eq!(verified["equal"], true, "with {settings:?}: {verified:#}");
        assert_stream_agrees_with_snapshot(&s);
    }
    values
}
