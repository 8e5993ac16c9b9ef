//! What the routes say of each table, and what their actions do.

use std::time::{SystemTime, UNIX_EPOCH};

use rowcast_tests::names::unique_name;
use rowcast_tests::servers::free_port;
use rowcast_tests::worker::Worker;
use rowcast_tests::{http, wait};
use serde_json::{Value, json};

use super::{Api, served};
use crate::monitoring::{get, sample, status};
use crate::scenario::{KEYED, KEYLESS, Scenario};
use crate::snapshot::slowed;

#[test]
fn each_table_shows_its_own_state_in_the_list_the_command_and_the_metrics() {
    let s = Scenario::new().with_snapshot().with_table("t", KEYED, 5).with_table("u", KEYED, 1);
    let labelled = s.qualified("t");
    let (mut s, url, running) = served(s.with(&[
        ("halt.scope", "table"),
        ("resync.automatic", "false"),
        ("metrics.tables.list", &labelled),
    ]));
    let first =
        Api::new(&s, &url).until("t", |it| it["changes"]["read"] == 5 && it["schema_version"] == 1);
    assert_eq!(
        (&first["topic"], &first["last_change_millis"]),
        (&json!(s.topic("t")), &Value::Null)
    );
    Api::new(&s, &url).until("u", |it| it["changes"]["read"] == 1);
    let before = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    s.sql(
        "ALTER TABLE t ADD extra INT; INSERT INTO t (id) VALUES (6), (7), (8);
         UPDATE t SET version = 1 WHERE id < 3; DELETE FROM t WHERE id = 3; TRUNCATE u;
         SET sql_mode = ''; CREATE TABLE v (id INT PRIMARY KEY, day DATE); INSERT INTO v VALUES (1, 0)",
    );
    let api = Api::new(&s, &url);
    let held = api.until("v", |it| it["phase"] == "held" && it["lag_seconds"].as_f64() > Some(0.0));
    assert_eq!(held["hold"]["halt"]["fix"], json!(["invalid.date.handling.mode=null"]));
    let t = api.until("t", |it| it["schema_version"] == 2);
    assert_eq!(t["changes"], json!({"create": 3, "update": 2, "delete": 1, "read": 5}));
    assert!(t["last_change_millis"].as_u64() >= Some(before), "{t}");
    let last = s.records("t").into_iter().rev().find_map(|record| record.change).unwrap();
    assert_eq!(t["schema_id"], last.schema_id);
    let u = api.until("u", |it| it["phase"] == "flagged");
    assert!(u["flag"]["reason"] == "TRUNCATE" && u["needs_attention"] == true, "{u}");

    let file = s.connector.file();
    for target in [&url, file.to_str().unwrap()] {
        let printed: Value =
            serde_json::from_str(&status(&s.connector, &[target, "--tables", "--json"], 3))
                .unwrap();
        let tables = printed["connectors"][0]["tables"].as_array().unwrap();
        let phases = Vec::from_iter(tables.iter().map(|it| it["phase"].as_str().unwrap()));
        assert_eq!(
            (phases, &tables[2]["schema_version"]),
            (vec!["held", "flagged", "streaming"], &json!(2))
        );
        let text = status(&s.connector, &[target, "--tables"], 3);
        let line = text.lines().find(|line| line.starts_with(&s.qualified("u"))).unwrap();
        assert!(line.contains("flagged") && line.contains("TRUNCATE"), "{text}");
    }
    assert_eq!(sample(&url, "table_rows_total", r#"op="update""#), Some(2.0));
    let metrics = get(&url, "/metrics").1;
    let mut of_tables = metrics.lines().filter(|line| line.contains("table=\""));
    assert!(of_tables.all(|line| line.contains(&format!("table=\"{labelled}\""))), "{metrics}");
    running.stop_with("TERM").succeeds();
}

#[test]
fn a_cancelled_first_snapshot_stays_cancelled_and_its_changes_keep_coming() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 3_000);
    s.connector = slowed(&s.connector, 50);
    let (mut s, url, running) = served(s);
    let api = Api::new(&s, &url);
    let reading = api.until("t", |it| it["progress"]["seconds_left"].as_u64() > Some(5));
    assert!(
        reading["phase"] == "snapshotting" && reading["progress"]["cause"] == "initial",
        "{reading}"
    );
    api.act("t", "cancel");
    api.until("t", |it| it["phase"] == "streaming" && it["was_given_up"] == true);
    running.stop_with("TERM").succeeds();

    // Not even a repair publishes the rows that were declined.
    let read = s.count("t", "r");
    s.sql("INSERT INTO t (id) VALUES (3001); OPTIMIZE TABLE t");
    s.connector.set("snapshot.max.rows.per.second", "0");
    assert!(s.connector.catch_up().logs(&["resync"]));
    assert!(read < 3_000 && (s.count("t", "r"), s.count("t", "c")) == (read, 1), "{read}");
    s.request_resync("t");
    s.assert_repaired();
}

#[test]
fn a_cancelled_repair_leaves_a_flag_until_it_is_asked_for_again() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 3_000);
    s.connector.catch_up();
    s.unlogged("DELETE FROM t WHERE id = 2999");
    s.sql("OPTIMIZE TABLE t");
    s.connector = slowed(&s.connector, 50);
    let (mut s, url, running) = served(s);
    let api = Api::new(&s, &url);
    api.until("t", |it| it["phase"] == "resyncing");
    s.connector.cli("cancel", &[&s.qualified("t")]).succeeds();
    let table = api.until("t", |it| it["phase"] == "flagged");
    assert!(table["flag"]["obstacle"].as_str().unwrap().contains("rowcast resync"), "{table}");
    running.stop_with("TERM").succeeds();

    s.connector.set("snapshot.max.rows.per.second", "0");
    s.connector.catch_up();
    assert_eq!((s.connector.flagged_tables(), s.count("t", "d")), (vec![s.qualified("t")], 0));
    s.connector.cli("resync", &["--flagged"]).succeeds();
    s.assert_repaired();
    assert_eq!(s.connector.flagged_tables(), [""; 0]);
}

#[test]
fn a_cancelled_resync_that_had_replaced_a_first_snapshot_leaves_a_flag() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 3_000);
    s.connector = slowed(&s.connector, 50);
    let (s, url, running) = served(s);
    let api = Api::new(&s, &url);
    api.until("t", |it| it["changes"]["read"] != 0);
    api.act("t", "resync");
    api.act("t", "cancel");
    api.until("t", |it| it["phase"] == "flagged" && it["needs_attention"] == true);
    running.stop_with("TERM").succeeds();
}

#[test]
fn a_snapshot_without_which_the_topic_would_be_wrong_is_not_cancelled() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYLESS, 600);
    s.connector = slowed(&s.connector, 100);
    let (s, url, running) = served(s);
    let api = Api::new(&s, &url);
    api.until("t", |it| it["progress"]["can_be_cancelled"] == false && it["changes"]["read"] != 0);
    api.cli("cancel", &["$db.t"]).is_refused(&["cannot be cancelled"]);
    // The connector decides for itself, since a request can be older than what it knows.
    let cancellation = json!({"version": 1, "cancel": [s.db, "t"]}).to_string();
    s.connector.topics().send(
        &format!("_rowcast.{}.signals", s.connector.name),
        b"k",
        Some(&cancellation),
    );
    api.until("t", |it| it["phase"] == "streaming");
    assert!(running.stop_with("TERM").succeeds().logs(&["cannot be cancelled"]));
    s.assert_exact();
}

#[test]
fn any_worker_lists_and_verifies_the_tables_of_anothers_connector() {
    let mut s =
        Scenario::new().with_snapshot().with_table("t", KEYED, 5).with_table("u", KEYED, 400);
    s.connector = slowed(&s.connector, 100);
    let group = unique_name("g");
    let workers = [(); 2].map(|()| Worker::start(&s.connector, &group, ""));
    wait::until("both workers", || {
        workers[0].get("/rowcast/status")["workers"].as_array().unwrap().len() == 2
    });
    workers[0].create(&s.connector);
    wait::until("the snapshots", || s.count("u", "r") == 400);
    let owner = workers[0].await_state(&s.connector.name, "RUNNING")["worker_id"].clone();
    let other = workers.iter().find(|worker| owner != worker.id()).unwrap();
    s.sql("UPDATE t SET version = 1");
    s.unlogged("DELETE FROM t WHERE id = 1");

    let api = Api::new(&s, &other.url);
    api.until("t", |it| it["changes"]["update"] == 5);
    api.act("u", "verify");
    api.until("u", |it| it["verification"]["state"] == "running");
    api.act("u", "cancel");
    api.act("t", "verify");
    let verified = api.until("t", |it| it["verification"]["state"] == "different");
    assert!(
        verified["verification"]["report"]["extra"] == 1 && verified["needs_attention"] == true
    );
    api.until("u", |it| it["verification"]["state"] == "cancelled");
    api.act("t", "resync");
    api.until("t", |it| {
        it["last_resync"]["repaired"]["extra"] == 1 && it["needs_attention"] == false
    });
}

#[test]
fn run_is_paused_and_resumed_with_nothing_lost() {
    let (mut s, url, running) = served(Scenario::new().with_snapshot().with_table("t", KEYED, 1));
    let state_is = |state: &str| {
        wait::until(state, || {
            get(&url, "/rowcast/status").1.contains(&format!(r#""state":"{state}""#))
        })
    };
    Api::new(&s, &url).until("t", |it| it["changes"]["read"] == 1);
    Api::new(&s, &url).expect(202, "PUT", "pause", Value::Null);
    state_is("paused");
    s.sql("INSERT INTO t (id) VALUES (2)");
    let api = Api::new(&s, &url);
    assert_eq!(api.expect(200, "GET", "tables/committed", Value::Null)["is_running"], false);
    assert_eq!((s.ids("t"), get(&url, "/health").0), (vec![1], 200));
    api.expect(202, "PUT", "resume", Value::Null);
    api.until("t", |it| it["changes"] == json!({"create": 1, "update": 0, "delete": 0, "read": 1}));
    api.expect(202, "PUT", "pause", Value::Null);
    state_is("paused");
    running.stop_with("TERM").succeeds();
    s.assert_exact();
}

#[test]
fn a_listener_that_is_open_to_other_machines_only_shows() {
    let port = free_port();
    let s = Scenario::new()
        .with_table("t", KEYED, 1)
        .with(&[("listeners", &format!("http://:{port}")), ("rest.allow.unauthenticated", "true")]);
    let (running, url) = (s.connector.stream(), format!("http://127.0.0.1:{port}"));
    let api = Api::new(&s, &url);
    api.until("t", |it| it["phase"] == "streaming");
    api.expect(403, "PUT", "pause", Value::Null);
    api.expect(403, "POST", "checkpoint/reset", Value::Null);
    api.cli("snapshot", &["$db.t"]).is_refused(&["rest.auth"]);
    assert_eq!(
        http::call("GET", &format!("{url}/rowcast/status"), None).unwrap()["read_only"],
        true
    );
    running.stop_with("TERM").succeeds();
}
