//! Choosing a table's schema: reuse one, derive one, or halt.

use rowcast_tests::datum::Datum;
use rowcast_tests::records::Record;
use serde_json::Value;

use crate::scenario::Scenario;

fn schema_ids(records: &[Record]) -> Vec<(u32, u32)> {
    records.iter().map(|record| (record.key_schema_id(), record.change().schema_id)).collect()
}

const HISTORY: &[&str] = &[
    "INSERT INTO t VALUES (1, 1, 'x', 1.5)",
    "ALTER TABLE t ADD added TEXT AFTER id; INSERT INTO t VALUES (2, 'new', 2, 'y', 2.5)",
    "ALTER TABLE t DROP added; INSERT INTO t VALUES (3, 3, 'x', 3.5)",
    "ALTER TABLE t MODIFY e ENUM('x','y','z') NOT NULL; INSERT INTO t VALUES (4, 4, 'z', 4.5)",
    "ALTER TABLE t MODIFY n BIGINT NOT NULL; INSERT INTO t VALUES (5, 5000000000, 'z', 5.5)",
    "ALTER TABLE t MODIFY id BIGINT; UPDATE t SET n = 10 WHERE id = 1",
    "ALTER TABLE t MODIFY n BIGINT NULL FIRST; INSERT INTO t VALUES (NULL, 6, 'x', 6.5)",
    "ALTER TABLE t MODIFY d DECIMAL(12,2) NOT NULL; INSERT INTO t VALUES (7, 7, 'x', 1234567890.5)",
    "ALTER TABLE t MODIFY id BIGINT UNSIGNED, MODIFY d DECIMAL(11,1) NOT NULL; INSERT INTO t VALUES (8, 8, 'x', 8.5)",
    "ALTER TABLE t RENAME COLUMN e TO renamed; UPDATE t SET d = d + 1",
];

#[test]
fn a_replay_gets_the_same_schema_ids() {
    // A resync reads the table as it is now, so a replay would not repeat its records.
    let mut s = Scenario::new().with(&[("resync.automatic", "false")]).started(
        "CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL, e ENUM('x','y') NOT NULL, d DECIMAL(5,2) NOT NULL)",
    );
    // This connector has the same topic, subjects and start. It runs once the first has finished.
    let replayer = s.started_duplicate(&[("topic.prefix", &s.connector.name)]);
    for step in HISTORY {
        s.sql(step);
        s.connector.catch_up();
    }
    s.assert_exact();
    let first = schema_ids(&s.records("t"));
    assert_ne!(first[0], first[1]);
    assert_eq!(
        first[0], first[2],
        "dropping the added column should lead back to the first schema"
    );
    assert!(first.iter().all(|ids| ids.0 == first[0].0), "widening the key changed its schema");
    let versions =
        || s.connector.servers.registry.version_count(&format!("{}-value", s.topic("t"))).unwrap();
    let versions_before = versions();

    s.connector.topics().delete(&s.topic("t"));
    replayer.catch_up();
    assert_eq!(schema_ids(&s.records("t")), first);
    assert_eq!(versions(), versions_before);
}

#[test]
fn an_added_column_is_nullable_with_no_default_from_the_catalogue() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY)");
    s.sql("INSERT INTO t VALUES (1); ALTER TABLE t ADD state INT NOT NULL DEFAULT 7; INSERT INTO t (id) VALUES (2)");
    s.connector.catch_up();
    let field = s.field(&s.connector, "t", "state");
    assert_eq!((&field["type"][0], field.get("default")), (&"null".into(), Some(&Value::Null)));
    assert_eq!(s.records("t")[1].after()["state"], Datum::Int(7));
}

#[test]
fn a_nullable_field_stays_nullable() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY, v INT)");
    s.sql("INSERT INTO t VALUES (1, 1); ALTER TABLE t MODIFY v INT NOT NULL; INSERT INTO t VALUES (2, 2)");
    s.assert_exact();
    assert_eq!(s.field(&s.connector, "t", "v")["type"][0], "null");
}

#[test]
fn functional_indexes_add_no_column() {
    let mut s = Scenario::new()
        .started("CREATE TABLE t (id INT PRIMARY KEY, a INT, j JSON, INDEX ((a + 1)))");
    s.sql(
        "INSERT INTO t VALUES (1, 1, '[1, 2]');
         ALTER TABLE t ADD INDEX many ((CAST(j AS UNSIGNED ARRAY))), ADD later TEXT;
         INSERT INTO t VALUES (2, 2, '[3]', 'x'); UPDATE t SET a = 9, j = '[4, 5]'; DELETE FROM t WHERE id = 1",
    );
    s.assert_exact();
    assert_eq!(s.records("t")[1].after().names(), ["id", "a", "j", "later"]);
}

/// Writes a row, changes the table, writes another, and expects a halt between the two.
fn halted_by(columns: &str, alter: &str, code: &str, names: &[&str]) -> Scenario {
    let mut s = Scenario::new().started(&format!(
        "CREATE TABLE t (id INT, note VARCHAR(20) NOT NULL DEFAULT '$secret', {columns}, PRIMARY KEY (id))"
    ));
    s.sql(&format!("INSERT INTO t (id) VALUES (1); ALTER TABLE t {alter}, COMMENT '$secret'; INSERT INTO t (id) VALUES (2)"));
    s.connector.halts(code, &[&[&s.qualified("t")[..]], names].concat());
    assert_eq!(s.ids("t"), [1]);
    s
}

#[test]
fn a_change_that_the_registry_refuses_names_its_columns() {
    let alter = "MODIFY first_culprit TEXT, MODIFY second_culprit DATE";
    halted_by(
        "first_culprit INT, second_culprit TEXT",
        alter,
        "schema_incompatible",
        &["first_culprit", "second_culprit"],
    );
}

#[test]
fn a_change_of_meaning_halts_until_it_is_accepted() {
    for (old, new) in [
        ("DECIMAL(6,2) DEFAULT 1.25", "DECIMAL(8,4) DEFAULT 1.2345"),
        (
            "DATETIME(3) DEFAULT '2020-01-01 00:00:00.5'",
            "DATETIME(6) DEFAULT '2020-01-01 00:00:00.000001'",
        ),
        ("TIME", "BIGINT DEFAULT 5"),
    ] {
        let (setting, code) = ("schema.change.accept.columns", "schema_meaning_changed");
        let s = halted_by(
            &format!("culprit {old}"),
            &format!("MODIFY culprit {new}"),
            code,
            &["culprit", setting],
        );
        s.connector.with(&[(setting, r".*\.note")]).run().halts(code, &[]);
        s.with(&[(setting, r".*\.t\.culprit")]).assert_repaired();
    }
}

#[test]
fn losing_the_key_is_a_key_change() {
    halted_by("v INT", "DROP PRIMARY KEY", "key_schema_changed", &[]);
}

/// The shadow table holds a value that would halt, if it were captured.
fn swapped_online(shadow: &str, old: &str, mirror: &str, tidy: &str) {
    let mut s =
        Scenario::new().started("SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, d DATE)");
    s.sql(&format!(
        "INSERT INTO t VALUES (1, NULL), (2, '2020-01-01');
         CREATE TABLE {shadow} LIKE t; ALTER TABLE {shadow} ADD extra TEXT;
         INSERT INTO {shadow} VALUES (9, '0000-00-00', ''); DELETE FROM {shadow};
         INSERT INTO {shadow} (id, d) SELECT id, d FROM t;
         {mirror};
         RENAME /* online */ TABLE `$db`.`t` TO `$db`.`{old}`, `$db`.`{shadow}` TO `$db`.`t`;
         DROP TABLE {old}; {tidy};
         UPDATE t SET extra = 'new' WHERE id = 2; INSERT INTO t VALUES (4, NULL, 'newer')"
    ));
    s.assert_exact();
    assert_eq!(s.connector.topic_names(), [s.topic("t")]);
    assert_eq!(s.ids("t"), [1, 2, 3, 2, 4]);
}

#[test]
fn a_swap_by_gh_ost() {
    let mirror = "CREATE TABLE _t_ghc (id INT PRIMARY KEY, hint TEXT); INSERT INTO _t_ghc VALUES (1, 'heartbeat');
                  INSERT INTO t VALUES (3, NULL); REPLACE INTO _t_gho (id) VALUES (3)";
    swapped_online("_t_gho", "_t_del", mirror, "DROP TABLE _t_ghc");
}

#[test]
fn a_swap_by_pt_online_schema_change() {
    let mirror = "CREATE TRIGGER pt_osc_ins AFTER INSERT ON t FOR EACH ROW REPLACE INTO _t_new (id, d) VALUES (NEW.id, NEW.d);
                  INSERT INTO t VALUES (3, NULL)";
    swapped_online("_t_new", "_t_old", mirror, "DROP TRIGGER IF EXISTS pt_osc_ins");
}

#[test]
fn a_setting_that_retypes_a_field_has_the_earlier_rows_published_again() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY, at DATETIME)");
    s.sql("INSERT INTO t VALUES (1, '2020-01-01')");
    s.connector.catch_up();
    s = s.with(&[("time.precision.mode", "microseconds"), ("schema.change.accept.columns", ".*")]);
    s.sql("INSERT INTO t VALUES (2, '2020-01-02')");
    s.assert_repaired();
    assert_eq!(s.snapshot_ids("t"), [1]);
}
