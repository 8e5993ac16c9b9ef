//! A key or a field that changes its form never gives a reader a wrong row.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::scenario::Scenario;

const JSON: &str = "org.apache.kafka.connect.json.JsonConverter";
const ACCEPT: &str = "schema.change.accept.keys";
const AS_JSON: [(&str, &str); 4] = [
    ("key.converter", JSON),
    ("value.converter", JSON),
    ("key.converter.schemas.enable", "false"),
    ("value.converter.schemas.enable", "false"),
];

/// The ids in a sink that upserts and deletes by the key's `id`, in the topic's order.
fn ids_in_sink(s: &Scenario) -> BTreeSet<String> {
    let mut ids = BTreeSet::new();
    for record in s.tail() {
        let id = record["key"]["id"].to_string().replace('"', "");
        match &record["value"]["after"] {
            _ if record["value"]["op"] == "t" => ids.clear(),
            Value::Null => drop(ids.remove(&id)),
            _ => drop(ids.insert(id)),
        }
    }
    ids
}

fn accept_new_key(s: &mut Scenario) {
    s.connector.set(ACCEPT, &s.qualified("t"));
    if !s.connector.settings.contains_key("key.converter") {
        s.connector.servers.registry.allow_any_change(&format!("{}-key", s.topic("t"))).unwrap();
    }
}

#[test]
fn an_accepted_key_deletes_the_old_keys_first() {
    for settings in [&[][..], &AS_JSON] {
        let mut s = Scenario::new().with(settings).started(
            "CREATE TABLE t (id INT PRIMARY KEY, part INT NOT NULL DEFAULT 0); CREATE TABLE u (id INT PRIMARY KEY)",
        );
        s.sql(
            "INSERT INTO t (id) VALUES (1), (2), (3); ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, part);
             BEGIN; INSERT INTO u VALUES (7); INSERT INTO t (id) VALUES (4); DELETE FROM t WHERE id = 2; COMMIT",
        );
        s.connector.halts("key_schema_changed", &[ACCEPT]);
        accept_new_key(&mut s);
        s.connector.catch_up();
        assert_eq!(s.connector.flagged_tables(), [""; 0]);
        s.request_resync("t");
        s.connector.catch_up();
        assert_eq!(ids_in_sink(&s), ["1", "3", "4", "7"].map(String::from).into());
        assert_eq!(s.connector.verify(&[])["equal"], true);
    }
}

#[test]
fn on_several_partitions_the_fix_is_a_new_prefix() {
    let mut s = Scenario::new()
        .with_snapshot()
        .with(&[("topic.creation.default.partitions", "3")])
        .started(
            "CREATE TABLE t (id INT PRIMARY KEY, part INT NOT NULL); INSERT INTO t VALUES (1, 0)",
        );
    s.sql(
        "ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, part); INSERT INTO t VALUES (2, 0)",
    );
    accept_new_key(&mut s);
    s.connector.halts("key_schema_changed", &["3 partitions", "topic.prefix"]);
    assert!(s.connector.cli("check", &[]).exits(2).stdout.contains("3 partitions"));
    assert_eq!(s.ids("t"), [1]);
    s.connector.set("topic.prefix", &format!("{}_v2", s.connector.name));
    s.connector.catch_up();
    assert_eq!(ids_in_sink(&s), ["1", "2"].map(String::from).into());
    assert_eq!(s.connector.verify(&[])["equal"], true);
}

#[test]
fn a_table_that_gains_a_key_withdraws_its_keyless_records() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT NOT NULL)");
    s.sql("INSERT INTO t VALUES (1), (2); ALTER TABLE t ADD PRIMARY KEY (id); DELETE FROM t WHERE id = 1");
    s.connector.halts("key_schema_changed", &[]);
    s.connector.set(ACCEPT, &s.qualified("t"));
    s.connector.catch_up();
    let records = s.records("t");
    assert_eq!(Vec::from_iter(records.iter().map(|it| it.op())), ["c", "c", "t", "d", "-", "r"]);
    assert_eq!(s.connector.verify(&[])["equal"], true);
}

#[test]
fn a_key_that_is_written_otherwise_is_a_new_key() {
    let as_text = [("decimal.handling.mode", "string")];
    let numeric = [&AS_JSON[..], &[("key.converter.decimal.format", "numeric")]].concat();
    let decimals = ("DECIMAL(4,1)", "DECIMAL(6,3)", "1.5");
    for (settings, (old, new, value)) in [
        (&as_text[..], decimals),
        (&numeric, decimals),
        (&AS_JSON, ("DATETIME", "DATETIME(6)", "'2020-01-01'")),
    ] {
        let mut s = Scenario::new()
            .with(settings)
            .started(&format!("CREATE TABLE t (id {old} PRIMARY KEY, v INT)"));
        s.sql(&format!(
            "INSERT INTO t VALUES ({value}, 1); ALTER TABLE t MODIFY id {new}; UPDATE t SET v = 2"
        ));
        s.connector.run().halts("key_schema_changed", &[]);
        s.connector.set(ACCEPT, &s.qualified("t"));
        s.connector.catch_up();
        let ops = Vec::from_iter(s.tail().iter().map(|it| it["value"]["op"].clone()));
        assert_eq!(json!(ops), json!(["c", "d", null, "u", "r"]), "{new}");
    }
}

#[test]
fn another_mode_for_a_keys_text_is_a_new_key() {
    let mut s = Scenario::new()
        .with(&[("binary.handling.mode", "base64")])
        .started("CREATE TABLE t (id VARBINARY(4) PRIMARY KEY, v INT)");
    s.sql("INSERT INTO t VALUES ('a', 1), ('b', 1); ALTER TABLE t ADD `a blob` BLOB; UPDATE t SET v = 2");
    s.connector.catch_up();
    s.connector.set("binary.handling.mode", "hex");
    s.sql("UPDATE t SET v = 3 WHERE id = 'a'");
    s.connector.run().is_refused(&["key_schema_changed"]);
    s.connector.set(ACCEPT, &s.qualified("t"));
    s.connector.catch_up();
    assert_eq!(ids_in_sink(&s), ["61", "62"].map(String::from).into());
}

#[test]
fn json_halts_where_readers_would_misread_a_column_and_nowhere_else() {
    let mut s = Scenario::new().with(&AS_JSON).started(
        "CREATE TABLE t (id INT PRIMARY KEY, n INT, s CHAR(2), price DECIMAL(10,2), at DATETIME(3), kind INT)",
    );
    s.sql(
        "INSERT INTO t VALUES (1, 1, 'a', 1.5, '2020-01-01', 1);
         ALTER TABLE t MODIFY id BIGINT, MODIFY n DOUBLE, MODIFY s TEXT, MODIFY price DECIMAL(12,2); UPDATE t SET n = 2",
    );
    s.connector.catch_up();
    let mut accepted = Vec::new();
    for (column, definition) in
        [("price", "DECIMAL(12,4)"), ("at", "DATETIME(6)"), ("kind", "TEXT")]
    {
        let published = s.tail().len();
        s.sql(&format!("ALTER TABLE t MODIFY {column} {definition}; UPDATE t SET n = n + 1"));
        s.connector.run().halts("schema_meaning_changed", &[column]);
        assert_eq!(s.tail().len(), published);
        assert!(s.connector.cli("check", &[]).exits(2).stdout.contains("schema_meaning_changed"));
        accepted.push(s.qualified(&format!("t.{column}")));
        s.connector.set("schema.change.accept.columns", &accepted.join(","));
        assert!(s.connector.catch_up().logs(&["resynced", &s.qualified("t")]));
    }
    assert_eq!(s.connector.verify(&[])["equal"], true);
}

#[test]
fn a_topic_that_is_adopted_under_other_keys_halts() {
    let mut s = Scenario::new().with_snapshot().with(&AS_JSON).started(
        "CREATE TABLE t (id INT PRIMARY KEY, part INT NOT NULL); INSERT INTO t VALUES (1, 0), (2, 0)",
    );
    s.sql("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, part)");
    s.connector = s.connector.duplicate(&[("topic.prefix", &s.connector.name)]);
    s.connector.cli("offsets reset", &["--yes"]).succeeds();
    s.connector.run().halts("key_schema_changed", &[]);
    accept_new_key(&mut s);
    s.connector.catch_up();
    assert_eq!(ids_in_sink(&s), ["1", "2"].map(String::from).into());
    assert_eq!(s.connector.verify(&[])["equal"], true);
}
