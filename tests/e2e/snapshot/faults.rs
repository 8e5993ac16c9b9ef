//! What goes wrong in a snapshot is named, and loses nothing.

use rowcast_tests::secret;

use super::{slowed, start_snapshot};
use crate::scenario::{KEYED, Scenario};

#[test]
fn an_unknown_or_uncaptured_table_is_refused_by_name() {
    let s = Scenario::new()
        .with(&[("table.exclude.list", r".*\.excluded")])
        .with_table("excluded", KEYED, 1)
        .started("");
    for command in ["snapshot", "resync", "verify"] {
        for table in [s.qualified("absent"), s.qualified("excluded")] {
            s.connector.cli(command, &[&table]).is_refused(&[&table]);
        }
    }
}

#[test]
fn a_chunk_that_times_out_is_warned_about_and_read_again() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 3_000);
    let impatient = slowed(&s.connector, 100).with(&[("database.query.timeout.ms", "1000")]);
    let mut running = start_snapshot(&s, &impatient);
    s.sql("LOCK TABLES t WRITE");
    running.until_it_logs(&["WARN", &s.qualified("t")]);
    let stalled_at = s.count("t", "r");
    s.sql("UNLOCK TABLES");
    running.until("the snapshot to go on", |_| s.count("t", "r") > stalled_at + 50);
    running.stop_with("TERM").succeeds();

    s.assert_exact();
    assert_eq!(s.snapshot_ids("t"), Vec::from_iter(1..=3_000));
}

/// Snapshots 50 rows of which the 35th cannot be cast, in chunks that `limit` keeps to ten rows or
/// fewer.
fn halts_at_its_chunk(limit: (&str, &str), row_bytes: usize) {
    let mut s = Scenario::new().with_snapshot().with(&[limit]);
    s.sql("SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, body TEXT, born DATE)");
    s.fill("t", 50, row_bytes);
    s.sql(&format!(
        "UPDATE t SET body = '$secret', born = '{}' WHERE id = 35",
        secret::INVALID_DATE
    ));
    s.connector.halts("invalid_date", &[&s.qualified("t"), "born", "invalid.date.handling.mode"]);
    let published = s.count("t", "r");
    assert!((24..35).contains(&published), "{published} rows came before the halt");
    assert_eq!(s.snapshot_state("t")["rows"], published);

    s.connector.set("invalid.date.handling.mode", "null");
    s.assert_exact();
    assert_eq!(s.snapshot_ids("t"), Vec::from_iter(1..=50));
}

#[test]
fn an_uncastable_value_halts_and_the_snapshot_resumes_at_its_chunk() {
    halts_at_its_chunk(("incremental.snapshot.chunk.size", "10"), 10);
}

#[test]
fn the_same_where_bytes_bound_the_chunk() {
    halts_at_its_chunk(("snapshot.chunk.max.bytes", "200000"), 25_000);
}
