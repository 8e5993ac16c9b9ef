//! The names and labels of rows whose table maps have none.

use std::collections::BTreeSet;

use rowcast_tests::datum::Datum;
use rowcast_tests::secret;

use crate::scenario::Scenario;

/// The streamed after images of a table, each as `column=value` by name, with no NULLs.
fn afters(s: &Scenario, table: &str) -> Vec<String> {
    let changes = s.records(table).into_iter().filter_map(|record| record.change);
    let rows = changes.filter(|it| it.op != "r").filter_map(|change| change.after);
    let cell = |(name, value): &(String, Datum)| match value {
        Datum::Null => None,
        Datum::Text(text) => Some(format!("{name}={text}")),
        other => Some(format!("{name}={}", other.int())),
    };
    rows.map(|row| Vec::from_iter(BTreeSet::from_iter(row.0.iter().filter_map(cell))).join(" "))
        .collect()
}

#[test]
fn a_migration_that_ran_while_the_connector_was_down_is_published_as_it_happened() {
    let mut s = Scenario::stock()
        .with(&[("column.mask.with.3.chars", r".*\.t\.pin"), ("column.exclude.list", r".*\.t\.ssn")])
        .started("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, e ENUM('new','paid'), pin TEXT, ssn TEXT, note TEXT)");
    let insert = |id: u32, pin: &str| {
        format!(
            "INSERT INTO t (id, a, b, e, {pin}, ssn, note) VALUES ({id}, 1, 2, 'new', '$secret', '$secret', 'n')"
        )
    };
    for (id, pin, migration) in [
        (1, "pin", "DO 0"),
        // None of these changes a byte of the table map.
        (2, "pin", "ALTER TABLE t MODIFY b INT AFTER id, MODIFY ssn TEXT AFTER note"),
        (3, "pin", "ALTER TABLE t MODIFY e ENUM('paid','new')"),
        (4, "code", "ALTER TABLE t CHANGE pin code TEXT AFTER ssn"),
        (
            5,
            "code",
            "CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho MODIFY a INT AFTER id, MODIFY note TEXT AFTER code;
             INSERT INTO _t_gho (id, a, b, e, code, ssn, note) SELECT id, a, b, e, code, ssn, note FROM t;
             RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del",
        ),
        (6, "code", "ALTER TABLE t MODIFY b INT AFTER id, MODIFY e ENUM('late','new','paid')"),
    ] {
        s.sql(&format!("{migration}; {}", insert(id, pin)));
    }
    s.sql(
        "CREATE TABLE IF NOT EXISTS brief (id INT NOT NULL UNIQUE, x INT, y INT, k SET('p','q'));
         INSERT INTO brief VALUES (1, 10, 20, 'q'); ALTER TABLE brief RENAME COLUMN x TO y, RENAME COLUMN y TO x;
         INSERT INTO brief VALUES (2, 10, 20, 'p,q'); DROP TABLE brief",
    );
    s.connector.catch_up();
    let row = |id| match id {
        1..=3 => format!("a=1 b=2 e=new id={id} note=n pin=***"),
        _ => format!("a=1 b=2 code=*** e=new id={id} note=n"),
    };
    assert_eq!(afters(&s, "t"), [1, 2, 3, 4, 5, 6].map(row));
    assert_eq!(afters(&s, "brief"), ["id=1 k=q x=10 y=20", "id=2 k=p,q x=20 y=10"]);
    assert_eq!(s.records("brief")[0].key.as_ref().unwrap()["id"].int(), 1);
    assert!(!format!("{:?}", s.records("t")).contains(secret::TEXT));
    assert_eq!(s.connector.verify(&[])["equal"], true);
}

#[test]
fn the_server_can_be_switched_between_full_and_minimal_at_any_time() {
    let mut s =
        Scenario::on_own_server(&[]).started("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT)");
    let mut running = None;
    for (id, metadata) in (1..).zip(["MINIMAL", "FULL", "MINIMAL", "MINIMAL", "FULL", "MINIMAL"]) {
        let first = if id % 2 == 0 { "a" } else { "b" };
        s.sql(&format!(
            "SET GLOBAL binlog_row_metadata = {metadata}; INSERT INTO t (id, a, b) VALUES ({id}, 1, 2);
             ALTER TABLE t MODIFY {first} INT AFTER id"
        ));
        if id == 3 {
            running = Some(s.connector.stream());
        }
    }
    running.unwrap().until("the rows", |_| afters(&s, "t").len() == 6);
    assert_eq!(afters(&s, "t"), [1, 2, 3, 4, 5, 6].map(|id| format!("a=1 b=2 id={id}")));
}

#[test]
fn ddl_that_was_not_logged_is_followed_or_halts_and_the_fix_works() {
    let mut s =
        Scenario::stock().started("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, e ENUM('x'))");
    let mut running = s.connector.stream();
    for (id, ddl) in
        [(1, "DO 0"), (2, "ALTER TABLE t ADD c INT"), (3, "ALTER TABLE t MODIFY e ENUM('x','y')")]
    {
        s.unlogged(ddl);
        s.sql(&format!("INSERT INTO t (id, a, b, e) VALUES ({id}, 1, 2, {})", id / 3 + 1));
        running.until("the row", |_| afters(&s, "t").len() == id);
    }
    assert_eq!(afters(&s, "t"), ["a=1 b=2 e=x id=1", "a=1 b=2 e=x id=2", "a=1 b=2 e=y id=3"]);

    // Nothing shows whether this row came before the statement or after it.
    s.unlogged("ALTER TABLE t MODIFY b INT AFTER id");
    s.sql("INSERT INTO t (id, a, b) VALUES (4, 1, 2)");
    running
        .finish()
        .halts("definition_unknown", &[&s.qualified("t"), "not in the binlog", "rowcast resync"]);
    s.sql("DELETE FROM t WHERE id = 1");
    s.request_resync("t");
    s.assert_repaired();
    s.sql("INSERT INTO t (id, a, b) VALUES (5, 1, 2)");
    s.assert_repaired().flags_nothing();
    assert_eq!(afters(&s, "t")[3..], ["a=1 b=2 id=5"]);
}

#[test]
fn a_label_that_the_catalogue_prints_with_a_question_mark_is_proved_or_halts() {
    let mut s = Scenario::stock().started(
        "CREATE TABLE t (id INT PRIMARY KEY, e ENUM('plain','a😀','b?','gone😀'), s SET('','c😀','d?','e'));
         CREATE TABLE stated (id INT PRIMARY KEY, e ENUM('x'))",
    );
    s.sql(
        "INSERT INTO t VALUES (1, 1, 8), (2, 2, 15), (3, 3, 4); ALTER TABLE t RENAME COLUMN e TO f;
         ALTER TABLE stated MODIFY e ENUM('x','😀?'); INSERT INTO stated VALUES (1, 2); DELETE FROM stated",
    );
    s.connector.catch_up();
    assert_eq!(afters(&s, "t"), ["e=plain id=1 s=e", "e=a😀 id=2 s=c😀,d?,e", "e=b? id=3 s=d?"]);
    assert_eq!(afters(&s, "stated"), ["e=😀? id=1"]);

    // A proof is kept, and a label that no row has any more cannot be proved.
    s.sql("DELETE FROM t; INSERT INTO t VALUES (4, 4, 0); DELETE FROM t");
    s.connector.halts("definition_unknown", &["label"]);
    assert_eq!(s.count("t", "d"), 3);
}

#[test]
fn grants_on_single_columns_are_enough() {
    let mut s = Scenario::stock().with(&[("column.exclude.list", r".*\.t\.hidden")]);
    s.sql(
        "CREATE TABLE t (id INT PRIMARY KEY, hidden ENUM('p','q'), e ENUM('é','y') CHARSET latin1)",
    );
    let user = s.own_account("REPLICATION SLAVE, REPLICATION CLIENT", "");
    s.sql(&format!("GRANT SELECT (id, e) ON t TO {user}"));
    s.connector.catch_up();
    s.sql("INSERT INTO t VALUES (1, 'q', 'é'); ALTER TABLE t MODIFY e ENUM('y','é') CHARSET latin1 AFTER id");
    s.sql("INSERT INTO t VALUES (2, 'é', 'p')");
    s.connector.catch_up();
    assert_eq!(afters(&s, "t"), ["e=é id=1", "e=é id=2"]);
}

#[test]
fn a_cascade_from_an_uncaptured_parent_is_published() {
    let mut s = Scenario::stock().with_snapshot().with(&[("table.include.list", r".*\.child")]).started(
        "CREATE TABLE parent (other INT, id INT PRIMARY KEY); INSERT INTO parent VALUES (2, 1), (1, 2);
         CREATE TABLE child (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE);
         INSERT INTO child VALUES (10, 1), (20, 2)",
    );
    s.sql("DELETE FROM parent WHERE id = 1");
    s.connector.catch_up().flags_nothing();
    let deleted = s.records("child").into_iter().find(|record| record.op() == "d").unwrap();
    assert_eq!(
        (deleted.key.as_ref().unwrap()["id"].int(), &deleted.change().source["gtid"]),
        (10, &Datum::Null)
    );
    assert_eq!(s.connector.verify(&[])["equal"], true);
}
