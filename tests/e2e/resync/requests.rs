//! `rowcast resync`.

use super::fixture::{ALL_DELETED, Fixture, KEYED};

#[test]
fn wait_returns_when_an_emptied_table_has_an_empty_topic() {
    let mut f = Fixture::new(&[]).with_tables(KEYED, &["t"]).started();
    let running = f.s.connector.stream();
    f.s.unlogged("DELETE FROM t");
    let run = f.s.connector.cli("resync", &[&f.s.qualified("t"), "--wait"]).succeeds();
    f.assert_published(&[("t", ALL_DELETED)], &run);
    running.stop_with("TERM").succeeds();
}

#[test]
fn it_is_the_fix_for_a_deleted_topic() {
    let mut f = Fixture::new(&[]).with_tables(KEYED, &["t"]).started();
    f.s.connector.topics().delete(&f.s.topic("t"));
    f.s.sql("UPDATE t SET body = 'second' WHERE id = 1");
    f.s.connector.run().halts("topic_missing", &["resync"]);
    f.request("resync", &["t"]);
    f.s.assert_repaired();
}
