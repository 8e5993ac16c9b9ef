//! A table with no key to page by is read in one consistent view.

use super::{kill_mid_snapshot, slowed};
use crate::load::{self, ROWS, change_rows};
use crate::scenario::{KEYLESS, PREFIX_KEYED, Scenario};
use crate::seed;

/// Calls `disturb`, and then lets the snapshot finish, all while two writers run.
fn snapshot_under_writes(index: &str, disturb: impl FnOnce(&Scenario)) -> Scenario {
    let s = Scenario::on_own_server(&[]).with_snapshot().with_table("t", index, ROWS);
    load::during(&s, &[change_rows, change_rows], &mut seed::rng(), |_| {
        disturb(&s);
        slowed(&s.connector, 2_000).catch_up();
    });
    s
}

fn kill_twice(s: &Scenario) {
    kill_mid_snapshot(s);
    kill_mid_snapshot(s);
}

#[test]
fn identical_rows_are_each_published() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYLESS, 500);
    s.sql("INSERT INTO t SELECT * FROM t");
    s.assert_exact_with(&slowed(&s.connector, 0));
    assert_eq!((s.count("t", "r"), s.count("t", "t")), (1_000, 0));
}

#[test]
fn rows_with_a_prefix_key_keep_their_whole_key() {
    let s = Scenario::new().with_snapshot().with_table("t", PREFIX_KEYED, 500);
    s.assert_exact_with(&slowed(&s.connector, 0));
    assert_eq!(s.count("t", "r"), 500);
    super::assert_stream_agrees_with_snapshot(&s);
}

#[test]
fn changes_to_a_keyless_table_are_in_the_view_or_follow_it() {
    let s = snapshot_under_writes(KEYLESS, |_| {});
    s.assert_exact();
    assert!(s.count("t", "u") > 0, "the writers hardly wrote");
}

#[test]
fn the_same_with_an_engine_that_has_no_snapshots() {
    let mut s = Scenario::on_own_server(&[]).with_snapshot().with_table("t", KEYLESS, 300);
    s.sql("ALTER TABLE t ENGINE MyISAM");
    load::during(&s, &[change_rows as load::Writer; 4], &mut seed::rng(), |_| {
        s.connector.catch_up();
    });
    s.assert_exact();
}

#[test]
fn changes_under_a_prefix_key_are_in_the_view_or_follow_it() {
    let s = snapshot_under_writes(PREFIX_KEYED, |_| {});
    s.assert_exact();
    assert!(s.count("t", "u") > 0, "the writers hardly wrote");
}

#[test]
fn a_killed_keyless_snapshot_starts_again_behind_a_truncate() {
    let s = snapshot_under_writes(KEYLESS, kill_twice);
    s.assert_exact();
    assert!(s.count("t", "t") >= 2, "each restart needs an op=t");
}

#[test]
fn a_killed_snapshot_under_a_prefix_key_leaves_no_deleted_row_behind() {
    let s = snapshot_under_writes(PREFIX_KEYED, |s| {
        kill_twice(s);
        s.new_session().run("DELETE FROM t ORDER BY id LIMIT 5");
    });
    s.assert_repaired();
}

#[test]
fn locking_mode_none_never_locks_even_a_busy_table() {
    let mut s = Scenario::on_own_server(&[])
        .with_snapshot()
        .with(&[("snapshot.locking.mode", "none")])
        .with_table("t", KEYLESS, ROWS);
    let locks = "SHOW GLOBAL STATUS WHERE variable_name IN ('Com_flush', 'Com_lock_tables')";
    let before = s.session.rows(locks);
    load::during(&s, &[change_rows, change_rows], &mut seed::rng(), |_| {
        let mut running = s.connector.stream();
        running.until_it_logs(&[&s.qualified("t")]);
        s.new_session().run("DO SLEEP(2)");
        running.stop_with("TERM").succeeds();
    });
    s.assert_exact();
    assert_eq!(s.session.rows(locks), before);
}
