//! Migrations that break no reader leave the keys' bytes and the fields' forms as they were.

use std::collections::BTreeSet;
use std::thread;

use rdkafka::Message;
use rowcast_tests::connector::Connector;
use rowcast_tests::datum::Datum;
use rowcast_tests::secret;
use rowcast_tests::servers::connect::CLASS;
use serde_json::{Value, json};

use crate::scenario::Scenario;

const AVRO: &str = "io.confluent.connect.avro.AvroConverter";
const JSON: &str = "org.apache.kafka.connect.json.JsonConverter";
const STRING: &str = "org.apache.kafka.connect.storage.StringConverter";
const DEBEZIUM_AVRO: [(&str, &str); 4] = [
    ("connector.class", CLASS),
    ("key.converter", AVRO),
    ("value.converter", AVRO),
    ("include.schema.changes", "false"),
];

/// Each key on the connector's topics, in its bytes.
fn keys(connector: &Connector) -> BTreeSet<(String, Vec<u8>)> {
    let mut keys = BTreeSet::new();
    connector.topics().scan_all(&connector.topic_names(), |message| {
        keys.insert((message.topic().into(), message.key().unwrap().into()));
    });
    keys
}

#[test]
fn every_converter_and_class_keeps_its_keys_through_migrations() {
    let mut s = Scenario::new().with_snapshot();
    s.sql(
        "CREATE TABLE grown (id INT UNSIGNED PRIMARY KEY, hits SMALLINT UNSIGNED, v INT);
         INSERT INTO grown VALUES (1, 65535, 0), (4294967295, 1, 0);
         CREATE TABLE narrowed (a BIGINT, b DECIMAL(6,3), c DATETIME(6), d TIMESTAMP(6), price DECIMAL(6,3), v INT,
           PRIMARY KEY (a, b, c, d));
         INSERT INTO narrowed VALUES (-1, 1.5, '2024-05-06', '2024-05-06', 1.005, 0), (2, 2, '2024-05-06', '2024-05-06', 2.994, 0);
         CREATE TABLE renamed (id INT UNSIGNED PRIMARY KEY, v INT); INSERT INTO renamed VALUES (1, 0), (2, 0)",
    );
    let variant = |class, converter, has_schemas| {
        s.connector.duplicate(&[
            ("connector.class", class),
            ("key.converter", converter),
            ("value.converter", converter),
            ("key.converter.schemas.enable", has_schemas),
            ("value.converter.schemas.enable", has_schemas),
            ("include.schema.changes", "false"),
        ])
    };
    let connectors = [
        s.connector.clone(),
        variant("rowcast", JSON, "false"),
        variant(CLASS, AVRO, "true"),
        variant(CLASS, JSON, "true"),
        variant(CLASS, STRING, "true"),
    ];
    let catch_up = || {
        thread::scope(|scope| {
            let runs = connectors.each_ref().map(|it| scope.spawn(|| it.catch_up()));
            runs.map(|run| run.join().unwrap())
        })
    };
    catch_up();
    let first_keys = connectors.each_ref().map(keys);

    // The first rows under these definitions come from resyncs, and the next from the stream.
    s.sql(
        "ALTER TABLE grown MODIFY id BIGINT UNSIGNED, MODIFY hits BIGINT UNSIGNED;
         ALTER TABLE narrowed MODIFY a TINYINT, MODIFY b DECIMAL(3,1), MODIFY c DATETIME, MODIFY d TIMESTAMP,
           MODIFY price DECIMAL(4,1);
         ALTER TABLE renamed CHANGE id parcel BIGINT UNSIGNED",
    );
    for run in catch_up() {
        assert!(run.logs(&[".grown: 2 rows read, and 0 missing, 0 different and 0 extra"]));
        assert!(run.logs(&[".narrowed: 2 rows read, and 0 missing, 2 different and 0 extra"]));
    }
    s.sql(
        "UPDATE grown SET hits = 4294967296; UPDATE narrowed SET v = 1;
         ALTER TABLE renamed RENAME COLUMN parcel TO parcel_id; UPDATE renamed SET v = 1",
    );
    catch_up();
    s.assert_repaired();
    for (connector, first_keys) in connectors.iter().zip(first_keys) {
        assert_eq!(first_keys.len(), 6);
        assert_eq!(keys(connector), first_keys);
        assert_eq!(connector.verify(&[])["equal"], true);
    }
    assert_eq!(s.field(&s.connector, "grown", "hits")["type"], json!(["null", "long"]));
    assert_eq!(s.field(&s.connector, "narrowed", "price")["type"][1]["scale"], 3);
}

#[test]
fn a_long_that_is_outgrown_halts_and_its_fix_works_at_once() {
    let mut s = Scenario::new()
        .with_snapshot()
        .started("CREATE TABLE t (id INT UNSIGNED PRIMARY KEY); INSERT INTO t VALUES (1)");
    s.sql(&format!(
        "ALTER TABLE t MODIFY id BIGINT UNSIGNED; INSERT INTO t VALUES ({}); INSERT INTO t VALUES ({})",
        i64::MAX,
        secret::NUMBER
    ));
    s.connector.halts("value_out_of_range", &["column: id", "rowcast migrate"]);
    assert_eq!(s.ids("t"), [1, i64::MAX]);
    s.connector.cli("migrate", &[&s.qualified("t"), "--yes"]).succeeds();
    s.connector.catch_up();
    let ids =
        BTreeSet::from_iter(s.tail().iter().map(|it| it["key"]["id"].as_str().unwrap().to_owned()));
    assert_eq!(ids, ["1".into(), i64::MAX.to_string(), secret::NUMBER.into()].into());
}

#[test]
fn a_key_that_was_not_only_renamed_halts() {
    for alter in [
        "RENAME COLUMN id TO v, RENAME COLUMN v TO id",
        "DROP id, ADD PRIMARY KEY (v)",
        "RENAME COLUMN id TO old_id, ADD id INT",
    ] {
        let mut s =
            Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY, v INT NOT NULL, n INT)");
        s.sql(&format!(
            "INSERT INTO t VALUES (1, 2, 0); ALTER TABLE t {alter}; UPDATE t SET n = 1"
        ));
        s.connector.run().halts("key_schema_changed", &[]);
        assert_eq!(s.records("t").len(), 1, "{alter}");
    }
}

/// The record of a `TRUNCATE` is planned from the catalogue, which already shows the later rename.
#[test]
fn a_catalogue_that_is_ahead_of_a_rename_does_not_halt() {
    let mut s = Scenario::new()
        .with_snapshot()
        .with(&[
            ("skipped.operations", "none"),
            ("topic.creation.default.cleanup.policy", "delete"),
        ])
        .started("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
    s.sql("TRUNCATE t; INSERT INTO t VALUES (2); ALTER TABLE t RENAME COLUMN id TO parcel; INSERT INTO t VALUES (3)");
    s.connector.cli("check", &[]).succeeds();
    s.assert_repaired();
    assert_eq!(s.count("t", "t"), 1);
}

#[test]
fn a_default_in_the_schema_spares_only_the_rows_that_hold_it() {
    let mut s = Scenario::new().with_snapshot().with(&DEBEZIUM_AVRO).started(
        "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3);
         CREATE TABLE ahead LIKE t; INSERT INTO ahead VALUES (1)",
    );
    s.sql("ALTER TABLE t ADD state INT NOT NULL DEFAULT 7, ADD note TEXT");
    s.unlogged("UPDATE t SET state = 8 WHERE id = 2");
    s.sql("ALTER TABLE ahead ADD state INT NOT NULL DEFAULT 7; ALTER TABLE ahead ALTER state SET DEFAULT 9");
    s.connector.catch_up();
    assert_eq!(s.snapshot_ids("t"), [1, 2, 3, 2]);
    let field = s.field(&s.connector, "t", "state");
    assert_eq!(
        field,
        json!({"name": "state", "type": {"type": "int", "connect.default": 7}, "default": 7})
    );
    assert_eq!(s.field(&s.connector, "ahead", "state")["default"], 9);
    assert_eq!(s.records("ahead")[1].after()["state"], Datum::Int(7));
    assert_eq!(s.connector.verify(&[])["equal"], true);

    // Only the new schema can flag the table, since the binlog does not show this statement.
    s.unlogged("ALTER TABLE t MODIFY state INT NULL DEFAULT 7");
    s.sql("INSERT INTO t VALUES (4, NULL, NULL)");
    s.assert_repaired();
    assert_eq!(s.field(&s.connector, "t", "state")["default"], Value::Null);
    assert_eq!(s.snapshot_ids("t"), [1, 2, 3, 2, 1, 3]);
}
