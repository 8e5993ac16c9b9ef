//! One table is read in ranges of its key, on several connections side by side.

use rand::Rng;
use rowcast_tests::connector::Connector;

use super::start_snapshot;
use crate::load::{self, change_definition, change_rows};
use crate::scenario::{KEYED, Scenario};
use crate::seed;

const READERS: usize = 4;

fn in_small_ranges(connector: &Connector) -> Connector {
    let readers = READERS.to_string();
    connector.with(&[("snapshot.max.threads", &readers), ("incremental.snapshot.chunk.size", "40")])
}

/// How many rows-reading queries each connection has sent for the table, since the last call.
fn reads_by_connection(s: &mut Scenario) -> Vec<usize> {
    let counts = s.session.column(
        "SELECT COUNT(*) FROM mysql.general_log
         WHERE command_type = 'Execute' AND argument LIKE '%`body`%LIMIT 40' GROUP BY thread_id",
    );
    s.unlogged("TRUNCATE mysql.general_log");
    counts.iter().map(|count| count.parse().unwrap()).collect()
}

#[test]
fn the_readers_share_a_table_evenly_whatever_its_key() {
    const ROWS: usize = 2_000;
    let mut s = Scenario::on_own_server(&["--general-log", "--log-output=TABLE"]).with_snapshot();
    for (columns, key) in [
        // Nearly all keys lie in a tiny part of their span.
        ("k BIGINT AS (IF(id % 100 = 0, id * 4000000000000000, id)) STORED", "k"),
        (
            "a INT AS (id > 1990) STORED, b DATE AS (FROM_DAYS(730000 + id % 7)) STORED",
            "a, b DESC, id",
        ),
        // The collation orders these otherwise than their bytes.
        (
            "k VARCHAR(20) AS (CONCAT(ELT(1 + id % 5, 'ä', 'B', 'a''', 'Z\\\\', '😀'), id)) STORED",
            "k",
        ),
        ("k VARBINARY(16) AS (UNHEX(LEFT(SHA2(id, 256), 32))) STORED", "k"),
        ("k DECIMAL(30, 9) AS ((id - 1000) / 7) STORED", "k"),
    ] {
        s.sql(&format!(
            "DROP TABLE IF EXISTS t;
             CREATE TABLE t (id INT NOT NULL, body TEXT, {columns}, PRIMARY KEY ({key}))"
        ));
        s.fill("t", ROWS, 20);
        s.connector = in_small_ranges(&s.connector.duplicate(&[]));
        reads_by_connection(&mut s);
        s.assert_exact();
        let in_order = s.session.column(&format!("SELECT id FROM t ORDER BY {key}"));
        assert_eq!(Vec::from_iter(s.snapshot_ids("t").iter().map(i64::to_string)), in_order);

        let is_even = |reads: &[usize]| {
            reads.len() == READERS && reads.iter().all(|&count| count >= ROWS / 40 / READERS - 1)
        };
        let reads = reads_by_connection(&mut s);
        assert!(is_even(&reads), "the snapshot read {columns} in {reads:?}");
        assert_eq!(s.connector.verify(&[])["tables"][0]["rows"], ROWS);
        let reads = reads_by_connection(&mut s);
        assert!(is_even(&reads), "verify read {columns} in {reads:?}");
    }
}

#[test]
fn a_snapshot_that_is_killed_in_any_range_gives_each_row_once() {
    const ROWS: usize = 30_000;
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, ROWS);
    s.connector = in_small_ranges(&s.connector).with(&[("incremental.snapshot.chunk.size", "4")]);
    for _ in 0..3 {
        start_snapshot(&s, &s.connector).stop_with("KILL");
    }
    assert!(s.snapshot_state("t").is_object(), "the snapshot ended before the last kill");
    s.connector.set("incremental.snapshot.chunk.size", "1000");
    s.assert_exact();
    assert_eq!(s.snapshot_ids("t"), Vec::from_iter(1..=ROWS as i64));
}

#[test]
fn a_range_that_ends_early_by_its_size_leaves_no_gap() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 2_000);
    s.sql("UPDATE t SET body = REPEAT('x', 60000) WHERE id % 170 < 3");
    s.connector = in_small_ranges(&s.connector).with(&[("snapshot.chunk.max.bytes", "16384")]);
    s.assert_exact();
    assert_eq!(s.snapshot_ids("t"), Vec::from_iter(1..=2_000));
}

#[test]
fn ranges_that_are_read_under_writes_and_ddl_end_equal_to_the_table() {
    let mut rng = seed::rng();
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, load::ROWS);
    s.connector = in_small_ranges(&s.connector);
    // Ranges then end early by their size, and those after them must be read again.
    s.connector.set("snapshot.chunk.max.bytes", &rng.random_range(4_000..12_000).to_string());
    load::during(&s, &[change_rows, change_rows, change_definition], &mut rng, |_| {
        s.connector.catch_up();
    });
    s.assert_exact();
}

#[test]
fn an_account_with_few_connections_is_read_with_fewer_readers() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 2_000);
    s.own_account(rowcast_tests::servers::mysql::GRANTS, "WITH MAX_USER_CONNECTIONS 6");
    s.assert_exact_with(&in_small_ranges(&s.connector).with(&[("snapshot.max.threads", "16")]));
    assert_eq!(s.snapshot_ids("t"), Vec::from_iter(1..=2_000));
}
