//! A write that was logged as SQL text halts only if it can have changed a captured table.

use crate::scenario::Scenario;

const TABLES: &str =
    "CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE scratch (n INT, at DATETIME)";
const FUNCTION: &str = "CREATE FUNCTION f() RETURNS INT DETERMINISTIC RETURN 1";
const TRIGGER: &str =
    "CREATE TRIGGER g AFTER INSERT ON scratch FOR EACH ROW INSERT INTO t VALUES (9)";

fn started(setup: &str) -> Scenario {
    let mut s = Scenario::new().with_snapshot();
    s.connector.set("table.include.list", &s.qualified("t"));
    s.started(&format!("{TABLES}; {setup}"))
}

fn write_as_text(s: &mut Scenario, statements: &str) {
    s.sql(&format!("SET binlog_format = STATEMENT; {statements}; SET binlog_format = ROW"));
}

#[test]
fn a_write_to_a_plain_uncaptured_table_is_passed_over() {
    let mut s = started("CREATE TABLE other (n INT)");
    s.sql(
        "CREATE TRIGGER g AFTER INSERT ON other FOR EACH ROW INSERT INTO t VALUES (1); INSERT INTO other VALUES (1)",
    );
    s.connector.catch_up();
    s.sql("CREATE TABLE brief (n INT)");
    write_as_text(
        &mut s,
        "INSERT INTO scratch (n, at) VALUES (LENGTH('$secret'), NOW()); UPDATE scratch s SET n = n + 1;
         CREATE TABLE totals SELECT COUNT(*) AS n FROM t;
         REPLACE INTO brief SELECT COUNT(*) FROM t; DELETE FROM scratch WHERE n IN (1, 2);
         CREATE TEMPORARY TABLE t (id INT); INSERT INTO t VALUES (7); DROP TABLE t",
    );
    s.sql("DROP TABLE brief; INSERT INTO t VALUES (2)");
    s.connector.catch_up().flags_nothing();
    assert_eq!(s.ids("t"), [1, 2]);
}

#[test]
fn a_write_that_runs_stored_code_halts() {
    let through_view = format!("{FUNCTION}; CREATE VIEW v AS SELECT f() AS n");
    for (setup, statement) in [
        (TRIGGER, "INSERT INTO scratch (n) VALUES (1)"),
        (FUNCTION, "INSERT INTO scratch (n) VALUES (f())"),
        (&through_view, "INSERT INTO scratch (n) SELECT n FROM v"),
        ("DO 0", "CREATE TEMPORARY TABLE t (id INT); DROP TABLE t; INSERT INTO t VALUES (9)"),
        ("CREATE VIEW v AS SELECT * FROM t", "INSERT INTO v VALUES (9)"),
    ] {
        let mut s = started(setup);
        write_as_text(&mut s, statement);
        s.connector.run().halts("statement_format", &[]);
    }
}

#[test]
fn a_trigger_that_is_dropped_before_its_write_is_read_causes_a_resync() {
    let mut s = started(TRIGGER);
    write_as_text(&mut s, "INSERT INTO scratch (n) VALUES (1)");
    s.sql("DROP TRIGGER g");
    s.connector.catch_up();
    assert_eq!(s.snapshot_ids("t"), [9]);
    assert_eq!(s.connector.flagged_tables(), [""; 0]);
}
