//! `rowcast snapshot`: a snapshot on request, of all rows or of those that meet a filter.

use super::slowed;
use crate::scenario::{KEYED, KEYLESS, Scenario};

/// A table of ten rows that the connector knows of, and has not published.
fn without_snapshot() -> Scenario {
    Scenario::new().with_table("t", KEYED, 10).started("")
}

#[test]
fn a_signal_waits_for_the_connector_and_is_served_once() {
    let s = without_snapshot();
    s.connector.cli("snapshot", &[&s.qualified("t")]).succeeds();
    assert_eq!(s.count("t", "r"), 0, "only the running connector may write");
    s.assert_exact();
    s.assert_exact();
    assert_eq!(s.snapshot_ids("t"), Vec::from_iter(1..=10));
}

#[test]
fn wait_returns_when_the_running_connector_has_snapshotted_the_table() {
    let s = Scenario::new().with_table("t", KEYED, 200).started("");
    let running = slowed(&s.connector, 100).stream();
    s.connector.cli("snapshot", &[&s.qualified("t"), "--wait"]).succeeds();
    assert_eq!(s.count("t", "r"), 200);
    running.stop_with("TERM").succeeds();
}

#[test]
fn where_snapshots_only_the_rows_that_meet_it() {
    let s = without_snapshot().with(&[("incremental.snapshot.chunk.size", "2")]);
    // An OR must not escape the chunk's bounds, and a string may hold anything.
    let filter = format!("id % 3 = 0 OR id = 1 OR body = '{}); --'", rowcast_tests::secret::TEXT);
    s.connector.cli("snapshot", &[&s.qualified("t"), "--where", &filter]).succeeds();
    s.connector.catch_up();
    assert_eq!(s.snapshot_ids("t"), [1, 3, 6, 9]);
}

#[test]
fn a_bad_filter_is_refused_and_leaves_no_signal() {
    let s = without_snapshot();
    for (filter, name) in [("id >", "syntax"), ("absent = 1", "absent"), ("body = 'open", "filter")]
    {
        s.connector.cli("snapshot", &[&s.qualified("t"), "--where", filter]).is_refused(&[name]);
    }
    s.connector.catch_up();
    assert_eq!(s.count("t", "r"), 0);
}

#[test]
fn a_filter_cannot_write_or_become_a_second_statement() {
    let mut s = without_snapshot().with_table("other", KEYED, 3);
    // The account has every grant, so only rowcast keeps a filter from writing.
    s.own_account("ALL", "");
    let wipe =
        "CREATE FUNCTION wipe() RETURNS INT DETERMINISTIC BEGIN DELETE FROM other; RETURN 1; END";
    s.session.try_run(wipe).unwrap();
    for filter in [
        "TRUE; DELETE FROM $db.other",
        "TRUE); DELETE FROM $db.other WHERE (TRUE",
        "TRUE); DELETE FROM $db.other; -- ",
        "TRUE) UNION (SELECT 1 FROM $db.other",
        "TRUE /*! ) OR (TRUE */",
        "$db.wipe() = 1",
    ] {
        let filter = filter.replace("$db", &s.db);
        s.connector
            .cli("snapshot", &[&s.qualified("t"), "--where", &filter])
            .is_refused(&["filter"]);
    }
    s.connector.catch_up();
    assert_eq!(s.session.value("SELECT COUNT(*) FROM other"), "3");
    assert_eq!(s.count("t", "r"), 0);
}

#[test]
fn a_part_of_a_keyless_table_cannot_be_snapshotted_again() {
    let s = Scenario::new().with_table("t", KEYLESS, 2).started("");
    let table = s.qualified("t");
    s.connector.cli("snapshot", &[&table, "--where", "id = 1"]).is_refused(&[&table]);
}

#[test]
fn a_signal_outlasts_a_reset_and_a_served_one_is_not_served_again() {
    let s = without_snapshot();
    let request = |filter| s.connector.cli("snapshot", &[&s.qualified("t"), "--where", filter]);
    request("id = 1").succeeds();
    s.connector.catch_up();
    s.connector.cli("offsets reset", &["--yes"]).succeeds();
    request("id = 2").succeeds();
    s.connector.cli("offsets reset", &["--yes"]).succeeds();
    s.connector.catch_up();
    assert_eq!(s.snapshot_ids("t"), [1, 2]);
}

#[test]
fn wait_fails_when_the_snapshot_is_given_up() {
    let mut s = without_snapshot();
    let mut waiting =
        s.connector.spawn("snapshot", &[&s.qualified("t"), "--where", "version = 0", "--wait"]);
    waiting.until_it_logs(&["is asked for a"]);
    s.sql("ALTER TABLE t DROP version");
    s.connector.catch_up();
    waiting.finish().is_refused(&["given up"]);
}
