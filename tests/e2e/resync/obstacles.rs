//! A flag that no automatic resync can clear names a fix, and the fix clears it.
//!
//! The flags that the guards raise are in `expired_rows`, `outbox` and `shared_topics`.

use std::fs;

use rowcast_tests::process::TempDir;
use rowcast_tests::run::Running;
use rowcast_tests::secret;

use super::fixture::{
    ADD_NOT_NULL, DOUBT, Fixture, HIDDEN_CHANGES, HIDDEN_UPDATE, KEYED, KEYLESS, PLAIN_JSON,
    TRUNCATE,
};

#[test]
fn a_snapshot_clears_the_flag_of_a_topic_that_cannot_be_compared() {
    let tables = ["loosely_keyed", "unwrapped_keyless", "self_routed"];
    let by_row = "delete.tombstone.handling.mode=tombstone route.by.field=body";
    let mut f = Fixture::new(&[PLAIN_JSON, "message.key.columns=$db.loosely_keyed:body"])
        .with_unwrapping("unwrapped_keyless", "rewrite")
        .with_transform("self_routed", "ExtractNewRecordState", by_row)
        .with_tables(KEYED, &["loosely_keyed", "self_routed"])
        .with_tables(KEYLESS, &["unwrapped_keyless"]);
    f.s.sql(&format!("UPDATE self_routed SET body = '{}.chosen'", f.s.connector.name));
    let mut f = f.started();

    f.run_on(&tables, &[ADD_NOT_NULL]);
    let run = f.publishes(&[]);
    tables.iter().for_each(|table| f.assert_flag_stays(&run, table, "`rowcast snapshot`"));
    assert!(!f.publishes(&[]).logs(&["resyncing"]), "a flag that stays is served again");
    f.assert_flagged(&tables);
    for (table, reason) in tables.into_iter().zip(["unique", "no key", "choose their topics"]) {
        f.s.connector.cli("resync", &[&f.s.qualified(table)]).is_refused(&[reason]);
    }

    f.request("snapshot", &tables);
    let all = "r1 r2 r3 r4";
    f.publishes(&[("loosely_keyed", all), ("unwrapped_keyless", all), ("chosen", all)]);
    f.assert_flagged(&[]);
}

#[test]
fn a_request_clears_the_flags_that_only_declined_or_kept_rows_could_clear() {
    let mut f = Fixture::new(&[
        "snapshot.include.collection.list=$db.archive\nresync.keep.removed.rows=$db.archive",
    ])
    .with_tables(KEYLESS, &["declined", "archive"])
    .with_tables(KEYED, &["published", "unpublished"])
    .started();
    let insert = "INSERT INTO $t (id) VALUES (6)";
    // A changed keyless row needs both a delete and a new record, and gets both or neither.
    let run = f.check(&[
        ("declined", &[insert, ADD_NOT_NULL], "c6"),
        ("archive", &[TRUNCATE, insert, ADD_NOT_NULL], "c6"),
        ("published", &[insert], "c6"),
    ]);
    let keyless = ["declined", "archive"];
    keyless.iter().for_each(|table| f.assert_flag_stays(&run, table, "`rowcast resync`"));
    assert!(!f.publishes(&[]).logs(&["resyncing"]), "a flag that stays is served again");
    f.request("resync", &keyless);
    f.publishes(&[("declined", "r1 r2 r3 r4 d6 r6"), ("archive", "d1 d2 d3 d4 d6 r6")]);
    f.assert_flagged(&[]);

    // The rows that were inserted in a gap look like the declined rows.
    let keyed = ["published", "unpublished"];
    f.run_on(&keyed, &["INSERT INTO $t (id) VALUES (7)"]);
    f.s.connector.cli("offsets reset", &["--yes"]).succeeds();
    let run = f.publishes(&[]);
    keyed.iter().for_each(|table| f.assert_flag_stays(&run, table, "`rowcast resync`"));
    f.assert_flagged(&keyed);
    f.request("resync", &keyed);
    f.publishes(&[("published", "r1 r2 r3 r4 r7"), ("unpublished", "r1 r2 r3 r4 r7")]);
    f.assert_flagged(&[]);
}

#[test]
fn a_new_topic_clears_the_flag_of_keyless_rows_that_were_repeated() {
    let mut f = Fixture::new(&[PLAIN_JSON, "snapshot.mode=always"])
        .with_unwrapping("t", "tombstone")
        .with_tables(KEYLESS, &["t"])
        .started();
    let run = f.publishes(&[("t", "r1 r2 r3 r4")]);
    f.assert_flag_stays(&run, "t", "delete the topic, and run `rowcast snapshot`");
    f.assert_flagged(&["t"]);

    f.s.connector.topics().delete(&f.s.topic("t"));
    f.consumer.forget("t");
    f.request("snapshot", &["t"]);
    f.publishes(&[("t", "r1 r2 r3 r4")]);
    f.assert_flagged(&[]);
}

#[test]
fn a_row_that_was_skipped_halts_no_resync_and_its_fix_clears_the_flag() {
    let mut f = Fixture::new(&[]).with_tables(KEYED, &["t"]);
    f.s.sql("SET sql_mode = ''; ALTER TABLE t ADD born DATE");
    let mut f = f.started();
    f.s.sql(&format!("INSERT INTO t (id, born) VALUES (6, '{}'), (7, NULL)", secret::INVALID_DATE));
    f.s.connector.run().halts("invalid_date", &[]);
    f.s.connector.cli("offsets skip", &["--yes"]).succeeds();

    let run = f.check(&[("t", &[HIDDEN_CHANGES], "d2 -2 r3 r5 r7")]);
    f.assert_flag_stays(&run, "t", "Set `invalid.date.handling.mode` to `null`");
    f.assert_flagged(&["t"]);

    f.set("invalid.date.handling.mode=null");
    f.request("resync", &["t"]);
    f.publishes(&[("t", "r6")]);
    f.assert_flagged(&[]);
}

#[test]
fn a_resync_that_cannot_write_its_files_is_put_off_and_the_stream_goes_on() {
    let mut f = Fixture::new(&[]).with_tables(KEYED, &["other"]);
    // A smaller table would be compared in memory.
    f.s.sql("CREATE TABLE t (id INT PRIMARY KEY, body TEXT)");
    f.s.fill("t", 15_000, 1);
    let mut f = f.started();
    f.run_on(&["t"], &[HIDDEN_UPDATE, DOUBT]);
    let parent = TempDir::new().unwrap();
    let mut command = f.s.connector.command("run", &f.s.connector.file(), &[]);
    let mut running = Running::spawn(command.env("TMPDIR", parent.join("absent")));
    running.until_it_logs(&["WARN", &f.s.qualified("t"), "is put off", "TMPDIR"]);
    f.s.sql("INSERT INTO other (id) VALUES (6)");
    running.until("the streamed row", |_| f.s.count("other", "c") == 1);

    fs::create_dir(parent.join("absent")).unwrap();
    f.await_resyncs(&mut running, "t", 1);
    let run = running.stop_with("TERM").succeeds();
    f.assert_published(&[("t", "r3"), ("other", "c6")], &run);
    f.assert_flagged(&[]);
}
