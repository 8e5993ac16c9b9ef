//! Every flag is served with nobody asking, unless the settings say otherwise.

use rowcast_tests::wait;
use serde_json::Value;

use super::fixture::{
    ADD_NOT_NULL, ALL_DELETED, DOUBT, EXCHANGE, Fixture, HIDDEN_CHANGES, KEYED, KEYLESS,
    PARTITIONED, TRUNCATE,
};
use crate::scenario;
use crate::snapshot::slowed;

/// What a dump runs, if it was made before row 2 and row 4 were inserted.
const RELOAD: &str = "CREATE TABLE _$t_new LIKE $t; DROP TABLE IF EXISTS $t;
    CREATE TABLE $t LIKE _$t_new; DROP TABLE _$t_new;
    LOCK TABLES $t WRITE; ALTER TABLE $t DISABLE KEYS;
    INSERT INTO $t (id, body) VALUES (1, 'first'), (3, 'older');
    ALTER TABLE $t ENABLE KEYS; UNLOCK TABLES";

#[test]
fn each_statement_that_changes_rows_unseen_is_repaired() {
    let mut f = Fixture::new(&[])
        .with_tables(KEYED, &["truncated", "widened", "renamed", "reloaded"])
        .with_tables(PARTITIONED, &["pruned", "exchanged"])
        .with_tables(KEYLESS, &["truncated_keyless", "widened_keyless", "reloaded_keyless"])
        .started();
    let refill = "INSERT INTO $t (id) VALUES (2), (9)";
    f.check(&[
        ("truncated", &[TRUNCATE, refill], "d1 -1 c2 d3 -3 d4 -4 c9"),
        ("truncated_keyless", &[TRUNCATE, refill], "d1 c2 d2 d3 d4 c9"),
        ("pruned", &["ALTER TABLE $t DROP PARTITION low"], "d1 -1 d2 -2"),
        ("exchanged", &[EXCHANGE], "r0 d1 -1 d2 -2"),
        ("widened", &[ADD_NOT_NULL], "r1 r2 r3 r4"),
        ("widened_keyless", &[ADD_NOT_NULL], "d1 r1 d2 r2 d3 r3 d4 r4"),
        ("renamed", &["ALTER TABLE $t CHANGE body text TEXT"], "r1 r2 r3 r4"),
        ("reloaded", &[RELOAD], "c1 d2 -2 c3 d4 -4"),
        ("reloaded_keyless", &[RELOAD], "c1 d1 d2 c3 d3 d4"),
    ]);
    f.assert_flagged(&[]);
    f.s.assert_repaired();
}

#[test]
fn without_automatic_resyncs_a_flag_waits_for_a_request_or_for_the_setting() {
    let mut f = Fixture::new(&["resync.automatic=false"])
        .with_tables(KEYED, &["asked", "waiting"])
        .started();
    let run = f.check(&[("asked", &[TRUNCATE], ""), ("waiting", &[TRUNCATE], "")]);
    assert!(run.logs(&["WARN", &f.s.qualified("waiting"), "needs_resync"]), "{run}");
    f.assert_flagged(&["asked", "waiting"]);

    f.request("resync", &["asked"]);
    f.publishes(&[("asked", ALL_DELETED)]);
    f.assert_flagged(&["waiting"]);

    f.set("resync.automatic=true");
    f.publishes(&[("waiting", ALL_DELETED)]);
    f.assert_flagged(&[]);
}

#[test]
fn only_an_audit_finds_what_was_never_logged() {
    let mut f = Fixture::new(&[]).with_tables(KEYED, &["keyed", "was_empty"]);
    f.s.sql("DELETE FROM was_empty");
    let mut f = f.with_tables(KEYLESS, &["keyless"]).started();
    f.run_on(&["keyed", "keyless", "was_empty"], &[HIDDEN_CHANGES]);
    f.publishes(&[]);
    f.audit_publishes(&[("keyed", "d2 -2 r3 r5"), ("keyless", "d2 d3 r3 r5"), ("was_empty", "r5")]);
    f.assert_flagged(&[]);
    f.s.assert_repaired();
}

#[test]
fn a_resync_that_is_killed_publishes_no_row_twice() {
    const ROWS: usize = 200;
    let mut f = Fixture::new(&[]);
    f.s = f.s.with_table("t", scenario::KEYED, ROWS).started("");
    let mut rounds = 0;
    // On a busy machine the resync can end before the kill, and then it is tried again.
    wait::until("a kill in the middle of a resync", || {
        rounds += 1;
        f.s.unlogged("UPDATE t SET version = version + 1");
        f.run_on(&["t"], &[DOUBT]);
        let mut running = slowed(&f.s.connector, ROWS / 2).stream();
        running.until("the first repaired rows", |_| f.s.count("t", "r") > ROWS * rounds);
        running.stop_with("KILL");
        let is_unfinished = !f.s.connector.flagged_tables().is_empty();
        let run = f.s.assert_repaired();
        assert_eq!(f.s.count("t", "r"), ROWS * (rounds + 1));
        is_unfinished && run.logs(&["resynced", &format!("{ROWS} different")])
    });
    f.assert_flagged(&[]);
}

#[test]
fn a_table_that_is_flagged_again_and_again_is_repaired_once() {
    let mut f = Fixture::new(&[]);
    f.s = f.s.with_table("t", scenario::KEYED, 600);
    let mut f = f.started();
    f.run_on(&["t"], &[&HIDDEN_CHANGES.replace("VALUES (5)", "VALUES (601)"), DOUBT]);

    // Each flag follows some progress, so a resync that a flag restarted would never end.
    let (mut running, mut rows_read) = (slowed(&f.s.connector, 200).stream(), Value::Null);
    running.until("a resync to end that a flag has interrupted", |process| {
        let rows = f.s.snapshot_state("t")["rows"].clone();
        if rows != 0 && (rows != rows_read || rows.is_null()) {
            rows_read = rows;
            f.run_on(&["t"], &[DOUBT]);
        }
        let log = process.stderr();
        let mut resyncs = log.split("INFO resyncing").skip(1);
        resyncs.any(|it| it.split_once("resynced").is_some_and(|it| it.0.contains("needs_resync")))
    });
    let run = running.stop_with("TERM").succeeds();
    f.assert_published(&[("t", "d2 -2 r3 r601")], &run);

    f.publishes(&[]);
    f.assert_flagged(&[]);
}

#[test]
fn a_migration_that_drops_a_key_and_adds_it_again_halts_nothing() {
    let mut f = Fixture::new(&[]).with_tables(KEYED, &["t"]).started();
    let mut running = f.s.connector.stream();
    f.s.sql("ALTER TABLE t DROP PRIMARY KEY");
    running.until_it_logs(&["WARN", &f.s.qualified("t"), "is put off"]);
    f.s.sql("ALTER TABLE t ADD PRIMARY KEY (id)");
    f.await_resyncs(&mut running, "t", 1);
    let run = running.stop_with("TERM").succeeds();
    f.assert_published(&[], &run);

    f.s.sql("ALTER TABLE t DROP PRIMARY KEY");
    f.s.connector.halts("key_schema_changed", &[]);
}

/// A read holds the table's lock, so the DDL that waits for it overtakes the rows of every read.
#[test]
fn a_table_that_is_flagged_without_a_pause_is_compared_to_its_end() {
    // A scan that DDL precedes begins again, so it needs a longer pause than a chunk does.
    for (index, pause) in
        [(scenario::KEYED, "DO SLEEP(0.01)"), (scenario::KEYLESS, "DO SLEEP(0.3)")]
    {
        let mut f = Fixture::new(&[]);
        f.s = f.s.with_table("t", index, 300);
        let mut f = f.started();
        f.s.unlogged("DELETE FROM t WHERE id = 299");
        f.run_on(&["t"], &[DOUBT]);

        let mut running = slowed(&f.s.connector, 100).stream();
        running.until_it_logs(&["resyncing"]);
        running.until("a resync to end while flags keep coming", |process| {
            f.run_on(&["t"], &[DOUBT, pause]);
            process.stderr().contains("resynced")
        });
        let run = running.stop_with("TERM").succeeds();
        let deleted = if index == scenario::KEYED { "d299 -299" } else { "d299" };
        f.assert_published(&[("t", deleted)], &run);
    }
}
