//! `offsets set`, `skip` and `reset`: each says what it costs, asks first, and waits for a stop.

use std::io::Write;
use std::process::{Command, Stdio};

use rowcast_tests::connector::Connector;
use rowcast_tests::run::Run;
use serde_json::{Value, json};

use crate::check::findings;
use crate::scenario::{KEYED, Scenario};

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
fn skip_loses_one_transaction_and_only_its_tables_are_resynced() {
    let mut s = with_a_row_in_each();
    s.connector.cli("offsets skip", &["--yes"]).is_refused(&["has not halted"]);
    let gtid = s
        .transaction("INSERT INTO t VALUES (2, NULL), (3, '0000-00-00'); INSERT INTO u VALUES (2)");
    s.sql("INSERT INTO t VALUES (4, NULL); INSERT INTO bystander VALUES (2)");
    s.connector.run().halts("invalid_date", &[]);

    let affected = [s.qualified("t"), s.qualified("u")];
    let unasked = s.connector.cli("offsets skip", &[]);
    let account = unasked.is_refused(&["--yes", &gtid, "never published", &affected.join(", ")]);
    assert!(account.logs(&["Resynced when", &affected.join(", ")]), "{account}");
    assert!(!account.logs(&["bystander"]) && !s.checkpoint_covers(&gtid));
    s.connector.cli("offsets skip", &["--yes"]).succeeds();
    assert_eq!(s.connector.flagged_tables(), affected);
    s.connector.catch_up();
    // The row that halted the connector does not halt its resync, and keeps the table flagged.
    assert_eq!((s.snapshot_ids("t"), s.snapshot_ids("u")), (vec![2], vec![2]));
    assert_eq!(s.connector.flagged_tables(), [s.qualified("t")]);
    let shown = &s.connector.offsets()["tables"][s.qualified("t")];
    assert!(shown["obstacle"].as_str().unwrap().contains("invalid_date"), "{shown}");
    let found = findings(&s.connector, &[]);
    assert!(found[0]["fix"].as_str().unwrap().contains("invalid.date.handling.mode"), "{found:?}");

    s.unlogged("UPDATE t SET d = NULL");
    s.request_resync("t");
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
    assert_eq!(s.connector.flagged_tables(), [s.qualified("u")]);
    // A flag that the connector will serve is no warning.
    let by_hand = s.connector.with(&[("resync.automatic", "false")]);
    assert_eq!((findings(&s.connector, &[]).len(), findings(&by_hand, &[]).len()), (0, 1));
    s.assert_repaired();
    assert_eq!(s.snapshot_ids("u"), [3]);

    let unknown = "11111111-1111-1111-1111-111111111111:1";
    s.connector.cli("offsets set", &[unknown, "--yes"]).is_refused(&["never executed", unknown]);
    s.connector.cli("offsets set", &["binlog.000001", "--yes"]).is_refused(&["GTID"]);
    s.purge_binlogs();
    s.connector.cli("offsets set", &[&earlier, "--yes"]).is_refused(&["purged"]);
}

#[test]
fn a_plan_says_what_follows_by_itself_and_that_then_happens() {
    let tables = ["archive", "declined", "plain"];
    let mut s = Scenario::new().with_snapshot().with(&[
        ("resync.keep.removed.rows", r".*\.archive"),
        ("snapshot.include.collection.list", r".*\.archive,.*\.plain"),
    ]);
    for table in tables {
        s = s.with_table(table, KEYED, 1);
    }
    s.connector.catch_up();
    for table in tables {
        s.sql(&format!("INSERT INTO {table} (id) VALUES (2); DELETE FROM {table} WHERE id = 1"));
    }
    // The tables that the plan's sentence with these words names.
    let named = |plan: &Run, words| tables.map(|it| plan.logs(&[words, &s.qualified(it)]));

    let by_hand = s.connector.with(&[("resync.automatic", "false")]);
    let plan = by_hand.cli("offsets reset", &[]).exits(2);
    assert_eq!(named(&plan, "resync.automatic is off"), [false, true, false], "{plan}");
    let by_tag =
        s.connector.with(&[("message.key.columns", &format!("{}:tag", s.qualified("plain")))]);
    let plan = by_tag.cli("offsets reset", &[]).exits(2);
    assert_eq!(named(&plan, "no resync can compare"), [false, false, true], "{plan}");
    let plan = s.connector.cli("offsets reset", &["--yes"]).succeeds();
    assert_eq!(named(&plan, "Resynced when"), [true; 3], "{plan}");
    assert_eq!(named(&plan, "Only `rowcast resync` deletes"), [true, false, false], "{plan}");
    assert_eq!(named(&plan, "Only `rowcast resync` publishes"), [false, true, false], "{plan}");

    s.connector.catch_up();
    assert_eq!(tables.map(|it| s.ids(it).contains(&2)), [true, false, true]);
    assert_eq!(tables.map(|it| s.count(it, "d")), [0, 0, 1]);
    let shown = s.connector.offsets();
    let shown = tables.map(|it| {
        json!(
            ["phase", "keeps_rows", "declines_rows"]
                .map(|field| &shown["tables"][s.qualified(it)][field])
        )
    });
    let expected =
        json!([["streaming", true, false], ["flagged", false, true], ["streaming", false, false]]);
    assert_eq!(json!(shown), expected);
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
