//! `offsets set`, `skip` and `reset`: each says what it costs, asks first, and waits for a stop.

use std::io::Write;
use std::process::{Command, Stdio};

use rowcast_tests::connector::Connector;
use serde_json::Value;

use crate::scenario::Scenario;

const TABLES: &str = "SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, d DATE);
    CREATE TABLE u (id INT PRIMARY KEY); CREATE TABLE bystander (id INT PRIMARY KEY)";

/// A scenario on a server of its own, so that no other test adds GTIDs.
fn with_a_row_in_each() -> Scenario {
    let mut s = Scenario::on_own_server(&[]).with_snapshot().started(TABLES);
    s.sql(
        "INSERT INTO t (id) VALUES (1); INSERT INTO u VALUES (1); INSERT INTO bystander VALUES (1)",
    );
    s.assert_exact();
    s
}

#[test]
fn skip_loses_one_transaction_and_flags_only_its_tables() {
    let mut s = with_a_row_in_each();
    s.connector.cli("offsets skip", &["--yes"]).is_refused(&["has not halted"]);
    let gtid = s
        .transaction("INSERT INTO t VALUES (2, NULL), (3, '0000-00-00'); INSERT INTO u VALUES (2)");
    s.sql("INSERT INTO t VALUES (4, NULL); INSERT INTO bystander VALUES (2)");
    s.connector.run().halts("invalid_date", &[]);

    let affected = [s.qualified("t"), s.qualified("u")];
    let unasked = s.connector.cli("offsets skip", &[]);
    let account = unasked.is_refused(&["--yes", &gtid, "never published", &affected.join(", ")]);
    assert!(!account.logs(&["bystander"]) && !s.checkpoint_covers(&gtid));
    s.connector.cli("offsets skip", &["--yes"]).succeeds();
    s.connector.catch_up();
    assert_eq!((s.ids("t"), s.ids("u")), (vec![1, 4], vec![1]));
    assert_eq!(s.connector.flagged_tables(), affected);

    s.unlogged("UPDATE t SET d = NULL");
    ["t", "u"].iter().for_each(|table| s.request_resync(table));
    s.assert_repaired();
    assert!(s.connector.flagged_tables().is_empty());
}

#[test]
fn set_goes_back_to_repeat_and_forward_to_lose() {
    let mut s = with_a_row_in_each();
    let earlier = s.connector.checkpoint();
    let repeated = s.transaction("INSERT INTO u VALUES (2)");
    s.connector.catch_up();
    let back = s.connector.cli("offsets set", &[&earlier, "--yes"]).succeeds();
    assert!(back.logs(&[&repeated, "a second time"]) && back.logs(&["Nothing is lost"]), "{back}");
    s.connector.catch_up();
    assert_eq!(s.ids("u"), [1, 2, 2]);
    assert!(s.connector.flagged_tables().is_empty());

    let lost = s.transaction("INSERT INTO u VALUES (3)");
    let later = s.session.value("SELECT @@gtid_executed");
    s.sql("INSERT INTO u VALUES (4)");
    let forward = s.connector.cli("offsets set", &[&later, "--yes"]).succeeds();
    assert!(forward.logs(&[&lost, "never published"]), "{forward}");
    s.connector.catch_up();
    assert_eq!(s.ids("u"), [1, 2, 2, 4]);
    assert_eq!(s.connector.flagged_tables(), [s.qualified("u")]);

    let unknown = "11111111-1111-1111-1111-111111111111:1";
    s.connector.cli("offsets set", &[unknown, "--yes"]).is_refused(&["never executed", unknown]);
    s.connector.cli("offsets set", &["binlog.000001", "--yes"]).is_refused(&["GTID"]);
    s.purge_binlogs();
    s.connector.cli("offsets set", &[&earlier, "--yes"]).is_refused(&["purged"]);
}

#[test]
fn none_of_them_disturbs_a_running_connector() {
    let mut s = Scenario::new().started(TABLES);
    let (checkpoint, mut running) = (s.connector.checkpoint(), s.connector.stream());
    s.sql("INSERT INTO u VALUES (1)");
    running.until("the row", |_| s.ids("u") == [1]);
    let attempts = [
        s.connector.spawn("offsets set", &[&checkpoint, "--yes"]),
        s.connector.spawn("offsets skip", &["--yes"]),
        s.connector.spawn("offsets reset", &["--yes"]),
    ];
    attempts.map(|attempt| attempt.finish().exits(2)).iter().for_each(|refusal| {
        assert!(refusal.logs(&["the connector is running"]), "{refusal}");
    });
    s.sql("INSERT INTO u VALUES (2)");
    running.until("the next row", |_| s.ids("u") == [1, 2]);

    running.stop_with("KILL");
    s.connector.cli("offsets reset", &["--yes"]).succeeds();
    assert_eq!(s.connector.offsets()["checkpoint"], Value::Null);
}

/// Types `answer` at `offsets reset` on a terminal, and returns what the terminal showed.
fn reset_on_a_terminal(connector: &Connector, answer: &str) -> String {
    let mut python = Command::new("python3");
    python.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"]).arg(&connector.binary);
    python.args(["offsets", "reset"]).arg(connector.file());
    let mut terminal = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut keys = terminal.stdin.take().unwrap();
    writeln!(keys, "{answer}").unwrap();
    String::from_utf8(terminal.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn on_a_terminal_only_a_yes_goes_ahead() {
    let s = Scenario::new().started(TABLES);
    s.connector.cli("offsets reset", &[]).is_refused(&["--yes", "never published"]);
    assert!(reset_on_a_terminal(&s.connector, "").contains("Go ahead? [y/N]"));
    assert_ne!(s.connector.offsets()["checkpoint"], Value::Null);
    reset_on_a_terminal(&s.connector, "Y");
    assert_eq!(s.connector.offsets()["checkpoint"], Value::Null);
}
