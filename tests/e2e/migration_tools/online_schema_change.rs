//! Tools that fill a changed copy of a table, and then swap the two.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use rowcast_tests::process::run;
use rowcast_tests::run::Running;
use rowcast_tests::{install, wait};

use crate::scenario::Scenario;

const ROWS: usize = 5_000;
const DEADLOCK: u16 = 1213;

/// A connector that has taken its snapshot of the table `t`, and streams.
fn streaming() -> (Scenario, Running) {
    let s = Scenario::new().with_snapshot().with_table("t", "PRIMARY KEY (id)", ROWS).started("");
    let running = s.connector.stream();
    (s, running)
}

/// Runs `work` while an application inserts, updates and deletes rows of `t`.
fn while_written(s: &Scenario, work: impl FnOnce()) {
    let (mut session, rounds, is_done) =
        (s.new_session(), AtomicUsize::new(0), AtomicBool::new(false));
    let first_id: usize = session.value("SELECT MAX(id) + 1 FROM t").parse().unwrap();
    let write = || {
        for id in (first_id..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
            for statement in [
                format!("INSERT INTO t (id, body) VALUES ({id}, 'new')"),
                format!("UPDATE t SET version = version + 1 WHERE id = {}", id * 7919 % ROWS),
                format!("DELETE FROM t WHERE id = {}", id * 31 % ROWS / 10 * 10),
            ] {
                match session.try_run(&statement) {
                    // The tool's triggers and its copy lock the same rows.
                    Err(mysql_async::Error::Server(error)) if error.code == DEADLOCK => {}
                    outcome => outcome.unwrap(),
                }
            }
            rounds.fetch_add(1, Ordering::Relaxed);
            thread::sleep(Duration::from_millis(5));
        }
    };
    thread::scope(|scope| {
        scope.spawn(write);
        let _stop = SetOnDrop(&is_done);
        wait::until("the first writes", || rounds.load(Ordering::Relaxed) > 0);
        work();
    });
}

/// It ends the writes even if the test panics.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn pt_online_schema_change(s: &Scenario, alteration: &str) {
    let table = format!("h=127.0.0.1,P={},u=root,D={},t=t", s.connector.servers.mysql.port, s.db);
    run(install::percona_tool("pt-online-schema-change")
        .unwrap()
        .args(["--execute", "--no-version-check", "--recursion-method=none"])
        .args(["--chunk-size=250", "--sleep=0.02", "--alter", alteration, &table]))
    .unwrap();
}

/// The swap's resync has run, and has added nothing to the topic.
#[track_caller]
fn assert_nothing_was_repaired(s: &Scenario, running: Running) {
    let log = running.stop_with("TERM").succeeds();
    assert!(log.logs(&["resynced", "0 missing, 0 different and 0 extra"]), "{log}");
    s.assert_exact();
    assert_eq!(s.connector.flagged_tables(), [""; 0]);
    assert_eq!(s.connector.topic_names(), [s.topic("t")]);
    let changes = s.records("t").into_iter().filter_map(|record| record.change);
    assert_eq!(changes.filter(|change| change.source["snapshot"].text() != "false").count(), ROWS);
}

#[test]
#[ignore = "installs Percona Toolkit"]
fn pt_online_schema_change_that_adds_an_index_publishes_nothing() {
    let (s, mut running) = streaming();
    while_written(&s, || {
        pt_online_schema_change(&s, "ADD INDEX (version)");
        running.until_it_logs(&["resynced"]);
    });
    assert_nothing_was_repaired(&s, running);
}

#[test]
#[ignore = "installs Percona Toolkit"]
fn the_rows_that_pt_online_schema_change_alters_are_repaired() {
    let (s, running) = streaming();
    while_written(&s, || {
        for alteration in [
            "ADD state VARCHAR(8) NOT NULL DEFAULT 'open'",
            "MODIFY version BIGINT NOT NULL DEFAULT 0, DROP tag",
            "MODIFY id BIGINT NOT NULL",
        ] {
            pt_online_schema_change(&s, alteration);
        }
    });
    running.stop_with("TERM").succeeds();
    s.assert_repaired();
    assert_eq!(s.connector.flagged_tables(), [""; 0]);
}

/// This does not run gh-ost. It takes gh-ost's steps: a changelog table, a ghost table that gets
/// each change, a sentry table that is dropped under a lock, and one rename of both tables.
#[test]
fn gh_osts_steps_for_a_new_index_publish_nothing() {
    let (mut s, mut running) = streaming();
    s.sql(
        "CREATE /* gh-ost */ TABLE _t_ghc (id BIGINT PRIMARY KEY, hint VARCHAR(64), value TEXT);
         CREATE /* gh-ost */ TABLE _t_gho LIKE t; ALTER /* gh-ost */ TABLE _t_gho ADD INDEX (version);
         INSERT /* gh-ost */ INTO _t_ghc VALUES (2, 'state', 'GhostTableMigrated');
         INSERT /* gh-ost */ IGNORE INTO _t_gho (SELECT * FROM t LOCK IN SHARE MODE);
         UPDATE t SET version = 1 WHERE id = 1; UPDATE /* gh-ost */ _t_gho SET version = 1 WHERE id = 1;
         CREATE /* gh-ost */ TABLE _t_del (id INT AUTO_INCREMENT PRIMARY KEY) COMMENT 'ghost-cut-over-sentry'",
    );
    s.sql(
        "LOCK /* gh-ost */ TABLES t WRITE, _t_del WRITE; DROP /* gh-ost */ TABLE IF EXISTS _t_del; UNLOCK TABLES;
         RENAME /* gh-ost */ TABLE t TO _t_del, _t_gho TO t; DROP /* gh-ost */ TABLE IF EXISTS _t_ghc",
    );
    while_written(&s, || running.until_it_logs(&["resynced"]));
    // gh-ost leaves the old table for a person to drop.
    s.sql("DROP TABLE _t_del");
    assert_nothing_was_repaired(&s, running);
}
