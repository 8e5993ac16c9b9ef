//! The index, and the work that is owed, under kills, expiry and a full disk.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use rowcast_tests::process::TempDir;
use rowcast_tests::run::Running;
use rowcast_tests::sql::numbers;
use serde_json::json;

use super::{FAMILY, assert_derived, scenario, streamed};
use crate::scenario::Scenario;

fn deleted_children(s: &Scenario) -> Vec<i64> {
    let mut ids = Vec::new();
    let mut decoder = rowcast_tests::records::Decoder::new(&s.connector.servers.registry);
    s.connector.topics().scan_remaining(&[s.topic("child")], |message| {
        let record = decoder.decode(message);
        ids.extend((record.op() == "d").then(|| record.key.unwrap()["id"].int()));
    });
    ids.sort();
    ids
}

#[test]
fn a_kill_between_the_parents_record_and_the_childs_loses_nothing() {
    let mut s = streamed(FAMILY);
    let mut running = s.connector.stream();
    s.sql("SET autocommit = 0; LOCK TABLES parent WRITE, child WRITE; DELETE FROM parent WHERE id = 1; COMMIT");
    running.until("the parent's record", |_| s.count("parent", "d") == 1);
    running.stop_with("KILL");
    s.sql("UNLOCK TABLES; SET autocommit = 1");
    assert_eq!(s.connector.offsets()["checkpoint"]["owed_cascades"], json!([s.qualified("child")]));
    assert_eq!(s.count("child", "d"), 0);

    // The rows differ, but that is no fault, and `verify` cannot tell yet.
    let run = s.connector.cli("verify", &[]).exits(2);
    assert!(run.stderr.contains("let the connector catch up"), "{run}");
    assert_derived(&s);
}

#[test]
fn a_kept_index_names_the_rows_that_the_topic_never_had_or_has_lost() {
    let folder = TempDir::new().unwrap();
    let kept = ("cascades.index.dir", folder.path().to_str().unwrap());
    let mut declined = scenario().with(&[kept]).started(FAMILY);
    declined.sql("DELETE FROM parent WHERE id = 1");
    let run = declined.connector.catch_up();
    assert!(!run.logs(&["indexing"]), "{run}");
    assert_eq!(deleted_children(&declined), [1, 11]);

    let mut expired = scenario()
        .with(&[kept, ("topic.creation.default.cleanup.policy", "delete")])
        .with_snapshot()
        .started(FAMILY);
    let last = expired.records("child").pop().unwrap();
    expired.connector.topics().delete_before(&expired.topic("child"), last.offset + 1);
    expired.sql("DELETE FROM parent WHERE id = 2");
    expired.connector.catch_up();
    assert_eq!(deleted_children(&expired), [2, 12]);
}

#[test]
fn with_no_kept_index_a_running_connector_names_such_rows_and_one_that_was_down_warns() {
    let mut s = scenario().started(FAMILY);
    let mut running = s.connector.stream();
    running.until_it_logs(&["indexed", &s.qualified("child")]);
    s.sql("DELETE FROM parent WHERE id = 1");
    running.until("the children's records", |_| {
        s.connector.topic_names().contains(&s.topic("child")) && s.count("child", "d") == 2
    });
    running.stop_with("TERM").succeeds();

    s.sql("DELETE FROM parent WHERE id = 2");
    let run = s.connector.catch_up();
    assert!(run.logs(&["WARN", "to_parent", "cascades.index.dir"]), "{run}");
}

#[test]
fn a_full_disk_flags_the_child_and_stops_nothing() {
    let (mut s, folder) = (streamed(FAMILY), TempDir::new().unwrap());
    s.sql(&format!(
        "INSERT INTO child SELECT 100 + n + half, 2, REPEAT('x', 200) FROM {}, (SELECT 0 half UNION SELECT 1000) halves",
        numbers(901)
    ));
    s.sql("DELETE FROM parent WHERE id = 1");
    let mut connector =
        s.connector.with(&[("cascades.index.dir", folder.path().to_str().unwrap())]);
    connector.log_level = "info";
    let plain = connector.command("run", &connector.file(), &["--until-caught-up"]);
    // No file may grow past 256 KB, which is room for the resync and not for the index.
    let mut limited = Command::new("bash");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 256; exec \"$0\" \"$@\""]);
    let run =
        Running::spawn(limited.arg(plain.get_program()).args(plain.get_args())).finish().succeeds();
    assert!(run.logs(&["WARN", "the indexes of cascades have failed"]), "{run}");
    assert!(run.logs(&[&format!("resynced {}:", s.qualified("child"))]), "{run}");
    assert_eq!(deleted_children(&s), [1, 11]);
}

#[test]
fn verify_raises_no_false_alarm_while_keys_cascade_and_still_finds_a_difference() {
    let mut s = streamed(FAMILY);
    s.sql(&format!(
        "INSERT INTO parent SELECT 100 + n FROM {};
         INSERT INTO child (id, parent) SELECT id, id FROM parent WHERE id >= 100",
        numbers(900)
    ));
    let (running, mut writer, is_over) =
        (s.connector.stream(), s.new_session(), &AtomicBool::new(false));
    let reports = thread::scope(|scope| {
        scope.spawn(move || {
            for id in (100..1000).cycle().take(20_000).take_while(|_| !is_over.load(SeqCst)) {
                writer.run(&format!(
                    "UPDATE parent SET id = id + 1000 WHERE id % 1000 = {id}; DO SLEEP(0.02)"
                ));
            }
        });
        let child = s.qualified("child");
        let quiet = [(); 2].map(|()| s.connector.verify(&[&child]));
        s.unlogged("UPDATE child SET body = '' WHERE id = 1");
        let reports = (quiet, s.connector.verify(&[&child]));
        is_over.store(true, SeqCst);
        reports
    });
    running.stop_with("TERM").succeeds();
    reports.0.iter().for_each(|report| assert_eq!(report["equal"], true, "{report:#}"));
    assert_eq!(reports.1["tables"][0]["different"], 1, "{:#}", reports.1);
}
