//! A mask hides its column, or stops the connector.

use rowcast_tests::secret;

use super::with_lines;
use crate::scenario::Scenario;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(20), card BIGINT, doc JSON);
    CREATE TABLE named (name VARCHAR(20) PRIMARY KEY)";

#[test]
fn a_mask_that_would_leave_its_value_showing_is_refused() {
    let mut s = Scenario::new();
    s.sql(TABLE);
    let salted = format!("column.mask.hash.v2.SHA-256.with.salt.{}=$db.t.nmae", secret::TEXT);
    for (lines, names) in [
        ("column.mask.with.4.chars=$db.t.name,$db.t.nmae", &["t.nmae", "matches no"][..]),
        (&salted, &["t.nmae", "matches no"]),
        ("column.mask.with.4.chars=$db.t.card", &["t.card", "BIGINT"]),
        ("column.mask.with.4.chars=$db.t.doc", &["t.doc", "JSON"]),
        ("column.mask.with.4.chars=$db.*.name", &["named.name", "key"]),
        ("column.mask.with.4.chars=$db.t.name\nmessage.key.columns=$db.t:name", &["t.name", "key"]),
    ] {
        with_lines(&s.connector, lines).run().is_refused(names);
    }
    assert_eq!(s.connector.topic_names(), [""; 0]);
}

#[test]
fn ddl_that_would_undo_a_mask_halts() {
    let mut s = Scenario::new();
    s.connector = with_lines(
        &s.connector,
        "column.mask.with.3.chars=$db.t.name\ncolumn.propagate.source.type=.*",
    );
    s = s.started(TABLE);
    s.sql(
        "INSERT INTO t (id, name) VALUES (1, '$secret'); ALTER TABLE t MODIFY name BLOB;
         INSERT INTO t (id, name) VALUES (2, '$secret'); ALTER TABLE t MODIFY name TEXT",
    );
    s.connector.halts("mask_ineffective", &[&s.qualified("t"), "name"]);
    let printed = s.connector.cli("tail", &[]).succeeds().stdout;
    assert!(printed.contains(r#""name":"***""#) && !printed.contains(secret::TEXT), "{printed}");
}

#[test]
fn a_row_cannot_route_itself_onto_a_checkpoint_or_into_the_log() {
    for route in ["_rowcast.other.offsets", "$secret and spaces"] {
        let mut s = Scenario::new();
        s.connector = with_lines(
            &s.connector,
            "transforms=u
             transforms.u.type=ExtractNewRecordState
             transforms.u.delete.tombstone.handling.mode=drop
             transforms.u.route.by.field=topic",
        );
        s = s.started("CREATE TABLE t (id INT PRIMARY KEY, topic TEXT)");
        s.sql(&format!("INSERT INTO t VALUES (1, '{route}')"));
        s.connector.halts("transform_failed", &[]);
    }
}
