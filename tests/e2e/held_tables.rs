//! `halt.scope=table`: a fault stops one table, which later catches up or is repaired.

use rowcast_tests::oracle::{History, Oracle};
use rowcast_tests::worker::Worker;
use rowcast_tests::{names, wait};
use serde_json::{Value, json};

use crate::monitoring::{get, listening, sample, status};
use crate::scenario::{Scenario, assert_equal};

const NULL_DATES: [(&str, &str); 1] = [("invalid.date.handling.mode", "null")];

/// `t` has published row 1, and has an invalid date in row 2. `other` has rows 1 to 3 to publish.
fn with_bad_row(s: Scenario) -> Scenario {
    let mut s = s.with(&[("halt.scope", "table")]).started(
        "SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, note VARCHAR(20) DEFAULT '$secret', day DATE);
         CREATE TABLE other (id INT PRIMARY KEY)",
    );
    s.sql(
        "BEGIN; INSERT INTO t (id) VALUES (1); INSERT INTO other VALUES (1); COMMIT;
         BEGIN; INSERT INTO t (id, day) VALUES (2, 0); INSERT INTO other VALUES (2); COMMIT;
         INSERT INTO other VALUES (3)",
    );
    s
}

fn held(s: &Scenario, table: &str) -> Value {
    s.connector.offsets()["tables"][s.qualified(table)]["held"].clone()
}

fn catches_up_through_kills_xa_and_ddl(s: Scenario) {
    let mut s = with_bad_row(s);
    s.connector.run().holds("invalid_date", &[&s.qualified("t"), "column: day"]);
    assert_eq!((s.ids("t"), s.ids("other")), (vec![1], vec![1, 2, 3]));

    let mut running = s.connector.stream();
    s.prepare(&format!("{}_1", s.db), "INSERT INTO t (id) VALUES (3)");
    s.prepare(&format!("{}_2", s.db), "INSERT INTO t (id) VALUES (4)");
    s.sql("INSERT INTO other VALUES (4)");
    s.sql("XA COMMIT '$db_1'; XA ROLLBACK '$db_2'; ALTER TABLE t ADD n INT FIRST /*!80000 , ALGORITHM = INSTANT */");
    (0..300).for_each(|n| s.sql(&format!("UPDATE t SET n = {n}")));
    s.prepare(
        &format!("{}_3", s.db),
        "INSERT INTO t (id) VALUES (5); INSERT INTO other VALUES (6)",
    );
    s.sql("DELETE FROM t WHERE id = 1; INSERT INTO other VALUES (5)");
    running.until("the other table", |_| s.ids("other").len() == 5);
    running.stop_with("KILL");
    assert_eq!(s.ids("t"), [1]);

    s = s.with(&NULL_DATES);
    for _ in 0..2 {
        s.connector.stream().stop_with("KILL");
        s.sql("UPDATE t SET n = n + 1 WHERE id = 2");
    }
    let mut running = s.connector.stream();
    running.until("the release", |_| held(&s, "t").is_null());
    s.sql("XA COMMIT '$db_3'");
    running.until("the XA transaction", |_| s.ids("t").last() == Some(&5));
    running.stop_with("TERM").succeeds().flags_nothing();
    assert_eq!(s.count("t", "u"), 300 * 3 + 2);
    assert_equal(Oracle::read(&s.connector, &s.db).with_history(History::Streamed));
}

#[test]
fn a_held_table_catches_up_with_every_change() {
    catches_up_through_kills_xa_and_ddl(Scenario::on_own_server(&[]));
}

#[test]
fn a_held_table_catches_up_on_a_stock_server() {
    catches_up_through_kills_xa_and_ddl(Scenario::on_own_stock_server(&[]));
}

#[test]
fn a_hold_is_loud_and_ends_by_itself_once_its_cause_is_gone() {
    let s = Scenario::on_own_server(&["--binlog-expire-logs-seconds=7200"]);
    let (s, url) = listening(s.with(&[("errors.tolerance", "all")]));
    let mut s = s.started("CREATE TABLE t (id INT PRIMARY KEY, body TEXT)");
    s.connector.topics().create(&s.topic("t"), 1, &[("max.message.bytes", "20000")]);
    let mut running = s.connector.stream();
    running.until("the end of the start", |_| get(&url, "/health").0 != 503);
    assert_eq!(
        (get(&url, "/health").0, sample(&url, "held_purge_margin_seconds", "")),
        (200, None)
    );
    s.sql("INSERT INTO t VALUES (1, REPEAT('$secret', 3000)), (2, '')");
    running.until("the hold", |_| {
        sample(&url, "held_tables", "") == Some(1.0) && get(&url, "/health").0 == 500
    });
    let margin = sample(&url, "held_purge_margin_seconds", "").unwrap();
    assert!((7000.0..7200.0).contains(&margin), "{margin}");

    let file = s.connector.file();
    let (live, stored) =
        (status(&s.connector, &[&url], 3), status(&s.connector, &[file.to_str().unwrap()], 3));
    for text in [live, stored, s.connector.cli("check", &[]).stdout] {
        for fact in [
            "record_too_large",
            &s.qualified("t"),
            "body",
            "27000 bytes",
            "20000",
            "kafka-configs.sh",
        ] {
            assert!(text.contains(fact), "no {fact} in {text}");
        }
    }
    assert_eq!(s.connector.verify(&[])["held"], json!([s.qualified("t")]));

    s.connector.topics().alter(&s.topic("t"), "max.message.bytes", "100000");
    running.until("the release", |_| {
        sample(&url, "held_tables", "") == Some(0.0) && get(&url, "/health").0 == 200
    });
    running.stop_with("TERM").succeeds();
    s.assert_exact().flags_nothing();
}

#[test]
fn a_resync_gives_up_the_history_of_a_row_that_was_corrected() {
    let mut s = with_bad_row(Scenario::new());
    s.connector.run().holds("invalid_date", &[]);
    s.connector.cli("offsets export", &[]).is_refused(&["is held"]);
    s.sql("UPDATE t SET day = '2020-01-01'; DELETE FROM t WHERE id = 1");
    s.connector.run().holds("invalid_date", &[]);
    let running = s.connector.stream();
    s.connector.cli("resync", &[&s.qualified("t"), "--wait"]).succeeds();
    running.stop_with("TERM").succeeds();
    s.assert_repaired();
    assert_eq!(
        (s.snapshot_ids("t"), s.count("t", "d"), s.ids("other")),
        (vec![2], 1, vec![1, 2, 3])
    );
}

#[test]
fn a_table_whose_changes_are_purged_is_repaired_from_the_present() {
    let mut s = with_bad_row(Scenario::on_own_server(&[]).with_snapshot());
    s.sql("UPDATE t SET day = '2020-01-01'");
    s.connector.run().holds("invalid_date", &[]);
    s.purge_binlogs();
    assert!(s.assert_repaired().logs(&["cannot catch up", &s.qualified("t")]));
    assert_eq!(s.snapshot_ids("other"), [0; 0]);
}

#[test]
fn a_table_whose_changes_the_server_will_not_send_keeps_its_history() {
    let mut s = with_bad_row(Scenario::on_own_stock_server(&["--enforce-gtid-consistency=ON"]));
    s.connector.run().holds("invalid_date", &[]);
    s.sql("SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = ON_PERMISSIVE");
    s.sql("INSERT INTO other VALUES (4)");
    s.connector.run().holds("invalid_date", &[]);
    s.sql("SET GLOBAL gtid_mode = ON");
    s = s.with(&NULL_DATES);
    s.connector.run().holds("missing_gtid", &["SET GLOBAL gtid_mode = ON_PERMISSIVE"]);
    s.sql("SET GLOBAL gtid_mode = ON_PERMISSIVE");
    s.assert_exact().flags_nothing();
}

#[test]
fn a_fault_in_a_snapshot_holds_only_that_snapshot() {
    let mut s = Scenario::new()
        .with_snapshot()
        .with(&[("halt.scope", "table"), ("incremental.snapshot.chunk.size", "2")]);
    s.sql(
        "SET sql_mode = ''; CREATE TABLE a (id INT PRIMARY KEY, day DATE); CREATE TABLE b LIKE a;
         INSERT INTO a VALUES (1, NULL), (2, NULL), (3, 0), (4, NULL); INSERT INTO b (id) VALUES (1)",
    );
    s.connector.run().holds("invalid_date", &[&s.qualified("a")]);
    assert_eq!((s.ids("a"), s.ids("b")), (vec![1, 2], vec![1]));
    s.sql("INSERT INTO a (id) VALUES (0)");
    s.connector.run().holds("invalid_date", &[]);
    assert_eq!(s.ids("a"), [1, 2, 0]);
    s.with(&NULL_DATES).assert_exact();
}

#[test]
fn the_rows_of_a_held_child_follow_their_parents() {
    let mut s = Scenario::new().with_snapshot().with(&[("halt.scope", "table")]).started(
        "SET sql_mode = ''; CREATE TABLE parent (id INT PRIMARY KEY, day DATE); INSERT INTO parent (id) VALUES (1), (2), (3);
         CREATE TABLE child (id INT PRIMARY KEY, day DATE, p INT, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE);
         INSERT INTO child (id, p) VALUES (1, 1), (2, 2), (3, 3)",
    );
    s.sql(
        "UPDATE parent SET day = 0 WHERE id = 3; DELETE FROM parent WHERE id = 1;
         UPDATE child SET day = 0; DELETE FROM parent WHERE id = 2",
    );
    s.connector.run().holds("invalid_date", &[&s.qualified("parent"), &s.qualified("child")]);
    s.with(&NULL_DATES).assert_repaired();
}

#[test]
fn a_hidden_column_stays_hidden_through_a_replay() {
    let s = Scenario::new();
    let pattern = format!("{}.t.note", s.db);
    let mut s = with_bad_row(s.with(&[("column.exclude.list", &pattern)]));
    s.sql(
        "ALTER TABLE t CHANGE note a VARCHAR(20) DEFAULT '$secret'; INSERT INTO t (id) VALUES (3);
         ALTER TABLE t CHANGE a b VARCHAR(20) DEFAULT '$secret'; INSERT INTO t (id) VALUES (4);
         ALTER TABLE t DROP b; INSERT INTO t (id) VALUES (5)",
    );
    s.connector.run().holds("invalid_date", &[]);
    s = s.with(&NULL_DATES).with(&[("hiding.allow.unmatched", "true")]);
    s.assert_repaired();
    assert_eq!(s.ids("t"), [1, 2, 3, 4, 5]);
    assert_eq!(rowcast_tests::secret::find_leak(&json!(s.tail()).to_string()), None);
}

#[test]
fn a_workers_task_runs_on_and_has_the_hold_in_its_trace() {
    let s = with_bad_row(Scenario::new());
    let worker = Worker::start(&s.connector, &names::unique_name("g"), "");
    worker.create(&s.connector);
    let name = &s.connector.name;
    wait::until("the trace", || {
        worker.await_state(name, "RUNNING")["trace"]
            .as_str()
            .is_some_and(|it| it.contains("held: invalid_date"))
    });
    assert!(worker.get("/health")["message"].as_str().unwrap().contains("held"));
    let fixed = s.connector.with(&NULL_DATES);
    worker.expect(200, "PUT", &format!("/connectors/{name}/config"), Some(&json!(fixed.settings)));
    wait::until("the rows", || s.ids("t") == [1, 2]);
}
