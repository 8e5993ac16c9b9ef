//! `rowcast migrate`, and the commands that must follow a table to its new topic.

use rowcast_tests::connector::Connector;

use crate::scenario::{KEYED, Scenario};

fn started() -> Scenario {
    Scenario::new().with_snapshot().with_table("t", KEYED, 3).started("")
}

fn ops(s: &Scenario, topic: &str) -> String {
    s.records(topic).iter().map(|record| record.op()).collect()
}

fn migrate(s: &Scenario, connector: &Connector) {
    connector.cli("migrate", &[&s.qualified("t"), "--yes"]).succeeds();
}

#[test]
fn a_running_connector_moves_a_table_and_every_command_follows() {
    let mut s = started();
    let (mut running, name, new_topic) = (s.connector.stream(), s.qualified("t"), s.topic("t.v2"));
    s.connector.cli("migrate", &[&name]).is_refused(&[&new_topic, "--yes"]);
    migrate(&s, &s.connector);
    running.until("the snapshot", |_| ops(&s, "t.v2") == "rrr");
    s.sql("UPDATE t SET version = 1 WHERE id = 1");
    running.until("the change", |_| ops(&s, "t.v2") == "rrru");

    s.unlogged("DELETE FROM t WHERE id = 2");
    let report = s.connector.verify(&[&name]);
    assert_eq!(
        (&report["tables"][0]["topic"], &report["tables"][0]["extra"]),
        (&new_topic.clone().into(), &1.into())
    );
    s.connector.cli("resync", &[&name, "--wait"]).succeeds();
    running.stop_with("TERM").succeeds();
    assert_eq!((ops(&s, "t"), ops(&s, "t.v2")), ("rrr".into(), "rrrud-".into()));
    for arguments in [&[&name[..]][..], &[]] {
        let printed = s.connector.cli("tail", arguments).succeeds().stdout;
        assert_eq!(
            printed.lines().filter(|line| line.contains(&new_topic)).count(),
            6,
            "{printed}"
        );
    }
    assert_eq!(s.connector.offsets()["tables"][&name]["topic"], new_topic);
    assert_eq!(s.connector.cli("schema", &[&name]).succeeds().json()["topic"], new_topic);

    migrate(&s, &s.connector);
    s.assert_exact();
    assert_eq!(ops(&s, "t.v3"), "rr");
}

#[test]
fn changes_from_before_the_breaking_one_stay_on_the_old_topic() {
    let mut s = started();
    s.sql("UPDATE t SET version = 1 WHERE id = 1; ALTER TABLE t MODIFY version TEXT; UPDATE t SET version = 'x' WHERE id = 2");
    migrate(&s, &s.connector);
    migrate(&s, &s.connector);
    s.assert_exact();
    assert_eq!(
        (ops(&s, "t"), s.count("t.v2", "u"), ops(&s, "t.v3")),
        ("rrru".into(), 1, String::new())
    );
}

#[test]
fn a_table_keeps_its_topic_under_a_new_state_prefix() {
    let mut s = started();
    migrate(&s, &s.connector);
    s.connector.catch_up();
    let offsets = s.connector.cli("offsets export", &[]).succeeds();
    assert!(offsets.logs(&["WARN", &s.topic("t.v2")]));
    s = s.with(&[("state.prefix", "moved.")]);
    let file = s.connector.write("offsets.json", &offsets.stdout);
    s.connector.cli("offsets import", &[file.to_str().unwrap()]).succeeds();
    s.sql("DELETE FROM t WHERE id = 1");
    s.assert_exact();
    assert_eq!(ops(&s, "t"), "rrr");
}

#[test]
fn a_table_on_a_shared_topic_cannot_move() {
    let mut s = Scenario::new().with_snapshot().with_table("t_old", KEYED, 1).with(&[
        ("transforms", "r"),
        ("transforms.r.type", "RegexRouter"),
        ("transforms.r.regex", "(.*)_old"),
        ("transforms.r.replacement", "$1"),
    ]);
    s.connector.cli("migrate", &[&s.qualified("t_old"), "--yes"]).is_refused(&["never run"]);
    s.connector.catch_up();
    // The keys that the topic already has are not earlier keys of the table that it is named for.
    s.sql("CREATE TABLE t LIKE t_old; INSERT INTO t (id) VALUES (2)");
    s.connector.catch_up();
    s.connector.cli("migrate", &[&s.qualified("t"), "--yes"]).is_refused(&["cannot move"]);
}
