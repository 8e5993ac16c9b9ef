//! On a topic that a transform names, an automatic resync deletes only keys whose record provably
//! came from this connector and this table.

use super::fixture::{ALL_DELETED, DOUBT, Fixture, HIDDEN_CHANGES, KEYED, PLAIN_JSON, TRUNCATE};
use crate::debezium::with_lines;
use crate::scenario::Scenario;

/// Gives a table the rows 3 to 6.
const SHIFT: &str = "UPDATE $t SET id = id + 4 WHERE id < 3";

#[test]
fn a_table_loses_only_its_own_keys_on_a_topic_of_several_tables() {
    let mut f = Fixture::new(&[PLAIN_JSON])
        .with_route("one|other", "both")
        .with_tables(KEYED, &["one"])
        .started()
        .with_tables(KEYED, &["other"]);
    // The other table writes the keys 1 to 6, and then has 3 to 6.
    f.run_on(&["other"], &[SHIFT]);
    f.s.sql("INSERT INTO one (id) VALUES (7)");
    let mut f = f.started();

    f.run_on(&["one"], &[TRUNCATE]);
    f.publishes(&[("both", "d7 -7")]);
    assert_eq!(f.consumer.rows("both"), ["3:first", "4:first", "5:first", "6:first"]);
    f.assert_flagged(&[]);
}

#[test]
fn a_table_keeps_the_keys_that_a_transform_has_put_on_its_own_topic() {
    let mut s = Scenario::new().with_snapshot();
    s.connector = with_lines(&s.connector, PLAIN_JSON).with(&[
        ("transforms", "r"),
        ("transforms.r.type", "RegexRouter"),
        ("transforms.r.regex", "(.*)_old"),
        ("transforms.r.replacement", "$1"),
    ]);
    s = s.started(
        "CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE t_old LIKE t;
         INSERT INTO t VALUES (1); INSERT INTO t_old VALUES (2)",
    );
    s.sql("TRUNCATE t");
    s.connector.catch_up();
    let deletes = s.tail().into_iter().filter(|it| it["value"]["op"] == "d");
    assert_eq!(Vec::from_iter(deletes.map(|it| it["key"]["id"].clone())), [1]);
}

#[test]
fn merged_tables_are_repaired_each_by_itself() {
    let merge = "topic.regex=.* topic.replacement=$p.merged";
    let mut f = Fixture::new(&[])
        .with_transform("shard.", "ByLogicalTableRouter", merge)
        .with_tables(KEYED, &["shard1", "shard2"])
        .started();
    f.run_on(&["shard1"], &[HIDDEN_CHANGES, DOUBT]);
    f.publishes(&[("merged", "d2 -2 r3 r5")]);
    f.run_on(&["shard1"], &[TRUNCATE]);
    f.publishes(&[("merged", "d1 -1 d3 -3 d4 -4 d5 -5")]);
    assert_eq!(f.consumer.rows("merged"), ["1:first", "2:first", "3:first", "4:first"]);
    f.assert_flagged(&[]);
}

#[test]
fn another_connectors_keys_are_never_deleted_unasked() {
    let mut f = Fixture::new(&[PLAIN_JSON])
        .with_unwrapping("bare", "tombstone")
        .with_route("bare", "routed_bare")
        .with_route("enveloped", "routed_enveloped")
        .with_tables(KEYED, &["bare", "enveloped"]);
    // The other connector sees tables of the same names, as on another shard, with the row 9 too.
    let tables = ["bare", "enveloped"];
    f.run_on(&tables, &["INSERT INTO $t (id) VALUES (9)"]);
    f.s.connector.duplicate(&[]).catch_up();
    f.run_on(&tables, &["DELETE FROM $t WHERE id = 9"]);
    f.s.connector.cli("offsets reset", &["--yes"]).succeeds();
    let mut f = f.started();

    f.run_on(&tables, &[TRUNCATE]);
    let run = f.publishes(&[("routed_enveloped", ALL_DELETED)]);
    assert_eq!(f.consumer.rows("routed_enveloped"), ["9:first"]);
    // An unwrapped record does not say where it came from.
    f.assert_flag_stays(&run, "bare", "`rowcast resync`");
    f.audit_publishes(&[("bare", ""), ("enveloped", "")]);
    f.assert_flagged(&["bare"]);

    // A person vouches for the keys of unknown origin, but not for those known to be another's.
    f.request("resync", &tables);
    f.publishes(&[("routed_bare", "-1 -2 -3 -4 -9")]);
    f.assert_flagged(&[]);
}

#[test]
fn keys_of_unknown_origin_are_never_deleted_from_a_topic_of_several_tables() {
    let mut f = Fixture::new(&[PLAIN_JSON])
        .with_unwrapping("one|other", "tombstone")
        .with_route("one|other", "both")
        .with_tables(KEYED, &["one", "other"]);
    f.s.sql("UPDATE other SET id = id + 10");
    let mut f = f.started();

    f.run_on(&["one"], &[HIDDEN_CHANGES, DOUBT]);
    let run = f.publishes(&[("both", "r3 r5")]);
    f.assert_flag_stays(&run, "one", "`rowcast snapshot`");
    f.assert_flagged(&["one"]);

    f.request("snapshot", &["one"]);
    f.publishes(&[("both", "r1 r3 r4 r5")]);
    f.assert_flagged(&[]);
}
