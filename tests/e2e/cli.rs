//! `tail`, `schema`, `resync` and `offsets`.

use std::process::Command;

use rowcast_tests::connector::binary;
use rowcast_tests::process::run;
use rowcast_tests::wait;
use serde_json::{Value, json};

use crate::scenario::{KEYED, Scenario};

fn lines(stdout: &str) -> Vec<Value> {
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn tail_prints_each_record_readably() {
    let mut s = Scenario::new().started(
        "CREATE TABLE t (id INT PRIMARY KEY, big BIGINT UNSIGNED, price DECIMAL(6,2), day DATE, note TEXT);
         CREATE TABLE u (id INT PRIMARY KEY)",
    );
    s.sql(
        "INSERT INTO t VALUES (1, 18446744073709551615, -0.50, '2024-02-29', 'é\"'); DELETE FROM t;
         INSERT INTO u VALUES (1)",
    );
    s.connector.catch_up();
    assert_eq!(lines(&s.connector.cli("tail", &[]).succeeds().stdout).len(), 4);

    let printed = lines(&s.connector.cli("tail", &[&s.qualified("t")]).succeeds().stdout);
    let records = s.records("t");
    assert_eq!(printed.len(), 3);
    for (line, record) in printed.iter().zip(&records) {
        assert_eq!(line["topic"], s.topic("t"));
        assert_eq!((&line["partition"], &line["offset"]), (&json!(0), &json!(record.offset)));
        assert_eq!(line["key"], json!({"id": 1}));
    }
    let row = json!({"id": 1, "big": "18446744073709551615", "price": "-0.50", "day": "2024-02-29", "note": "é\""});
    assert_eq!((&printed[0]["value"]["op"], &printed[0]["value"]["after"]), (&json!("c"), &row));
    assert_eq!((&printed[1]["value"]["op"], &printed[1]["value"]["before"]), (&json!("d"), &row));
    assert_eq!(printed[2]["value"], Value::Null);
}

#[test]
fn tail_follows_without_disturbing_the_connector() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY)");
    let mut running = s.connector.stream();
    s.sql("INSERT INTO t VALUES (1)");
    running.until("the first row", |_| s.ids("t") == [1]);
    let mut tail = s.connector.spawn("tail", &["--follow"]);
    tail.until("the old row", |tail| tail.stdout().lines().count() == 1);

    s.connector.offsets();
    s.connector.cli("schema", &[&s.qualified("t")]).succeeds();
    s.sql("INSERT INTO t VALUES (2)");
    tail.until("the new row", |tail| tail.stdout().lines().count() == 2);
    s.sql("CREATE TABLE later (id INT PRIMARY KEY); INSERT INTO later VALUES (3)");
    tail.until("the row of a new topic", |tail| tail.stdout().lines().count() == 3);

    let printed = lines(&tail.stop_with("INT").succeeds().stdout);
    assert_eq!(printed.iter().map(|line| &line["key"]["id"]).collect::<Vec<_>>(), [1, 2, 3]);
    running.stop_with("TERM").succeeds();
}

#[test]
fn schema_prints_what_is_later_registered() {
    let mut s = Scenario::new().started(
        "CREATE TABLE t (b VARCHAR(8), a SMALLINT, u BIGINT UNSIGNED, d DECIMAL(9,3) NOT NULL DEFAULT 1, at DATETIME(6),
           ts TIMESTAMP(2) NULL, tm TIME, y YEAR, f FLOAT(7,2), one BIT, bits BIT(9), e ENUM('x','y'), z SET('p'),
           j JSON, p POINT, g POLYGON, raw BINARY(3), tx TEXT CHARSET latin1, unseen INT INVISIBLE, PRIMARY KEY (a, b))",
    );
    let printed = s.connector.cli("schema", &[&s.qualified("t")]).succeeds().json();
    let registry = s.connector.servers.registry.clone();
    assert!(
        registry.version_count(&format!("{}-value", s.topic("t"))).is_err(),
        "`schema` registered it"
    );

    s.sql("INSERT INTO t (a, b) VALUES (1, 'x')");
    s.assert_exact();
    let record = &s.records("t")[0];
    assert_eq!(printed["topic"], s.topic("t"));
    assert_eq!(printed["key"], registry.schema(record.key_schema_id()).unwrap());
    assert_eq!(printed["value"], registry.schema(record.change().schema_id).unwrap());

    s.connector.cli("schema", &[&s.qualified("absent")]).is_refused(&[&s.qualified("absent")]);
}

#[test]
fn resync_reports_its_repairs_and_empties_only_a_table_that_is_gone() {
    let mut s = Scenario::new().with_snapshot();
    for table in ["t", "gone", "denied"] {
        s = s.with_table(table, KEYED, 6);
    }
    let privileged = s.connector.clone();
    let running = privileged.stream();
    privileged.cli("resync", &[&s.qualified("t"), "--wait"]).succeeds();
    wait::until("the snapshots", || ["gone", "denied"].iter().all(|it| s.count(it, "r") == 6));
    let resync = |s: &Scenario, table: &str, flags: &[&str]| {
        s.connector.cli("resync", &[&[s.qualified(table).as_str()], flags].concat())
    };

    s.unlogged(
        "INSERT INTO t (id) VALUES (7); UPDATE t SET version = 1 WHERE id IN (1, 2);
         DELETE FROM t WHERE id IN (3, 4, 5)",
    );
    assert_eq!(
        resync(&s, "t", &["--wait"]).succeeds().stdout,
        format!("{}.t: 4 rows read, and 1 missing, 2 different and 3 extra rows repaired\n", s.db)
    );

    // To this account, `denied` is as absent from the catalogue as `gone` is.
    let user = s.own_account("REPLICATION SLAVE, REPLICATION CLIENT", "");
    s.sql(&format!("GRANT SELECT ON $db.gone TO {user}; DROP TABLE gone"));
    for table in ["denied", "gonee"] {
        resync(&s, table, &["--yes"]).is_refused(&["does not exist, or the account has no grant"]);
    }
    resync(&s, "gone", &[]).is_refused(&["no longer exists", &s.topic("gone"), "--yes"]);
    let shown = |table| privileged.offsets()["tables"][s.qualified(table)].clone();
    wait::until("the drop", || shown("gone")["phase"] == "dropped");
    assert_eq!(s.count("gone", "d"), 0);

    let printed = resync(&s, "gone", &["--yes", "--wait"]).succeeds().stdout;
    assert!(printed.contains("6 extra rows repaired"), "{printed}");
    assert_eq!((s.count("gone", "d"), s.count("denied", "d")), (6, 0));
    let gone = shown("gone");
    assert_eq!((&gone["phase"], &gone["last_resync"]["extra"]), (&json!("dropped"), &json!(6)));
    running.stop_with("TERM").succeeds();
}

#[test]
fn offsets_are_shown_and_reset() {
    let mut s = Scenario::new();
    assert_eq!(s.connector.offsets()["checkpoint"], Value::Null);
    s = s.started("CREATE TABLE t (id INT PRIMARY KEY)");
    let gtid = s.transaction("INSERT INTO t VALUES (1)");
    assert!(!s.checkpoint_covers(&gtid));
    s.connector.catch_up();
    assert!(s.checkpoint_covers(&gtid));

    s.connector.cli("offsets reset", &[]).is_refused(&["--yes"]);
    assert!(s.checkpoint_covers(&gtid));
    s.connector.cli("offsets reset", &["--yes"]).succeeds();
    assert_eq!(s.connector.offsets()["checkpoint"], Value::Null);
}

#[test]
fn help_has_examples_and_shells_have_completions() {
    let print = |arguments: &[&str]| run(Command::new(binary("debug")).args(arguments)).unwrap();
    assert!(print(&["--help"]).contains("rowcast check shop.json"));
    assert!(print(&["worker", "--help"]).contains("curl"));
    for shell in ["bash", "zsh", "fish"] {
        assert!(print(&["completions", shell]).contains("until-caught-up"), "{shell}");
    }
}
