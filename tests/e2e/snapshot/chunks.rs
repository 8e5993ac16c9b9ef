//! A chunked snapshot runs beside the stream, takes no lock, and resumes where it stopped.

use rdkafka::Message;
use rowcast_tests::servers::mysql::GRANTS;
use serde_json::json;

use super::{kill_mid_snapshot, slowed, start_snapshot};
use crate::scenario::{KEYED, Scenario};

#[test]
fn a_snapshot_row_has_the_key_bytes_schema_and_values_of_a_streamed_one() {
    let mut s = Scenario::new().started(
        "CREATE TABLE t (name VARCHAR(8) CHARSET latin1, id SMALLINT UNSIGNED, price DECIMAL(9,3), at TIMESTAMP(6),
           f FLOAT, bits BIT(9), e ENUM('x','y'), z SET('p','q'), j JSON, p POINT, raw BINARY(3), nothing INT,
           unseen INT INVISIBLE DEFAULT 4, twice INT AS (id * 2), PRIMARY KEY (id, name, price, at))",
    );
    s.sql(
        r#"SET time_zone = '+05:30';
           INSERT INTO t VALUES ('é€', 65535, -1.28, '2024-02-29 01:02:03.000004', 16777215, 257, 'y', 'p,q',
             '{"b": 1.0, "a": null}', POINT(1, 2), 0x01, NULL, DEFAULT)"#,
    );
    s.connector.catch_up();
    s.connector.cli("snapshot", &[&s.qualified("t")]).succeeds();
    s.assert_exact();

    let [streamed, from_snapshot] = s.records("t").try_into().unwrap();
    assert_eq!((streamed.op(), from_snapshot.op()), ("c", "r"));
    assert_eq!(from_snapshot.key_bytes, streamed.key_bytes);
    assert_eq!(from_snapshot.change().schema_id, streamed.change().schema_id);
    assert_eq!(from_snapshot.after(), streamed.after());
}

#[test]
fn a_killed_snapshot_resumes_after_its_last_chunk() {
    let s = Scenario::new().with_snapshot().with_table("t", KEYED, 3_000);
    kill_mid_snapshot(&s);
    // A clean stop also ends the transaction that the kill may have left open.
    start_snapshot(&s, &slowed(&s.connector, 100)).stop_with("TERM").succeeds();
    assert_eq!(s.snapshot_state("t"), json!({"rows": s.count("t", "r"), "resync": false}));

    s.assert_exact();
    assert_eq!(s.snapshot_ids("t"), Vec::from_iter(1..=3_000));
    assert!(s.snapshot_state("t").is_null());
}

#[test]
fn a_snapshot_starts_again_if_its_key_is_no_longer_the_same() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 3_000);
    kill_mid_snapshot(&s);
    s.sql("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id DESC, tag)");
    s.assert_exact();
    assert!(s.snapshot_ids("t").ends_with(&Vec::from_iter((1..=3_000).rev())));
}

#[test]
fn changes_flow_while_a_table_is_snapshotted() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 10_000);
    let mut running = start_snapshot(&s, &slowed(&s.connector, 50));
    s.sql("UPDATE t SET version = 1 WHERE id IN (1, 9999); DELETE FROM t WHERE id = 9998");
    running.until("the changes", |_| s.count("t", "d") == 1);
    running.stop_with("TERM").succeeds();
    assert!(s.snapshot_state("t").is_object(), "the changes waited for the snapshot");
    s.assert_exact();
}

#[test]
fn a_snapshot_needs_no_lock_and_waits_for_no_writer() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 10);
    s.own_account("SELECT, REPLICATION SLAVE, REPLICATION CLIENT", "");
    s.sql("BEGIN; UPDATE t SET version = 1");
    s.assert_exact();
    s.sql("COMMIT");
    s.assert_exact();
    assert_eq!((s.count("t", "r"), s.count("t", "u")), (10, 10));
}

#[test]
fn as_many_tables_are_snapshotted_at_once_as_the_setting_allows() {
    let s = Scenario::new().with_snapshot().with_table("a", KEYED, 200).with_table("b", KEYED, 200);
    for (threads, overlaps) in [("1", false), ("2", true)] {
        let connector = slowed(&s.connector.duplicate(&[("snapshot.max.threads", threads)]), 200);
        let run = s.assert_exact_with(&connector);
        let [a, b] = ["a", "b"].map(|table| {
            let (topic, mut times) = (format!("{}.{}", connector.name, s.qualified(table)), vec![]);
            connector.topics().scan(&topic, |it| times.extend(it.timestamp().to_millis()));
            times
        });
        assert_eq!(b[0] < a[199], overlaps, "with {threads} at once: {run}");
    }
}

/// The stream never sees these rows prepared, so only a snapshot can bring them.
fn with_older_xa(grants: &str) -> Scenario {
    let mut s = Scenario::on_own_server(&[]).with_snapshot().with_table("t", KEYED, 3);
    s.own_account(grants, "");
    s.prepare("early", "UPDATE t SET version = 1 WHERE id = 2");
    s
}

#[test]
fn a_snapshot_waits_for_xa_that_was_prepared_before_the_first_start() {
    let mut s = with_older_xa(&format!("{GRANTS}, XA_RECOVER_ADMIN"));
    let mut running = s.connector.stream();
    running.until_it_logs(&["WARN", "XA"]);
    s.sql("XA COMMIT 'early'");
    running.until_it_logs(&[&format!("copied {}", s.qualified("t"))]);
    running.stop_with("TERM").succeeds();
    s.assert_exact();
    assert_eq!(s.snapshot_ids("t"), [1, 2, 3]);
}

#[test]
fn older_xa_that_the_account_cannot_list_causes_a_resync_at_its_commit() {
    let mut s = with_older_xa(GRANTS).started("");
    s.sql("XA COMMIT 'early'");
    s.assert_repaired();
    assert_eq!(s.snapshot_ids("t"), [1, 2, 3, 2]);
}
