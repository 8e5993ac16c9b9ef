//! A resync publishes only what differs, in whatever form the records are.

use super::fixture::{DEBEZIUM, DOUBT, Fixture, HIDDEN_CHANGES, KEYED, KEYLESS, PLAIN_JSON};
use crate::scenario;

const AVRO: &str = "key.converter=AvroConverter\nvalue.converter=AvroConverter";
const JSON: &str = "key.converter=JsonConverter\nvalue.converter=JsonConverter";
const STRING: &str = "key.converter=StringConverter\nvalue.converter=StringConverter";

/// What gh-ost runs to add an index. pt-online-schema-change differs only in its tables' names.
const SWAP: &str = "CREATE TABLE _$t_gho LIKE $t; ALTER TABLE _$t_gho ADD INDEX (version);
    INSERT IGNORE INTO _$t_gho SELECT * FROM $t; RENAME TABLE $t TO _$t_del, _$t_gho TO $t;
    DROP TABLE _$t_del";

#[test]
fn a_swap_that_adds_an_index_gives_no_record_and_three_hidden_changes_give_four() {
    let mut f =
        Fixture::new(&["topic.creation.default.partitions=3\nincremental.snapshot.chunk.size=100"]);
    f.s = (f.s.with_table("chunked", scenario::KEYED, 2_000))
        .with_table("prefixed", scenario::PREFIX_KEYED, 2_000)
        .with_table("keyless", scenario::KEYLESS, 2_000);
    let (mut f, tables) = (f.started(), ["chunked", "prefixed", "keyless"]);

    f.run_on(&tables, &[SWAP]);
    let run = f.publishes(&[]);
    for table in tables {
        assert!(
            run.logs(&[&format!("resynced {}: 2000 rows read", f.s.qualified(table))]),
            "{run}"
        );
    }
    f.assert_flagged(&[]);

    f.run_on(
        &tables,
        &["SET sql_log_bin = 0; INSERT INTO $t (id) VALUES (0); DELETE FROM $t WHERE id = 2000;
           UPDATE $t SET body = CONCAT(body, ' ') WHERE id = 1234; SET sql_log_bin = 1"],
    );
    f.request("resync", &tables);
    let run = f.publishes(&[
        ("chunked", "r0 r1234 d2000 -2000"),
        ("prefixed", "r0 r1234 d2000 -2000"),
        ("keyless", "r0 d1234 r1234 d2000"),
    ]);
    let counts = "1 missing, 1 different and 1 extra rows repaired";
    assert!(run.logs(&[&f.s.qualified("chunked"), counts]), "{run}");
    f.s.assert_repaired();
}

/// Puts a table of each kind through a connector with these settings.
fn repairs_every_kind_of_table(settings: &[&str]) {
    let mut f = Fixture::new(settings)
        .with_unwrapping("unwrapped", "tombstone")
        .with_unwrapping("rewritten", "rewrite-with-tombstone")
        .with_transform(
            "stamped",
            "ExtractNewRecordState",
            "delete.tombstone.handling.mode=rewrite add.fields=op,source.ts_ms",
        )
        .with_tables(KEYED, &["plain", "hiding", "unwrapped", "rewritten", "stamped"])
        .with_tables(KEYLESS, &["keyless"]);
    f.set(
        "column.truncate.to.5.chars=$db.hiding.body\ncolumn.exclude.list=$db.hiding.private
         column.mask.hash.v2.MD5.with.salt.s=$db.hiding.tag\nmessage.key.columns=$db.plain:tag,id",
    );
    f.s.sql(
        "ALTER TABLE hiding ADD private INT;
         INSERT INTO keyless (id) VALUES (1), (1), (2), (4), (4)",
    );
    let mut f = f.started();

    // A reader of the new schema finds null in the old records, as the table has it.
    let add_column = "ALTER TABLE $t ADD later INT";
    let in_hidden_parts = "SET sql_log_bin = 0; UPDATE $t SET private = 1, body = 'first of all'";
    let in_copies = "SET sql_log_bin = 0; INSERT INTO $t (id) VALUES (1), (1);
        DELETE FROM $t WHERE id = 4 LIMIT 1";
    f.check(&[
        ("plain", &[add_column, HIDDEN_CHANGES, DOUBT], "d2 -2 r3 r5"),
        ("hiding", &[in_hidden_parts, HIDDEN_CHANGES, DOUBT], "d2 -2 r3 r5"),
        ("keyless", &[add_column, in_copies, HIDDEN_CHANGES, DOUBT], "r1 r1 d2 d2 d3 r3 d4 r5"),
        ("unwrapped", &[add_column, HIDDEN_CHANGES, DOUBT], "-2 r3 r5"),
        ("rewritten", &[add_column, HIDDEN_CHANGES, DOUBT], "d2 -2 r3 r5"),
        ("stamped", &[add_column, HIDDEN_CHANGES, DOUBT], "d2 r3 r5"),
    ]);
    f.assert_equal(&["plain", "keyless", "unwrapped", "rewritten", "stamped"]);
    assert_eq!(f.consumer.rows("hiding"), ["1:first", "3:unsee", "4:first", "5:first"]);
    for table in ["plain", "rewritten", "stamped"] {
        let delete = f.consumer.changes(table).iter().find(|change| change.op == "d").unwrap();
        assert_eq!(delete.before["body"], "first", "the delete in {table} lacks the last row");
    }

    // The repair's own records must compare as equal, or every later resync would repeat them.
    f.run_on(&["hiding", "keyless", "stamped"], &[DOUBT]);
    f.publishes(&[]);
    f.assert_flagged(&[]);
}

#[test]
fn every_kind_of_table_is_repaired_as_avro() {
    repairs_every_kind_of_table(&[AVRO]);
}

#[test]
fn every_kind_of_table_is_repaired_as_debeziums_json() {
    repairs_every_kind_of_table(&[DEBEZIUM, JSON]);
}

#[test]
fn every_kind_of_table_is_repaired_as_json_without_schemas() {
    repairs_every_kind_of_table(&[PLAIN_JSON]);
}

#[test]
fn every_kind_of_table_is_repaired_as_debeziums_strings() {
    repairs_every_kind_of_table(&[DEBEZIUM, STRING]);
}

#[test]
fn every_kind_of_table_is_repaired_as_debeziums_avro() {
    repairs_every_kind_of_table(&[DEBEZIUM, AVRO]);
}

#[test]
#[ignore = "the tests above have each converter and each class"]
fn every_kind_of_table_is_repaired_under_the_other_pairs_of_class_and_converter() {
    for settings in [&[JSON][..], &[STRING], &[DEBEZIUM, PLAIN_JSON]] {
        repairs_every_kind_of_table(settings);
    }
}
