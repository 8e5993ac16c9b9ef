//! `snapshot.mode`, and which tables get a snapshot without a request.

use crate::scenario::{KEYED, KEYLESS, Scenario};

fn two_rows(mode: &str) -> Scenario {
    Scenario::new().with(&[("snapshot.mode", mode)]).with_table("t", KEYED, 2)
}

fn ops(s: &Scenario) -> String {
    s.records("t").iter().map(|record| record.op()).collect()
}

#[test]
fn initial_and_when_needed_snapshot_once_and_then_stream() {
    for mut s in [two_rows("initial"), two_rows("when_needed")] {
        s.assert_exact();
        s.sql("INSERT INTO t (id) VALUES (3)");
        s.assert_exact();
        assert_eq!(ops(&s), "rrc");
    }
}

#[test]
fn initial_only_snapshots_and_ends_by_itself() {
    let mut s = two_rows("initial_only");
    s.connector.cli("run", &[]).succeeds();
    s.sql("INSERT INTO t (id) VALUES (3)");
    s.connector.cli("run", &[]).succeeds();
    assert_eq!(ops(&s), "rr");

    // A stream can go on from the checkpoint that `initial_only` stored.
    s = s.with_snapshot();
    s.assert_exact();
    assert_eq!(ops(&s), "rrc");
}

#[test]
fn no_data_marks_the_tables_as_snapshotted() {
    let mut s = two_rows("no_data").started("").with_snapshot();
    s.sql("INSERT INTO t (id) VALUES (3)");
    s.connector.catch_up();
    assert_eq!(s.ids("t"), [3]);
}

#[test]
fn always_snapshots_at_each_start() {
    let s = two_rows("always").with_table("keyless", KEYLESS, 2);
    s.assert_exact();
    s.assert_exact();
    assert_eq!(ops(&s), "rrrr");
}

#[test]
fn an_unknown_mode_is_refused() {
    two_rows("sometimes").connector.run().is_refused(&["snapshot.mode", "when_needed"]);
}

#[test]
fn a_purged_position_halts_by_default_and_recovers_under_when_needed() {
    let mut s = Scenario::on_own_server(&[])
        .with_snapshot()
        .with_table("t", KEYED, 5)
        .with_table("keyless", KEYLESS, 5)
        .started("");
    for table in ["t", "keyless"] {
        s.sql(&format!(
            "DELETE FROM {table} WHERE id = 1; UPDATE {table} SET version = 1 WHERE id = 2;
             INSERT INTO {table} (id) VALUES (6)"
        ));
    }
    s.sql("CREATE TABLE born_unseen (id INT PRIMARY KEY); INSERT INTO born_unseen VALUES (1)");
    s.purge_binlogs();
    s.connector.halts("position_purged", &["when_needed"]);
    assert_eq!(ops(&s), "rrrrr");

    s.connector.set("snapshot.mode", "when_needed");
    s.assert_repaired();
    assert_eq!(s.connector.flagged_tables(), [""; 0]);
    s.sql("INSERT INTO t (id) VALUES (7)");
    s = s.with_snapshot();
    s.assert_repaired();
    assert_eq!(s.records("t").pop().unwrap().op(), "c");
}

#[test]
fn a_table_that_newly_matches_the_filters_is_snapshotted() {
    let mut s = two_rows("initial")
        .with(&[("table.include.list", r".*\.old")])
        .with_table("old", KEYED, 2)
        .started("");
    s.sql("UPDATE t SET version = 1");
    s.connector.catch_up();
    assert_eq!(s.connector.topic_names(), [s.topic("old")]);

    s.connector.set("table.include.list", r".*\.old,.*\.t");
    s.assert_exact();
    assert_eq!((s.count("old", "r"), s.count("t", "r")), (2, 2));
}

#[test]
fn a_table_that_the_stream_saw_created_is_not_snapshotted() {
    let mut s = Scenario::new().with_snapshot().started("");
    let mut running = s.connector.stream();
    s = s.with_table("t", KEYED, 2);
    running.until("the rows", |_| s.ids("t").len() >= 2);
    running.stop_with("TERM").succeeds();
    s.assert_exact();
    assert_eq!(ops(&s), "cc");
}
