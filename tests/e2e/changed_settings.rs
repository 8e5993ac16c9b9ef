//! New settings never leave a topic's earlier records wrong.

use rdkafka::Message;

use crate::debezium::with_lines;
use crate::scenario::{KEYED, Scenario};

#[test]
fn a_column_that_was_left_out_for_a_time_is_filled_in() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 3).started("");
    let narrowed = s.connector.with(&[("column.exclude.list", r".*\.body")]);
    s.sql("UPDATE t SET body = 'new'");
    narrowed.catch_up();
    assert!(s.assert_repaired().logs(&["resynced", &s.qualified("t"), "3 different"]));
    assert_eq!(s.connector.flagged_tables(), [""; 0]);
}

#[test]
fn a_topic_that_is_returned_to_loses_the_rows_deleted_meanwhile() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 3).started("");
    let away = s.connector.with(&[("topic.prefix", &format!("{}_away", s.connector.name))]);
    s.sql("DELETE FROM t WHERE id = 2");
    away.catch_up();
    s.assert_repaired();
    assert_eq!(s.count("t", "-"), 1);
}

#[test]
fn a_new_table_on_a_topic_with_records_is_flagged() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 3).started("");
    s.sql("DROP TABLE t");
    let successor =
        s.connector.duplicate(&[("topic.prefix", &s.connector.name), ("snapshot.mode", "no_data")]);
    let mut running = successor.stream();
    s = s.with_table("t", KEYED, 1);
    running.until_it_logs(&["needs_resync", &s.qualified("t")]);
    running.stop_with("TERM").succeeds();
}

#[test]
fn a_setting_that_changes_only_the_bytes_of_keys_halts() {
    let insertion = "transforms=x\ntransforms.x.type=InsertField$Key
        transforms.x.static.field=region\ntransforms.x.static.value=eu";
    for (first, change) in [
        ("$apicurio", "$both.apicurio.registry.headers.enabled=false"),
        (insertion, "transforms.x.static.value=us"),
    ] {
        let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 1);
        s.connector = with_lines(&s.connector, first);
        let mut s = s.started("");
        s.sql("UPDATE t SET body = 'new'");
        with_lines(&s.connector, change)
            .run()
            .is_refused(&["key_schema_changed", &s.qualified("t")]);
        s.connector.catch_up();
    }
}

#[test]
fn a_new_mask_field_overwrites_the_old_values_and_repeats_none() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 3);
    let unwrap = "transforms=u\ntransforms.u.type=ExtractNewRecordState
        transforms.u.delete.tombstone.handling.mode=rewrite";
    s.connector = with_lines(&s.connector, unwrap);
    let mut s = s.started("UPDATE t SET body = 'unmasked'");
    s.unlogged("DELETE FROM t WHERE id = 2");
    with_lines(
        &s.connector,
        "transforms=u,m\ntransforms.m.type=MaskField$Value\ntransforms.m.fields=body",
    )
    .catch_up();
    let mut shows_value = Vec::new();
    s.connector.topics().scan(&s.topic("t"), |record| {
        shows_value.push(
            String::from_utf8_lossy(record.payload().unwrap_or_default()).contains("unmasked"),
        );
    });
    assert_eq!(shows_value, [true, true, true, false, false, false]);
}
