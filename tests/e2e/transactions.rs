//! Every shape of transaction.

use std::thread;
use std::time::Duration;

use rowcast_tests::proxy::{Event, Proxy};

use crate::scenario::Scenario;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, body LONGTEXT)";

#[test]
fn xa_rows_wait_for_their_commit_across_restarts() {
    let mut s = Scenario::on_own_server(&[]).started(TABLE);
    s.prepare("kept", "INSERT INTO t VALUES (1, 'kept')");
    s.prepare("undone", "INSERT INTO t VALUES (2, 'undone')");
    s.sql("INSERT INTO t VALUES (3, 'between')");
    s.assert_exact();

    let mut running = s.connector.stream();
    s.sql("INSERT INTO t VALUES (4, 'while streaming')");
    running.until("row 4", |_| s.ids("t").contains(&4));
    running.stop_with("KILL");

    s.sql("XA ROLLBACK 'undone'");
    s.assert_exact();
    s.sql("XA COMMIT 'kept'; UPDATE t SET body = 'after its commit' WHERE id = 1");
    s.assert_exact();
    s.assert_exact();
    assert_eq!(s.ids("t"), [3, 4, 1, 1]);
    let executed = s.session.value("SELECT @@gtid_executed");
    assert!(s.checkpoint_covers(&executed));
}

#[test]
fn an_xid_can_be_used_again() {
    let mut s = Scenario::on_own_server(&[]).started(TABLE);
    s.prepare("holds the checkpoint", "INSERT INTO t VALUES (9, '')");
    for (id, outcome) in [(1, "COMMIT"), (2, "ROLLBACK"), (3, "COMMIT")] {
        s.prepare("again", &format!("INSERT INTO t VALUES ({id}, '')"));
        s.connector.catch_up();
        s.sql(&format!("XA {outcome} 'again'"));
    }
    s.sql("XA COMMIT 'holds the checkpoint'");
    s.assert_exact();
    assert_eq!(s.ids("t"), [1, 3, 9]);
}

#[test]
fn xa_prepared_before_the_first_start_flags_tables_that_get_no_snapshot() {
    let mut s = Scenario::on_own_server(&[]);
    s.sql(TABLE);
    s.prepare("early", "INSERT INTO t VALUES (1, '')");
    s = s.started("");
    s.connector.catch_up();
    s.sql("XA COMMIT 'early'; INSERT INTO t VALUES (2, '')");
    // No resync can tell row 1 from the rows that `snapshot.mode=no_data` declines.
    assert!(s.connector.catch_up().logs(&["WARN", "The flag stays", "rowcast resync"]));
    assert_eq!(s.ids("t"), [2]);
    assert_eq!(s.connector.flagged_tables(), [s.qualified("t")]);
    s.request_resync("t");
    s.assert_repaired();
    assert_eq!(s.connector.flagged_tables(), [""; 0]);
}

#[test]
fn a_bad_value_in_xa_halts_only_if_it_commits() {
    let mut s = Scenario::on_own_server(&["--sql-mode="])
        .started("CREATE TABLE t (id INT PRIMARY KEY, d DATE)");
    s.prepare("undone", "INSERT INTO t VALUES (1, '0000-00-00')");
    s.sql("XA ROLLBACK 'undone'; INSERT INTO t VALUES (2, NULL)");
    s.assert_exact();
    s.prepare("kept", "INSERT INTO t VALUES (3, '0000-00-00')");
    s.sql("XA COMMIT 'kept'");
    s.connector.halts("invalid_date", &[]);
    s.with(&[("invalid.date.handling.mode", "null")]).assert_exact();
}

#[test]
fn large_xa_transactions_spill_and_keep_their_definition() {
    let mut s =
        Scenario::on_own_server(&[]).started(&format!("{TABLE}; CREATE TABLE undone LIKE t"));
    for table in ["t", "undone"] {
        s.sql(&format!("XA START '{table}'"));
        s.fill(table, 4_000, 10_000);
        s.sql(&format!("XA END '{table}'; XA PREPARE '{table}'"));
    }
    s.connector.catch_up();
    assert_eq!(s.ids("t"), [0; 0]);
    s.sql("FLUSH BINARY LOGS; XA ROLLBACK 'undone'; XA COMMIT 't'; ALTER TABLE t ADD v INT FIRST; UPDATE t SET v = 1 WHERE id = 1");
    s.assert_exact();
}

#[test]
fn compression_wraps_every_other_shape() {
    let mut s = Scenario::on_own_server(&["--binlog-transaction-compression=ON"]).started(TABLE);
    s.fill("t", 3_000, 3_000);
    s.prepare("x", "UPDATE t SET body = REPEAT('xa', 900) WHERE id < 50");
    s.sql(
        "BEGIN; DELETE FROM t WHERE id > 2000; SAVEPOINT a; DELETE FROM t WHERE id > 100; ROLLBACK TO a; COMMIT;
         CREATE TABLE copied (PRIMARY KEY (id)) SELECT * FROM t WHERE id BETWEEN 100 AND 200;
         XA START 'y'; UPDATE copied SET body = REPEAT('y', 900); XA END 'y'; XA COMMIT 'y' ONE PHASE;
         XA COMMIT 'x'",
    );
    assert!(
        s.session.rows("SHOW BINLOG EVENTS").iter().any(|event| event[2] == "Transaction_payload")
    );
    s.assert_exact();
}

#[test]
fn engines_without_transactions_keep_what_a_rollback_leaves() {
    let mut s = Scenario::new().started(
        "CREATE TABLE t (id INT PRIMARY KEY);
         CREATE TABLE my (id INT PRIMARY KEY, c CHAR(4), v VARCHAR(9), b BIT(11), tx TEXT) ENGINE = MyISAM;
         CREATE TABLE mem (id INT PRIMARY KEY, v VARCHAR(9)) ENGINE = MEMORY",
    );
    s.sql(
        "BEGIN; INSERT INTO my VALUES (1, 'a', 'é', 1025, 'x'), (2, NULL, '', 7, NULL); INSERT INTO mem VALUES (1, 'm');
         INSERT INTO t VALUES (1); ROLLBACK;
         UPDATE my SET v = 'new'; DELETE FROM my WHERE id = 2",
    );
    // The statement fails at its second row, and MyISAM keeps the first.
    s.session.try_run("INSERT INTO my (id) VALUES (3), (1), (4)").unwrap_err();
    s.assert_exact();
    assert_eq!(s.ids("my"), [1, 2, 1, 2, 3]);
}

#[test]
fn empty_transactions_and_other_statements_move_the_checkpoint() {
    let mut s = Scenario::new().started(TABLE);
    let empty = s.transaction("DO 0");
    s.sql(
        "CREATE PROCEDURE p() INSERT INTO t VALUES (1, '$secret'); CREATE VIEW v AS SELECT * FROM t; CALL p();
         CREATE TEMPORARY TABLE scratch SELECT * FROM t; DROP TEMPORARY TABLE scratch;
         CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.body = 'set by a trigger';
         CREATE USER $db IDENTIFIED BY '$secret'; GRANT INSERT, UPDATE, DROP ON t TO $db; DROP USER $db;
         ANALYZE TABLE t; INSERT INTO v VALUES (2, ''); DROP VIEW v; DROP PROCEDURE p",
    );
    let last = s.transaction("DO 0");
    s.assert_exact().flags_nothing();
    assert!(s.checkpoint_covers(&format!("{empty},{last}")));

    // A rebuild could change values, so it costs a resync, which publishes nothing.
    s.sql("OPTIMIZE TABLE t");
    s.assert_exact();
    assert_eq!(s.ids("t"), [1, 2]);
    assert_eq!(s.connector.flagged_tables(), [""; 0]);
}

#[test]
fn events_at_and_over_the_packet_size_arrive_whole() {
    let mut s = Scenario::on_own_server(&[])
        .with(&[("topic.creation.default.max.message.bytes", "50000000")])
        .started(TABLE);
    s.sql("INSERT INTO t VALUES (1, '')");
    let events = s.session.rows("SHOW BINLOG EVENTS");
    let empty = events.iter().rfind(|event| event[2] == "Write_rows").unwrap();
    let overhead = empty[4].parse::<usize>().unwrap() - empty[1].parse::<usize>().unwrap();
    // With its leading byte this event fills one packet exactly, so an empty packet follows it.
    let exact = 0xff_ffff - 1 - overhead;
    s.sql(&format!(
        "INSERT INTO t VALUES (2, RPAD('', {exact}, 'abcdefg'));
         UPDATE t SET body = CONCAT('three packets', body) WHERE id = 2; INSERT INTO t VALUES (3, 'after')"
    ));
    s.assert_exact();
}

#[test]
fn nothing_of_a_large_transaction_shows_if_its_last_row_is_bad() {
    let mut s = Scenario::on_own_server(&["--sql-mode="])
        .started("CREATE TABLE t (id INT PRIMARY KEY, body TEXT, d DATE)");
    s.sql("INSERT INTO t VALUES (0, 'before', NULL); BEGIN");
    s.fill("t", 4_000, 10_000);
    s.sql("INSERT INTO t VALUES (-1, '$secret', '0000-00-00'); COMMIT");
    s.connector.halts("invalid_date", &[]);
    assert_eq!(s.ids("t"), [0]);
    s.with(&[("invalid.date.handling.mode", "null")]).assert_exact();
}

#[test]
fn a_transaction_that_outlasts_kafkas_time_out_resumes_mid_way() {
    const ROWS: usize = 6_000;
    let mut s = Scenario::on_own_server(&[])
        .with(&[("producer.override.transaction.timeout.ms", "3000")])
        .started(TABLE);
    s.sql("INSERT INTO t VALUES (0, 'before')");
    s.connector.catch_up();
    s.fill("t", ROWS, 10_000);

    // Each row is an event, so at this pace the transaction takes six time-outs to arrive.
    let proxy = Proxy::start(s.connector.servers.mysql.port, |event: Event| {
        if event.kind() == Event::WRITE_ROWS {
            thread::sleep(Duration::from_millis(3));
        }
        vec![event]
    });
    let slowed = s
        .connector
        .with(&[("database.port", &proxy.port.to_string()), ("database.ssl.mode", "disabled")]);
    let mut running = slowed.stream();
    let mut visible = 0;
    running.until("a part to be committed", |_| {
        visible = s.ids("t").len() - 1;
        visible > 0
    });
    running.stop_with("KILL");
    assert!(visible < ROWS, "it was never split");

    s.sql("UPDATE t SET body = 'after' WHERE id = 0");
    s.assert_exact();
    assert_eq!(s.ids("t"), (0..=ROWS as i64).chain([0]).collect::<Vec<_>>());
}
