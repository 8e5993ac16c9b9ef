//! `rowcast inspect`.

use rowcast_tests::secret;

use crate::scenario::Scenario;

#[track_caller]
fn inspect(s: &Scenario, arguments: &[&str], expected: &[&str]) -> String {
    let printed = s.connector.cli("inspect", arguments).succeeds().stdout;
    for text in expected {
        assert!(printed.contains(text), "no `{text}` in\n{printed}");
    }
    printed
}

fn names_the_row_its_image_and_its_column(s: Scenario, scope: &str) {
    let pattern = format!("{}.t.ssn", s.db);
    let mut s = s.with(&[("halt.scope", scope), ("column.exclude.list", &pattern)]).started(
        "SET sql_mode = ''; CREATE TABLE other (id INT PRIMARY KEY);
         CREATE TABLE t (id INT PRIMARY KEY, name TEXT, ssn VARCHAR(20) DEFAULT '$secret', day DATE)",
    );
    s.connector.cli("inspect", &[]).is_refused(&["has not halted"]);
    s.sql(
        "BEGIN; INSERT INTO other VALUES (1); INSERT INTO t (id, name) VALUES (4711, 'Ada'), (4712, 'Bob');
         UPDATE t SET day = '2020-00-01' WHERE id = 4712; DELETE FROM t WHERE id = 4711; COMMIT;
         ALTER TABLE t CHANGE name later_name TEXT",
    );
    s.connector.run().exits(3);
    let facts = [
        "other: 1 inserts, 0 updates, 0 deletes",
        "t: 2 inserts, 1 updates, 1 deletes",
        "t, row 3 (update) fails in its after image with invalid_date, in the column day",
    ];
    assert!(!inspect(&s, &[], &facts).contains("id="));
    assert!(!inspect(&s, &["--show-keys"], &["id=4712"]).contains("Bob"));
    let values = inspect(&s, &["--show-values"], &["name='Bob', ssn=(hidden), day=2020-00-01"]);
    assert_eq!(secret::find_leak(&values), None);
}

#[test]
fn the_transaction_that_halted() {
    names_the_row_its_image_and_its_column(Scenario::new(), "connector");
}

#[test]
fn the_transaction_that_holds_a_table_on_a_stock_server() {
    names_the_row_its_image_and_its_column(Scenario::stock(), "table");
}

#[test]
fn any_transaction_by_its_gtid_or_its_place() {
    let mut s =
        Scenario::on_own_server(&[]).started("CREATE TABLE t (id INT PRIMARY KEY, body TEXT)");
    s.connector.topics().create(&s.topic("t"), 1, &[("max.message.bytes", "20000")]);
    let (file, offset) = s.session.binlog_end();
    let gtid = s.transaction("INSERT INTO t VALUES (1, '$secret'), (2, 'short')");
    let large = s.transaction("INSERT INTO t VALUES (3, REPEAT('x', 30000))");
    for position in [gtid, format!("{file}:{offset}"), format!("{file}:{}", offset + 100)] {
        inspect(&s, &[&position], &["t: 2 inserts", "Nothing in it fails"]);
    }
    inspect(&s, &[&large], &["record_too_large, in the column body", "30000 bytes"]);
    s.connector.cli("inspect", &[&format!("{large}000")]).is_refused(&["does not hold"]);
}

#[test]
fn a_hidden_column_is_not_shown_under_a_later_name() {
    let s = Scenario::new();
    let pattern = format!("{}.t.ssn", s.db);
    let mut s = s
        .with(&[("column.exclude.list", &pattern)])
        .started("CREATE TABLE t (id INT PRIMARY KEY, ssn TEXT)");
    s.sql("ALTER TABLE t CHANGE ssn harmless TEXT");
    let gtid = s.transaction("INSERT INTO t VALUES (1, '$secret')");
    for _ in 0..2 {
        let values = inspect(&s, &[&gtid, "--show-values"], &["harmless=(hidden)"]);
        assert_eq!(secret::find_leak(&values), None);
        s.connector.with(&[("hiding.allow.unmatched", "true")]).catch_up();
    }
}
