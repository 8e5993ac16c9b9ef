//! New settings never leave a topic's earlier records wrong.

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
