//! The commands with several tables, and with a listener's URL in place of a file.

use std::process::Command;

use rowcast_tests::names::unique_name;
use rowcast_tests::run::Running;
use rowcast_tests::worker::Worker;
use rowcast_tests::{secret, wait};
use serde_json::{Value, json};

use super::{Api, served};
use crate::scenario::{KEYED, Scenario};

const TABLES: [&str; 3] = ["order_a", "order_b", "users"];

#[test]
fn tables_are_chosen_by_name_pattern_or_flag_with_a_file_or_a_url() {
    let s = TABLES.iter().fold(Scenario::new(), |s, table| s.with_table(table, KEYED, 2));
    let settings =
        [("resync.automatic", "false"), ("rest.auth.user", "ops"), ("rest.auth.password", "pw")];
    let (mut s, url, running) = served(s.with(&settings));
    let url = url.replace("//", "//ops:pw@");
    for (round, has_url) in [(1, false), (2, true)] {
        let cli = |s: &Scenario, subcommand: &str, arguments: &[&str]| {
            let arguments = Vec::from_iter(arguments.iter().map(|it| it.replace("$db", &s.db)));
            let arguments = Vec::from_iter(arguments.iter().map(String::as_str));
            match has_url {
                true => Api::new(s, &url).cli(subcommand, &arguments),
                false => s.connector.cli(subcommand, &arguments),
            }
        };
        cli(&s, "snapshot", &["$db.users", "$db.Order_a"]).is_refused(&["Order_a does not exist"]);
        cli(&s, "snapshot", &["$db.order*"]).is_refused(&["regular expression"]);
        cli(&s, "snapshot", &[r"$db\.order_.*", "--wait"]).succeeds();
        cli(&s, "snapshot", &["$db.order_a", "$db.users", "--where", "id = 1", "--wait"])
            .succeeds();
        assert_eq!(TABLES.map(|table| s.count(table, "r")), [3, 2, 1].map(|rows| rows * round));
        assert!(cli(&s, "resync", &["--flagged"]).succeeds().logs(&["no table is flagged"]));

        s.unlogged("DELETE FROM order_b WHERE id = 2");
        s.sql("OPTIMIZE TABLE order_b");
        wait::until("the flag", || s.connector.flagged_tables() == [s.qualified("order_b")]);
        let report = cli(&s, "verify", &["--flagged", "$db.order_a", "--json"]).exits(1).json();
        let extra =
            Vec::from_iter(report["tables"].as_array().unwrap().iter().map(|it| &it["extra"]));
        assert_eq!(extra, [0, 1], "{report}");
        let repaired = cli(&s, "resync", &["--flagged", "--wait"]).succeeds().stdout;
        assert!(repaired.lines().count() == 1 && repaired.contains("and 1 extra"), "{repaired}");
        assert!(
            cli(&s, "verify", &["$db.order_[ab]"])
                .succeeds()
                .stdout
                .ends_with("No differences found.\n")
        );
        s.sql("INSERT INTO order_b (id) VALUES (2)");
    }
    running.stop_with("TERM").succeeds();
}

#[test]
fn a_workers_halt_is_fixed_by_pasting_its_commands() {
    let mut s = Scenario::new().with_snapshot().started(
        "CREATE TABLE t (id INT PRIMARY KEY, n DECIMAL(9, 2)); INSERT INTO t VALUES (1, 1.5)",
    );
    let worker = Worker::start(&s.connector, &unique_name("g"), "");
    worker.create(&s.connector);
    let apply_fix = |s: &Scenario, code: &str| {
        let report = || worker.get("/rowcast/status")["connectors"][0].take();
        wait::until(code, || report()["halt"] == code);
        for step in report()["fix"].as_array().unwrap() {
            let script = format!(r#"rowcast() {{ "$0" "$@"; }}; {}"#, step.as_str().unwrap());
            assert!(script.contains(&worker.url), "{script}");
            Running::spawn(Command::new("sh").args(["-c", &script]).arg(&s.connector.binary))
                .finish()
                .succeeds();
        }
        Api::new(s, &worker.url).expect(204, "POST", "restart", Value::Null);
    };
    s.sql("ALTER TABLE t MODIFY n DECIMAL(9, 4); INSERT INTO t VALUES (2, 2.5)");
    apply_fix(&s, "schema_meaning_changed");
    let moved = format!("{}.v2", s.topic("t"));
    Api::new(&s, &worker.url).until("t", |it| it["topic"] == moved && it["phase"] == "streaming");
    s.sql("SET binlog_row_image = MINIMAL; UPDATE t SET n = 3 WHERE id = 1");
    apply_fix(&s, "partial_row_image");
    let api = Api::new(&s, &worker.url);
    api.until("t", |it| it["last_resync"]["repaired"]["different"] == 1);

    api.cli("verify", &[]).succeeds();
    assert_eq!(
        api.cli("offsets show", &[]).succeeds().json()["tables"][s.qualified("t")]["topic"],
        moved
    );
    assert_eq!(api.cli("schema", &["$db.t"]).succeeds().json()["topic"], moved);
    assert_eq!(api.cli("check", &["--json"]).succeeds().json()["ok"], true);
    assert_eq!(
        api.cli("status", &["--json"]).succeeds().json()["connectors"][0]["state"],
        "running"
    );
    api.cli("migrate", &["$db.t"]).is_refused(&["--yes", ".v3"]);
    api.cli("offsets reset", &["--yes"]).is_refused(&["is running"]);
    for (command, flags) in
        [("tail", &[][..]), ("inspect", &[]), ("verify", &["--show-keys"]), ("check", &["--data"])]
    {
        let run = api.cli(command, flags).exits(2);
        assert!((run.stdout + &run.stderr).contains("needs the connector's file"), "{command}");
    }
}

#[test]
fn a_dropped_tables_topic_is_emptied_only_by_name_and_with_consent() {
    let s = Scenario::new().with_snapshot().with_table("t", KEYED, 2).with_table("u", KEYED, 1);
    let (mut s, url, running) = served(s);
    Api::new(&s, &url).until("t", |it| it["changes"]["read"] == 2);
    s.sql("DROP TABLE t");
    let api = Api::new(&s, &url);
    api.until("t", |it| it["phase"] == "dropped");
    api.cli("resync", &["$db.*", "--yes", "--wait"]).succeeds();
    api.cli("resync", &["$db.t"]).is_refused(&["--yes"]);
    api.expect(400, "POST", "tables/$db.t/resync", Value::Null);
    api.expect(400, "POST", "tables/$db.u/snapshot", json!({"where": 1, secret::TEXT: 1}));
    api.expect(403, "POST", "tables/$db.u/snapshot", json!({"where": "TRUE"}));
    assert_eq!(s.count("t", "d"), 0);
    api.cli("resync", &["$db.t", "--yes", "--wait"]).succeeds();
    assert_eq!(s.count("t", "d"), 2);
    running.stop_with("TERM").succeeds();
}
