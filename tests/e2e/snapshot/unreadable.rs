//! A table that cannot be read is put off, with its cause in the status, and the others go on.

use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use rowcast_tests::relay::Listener;
use rowcast_tests::run::lines_with;
use rowcast_tests::servers::free_port;
use rowcast_tests::{http, wait};
use serde_json::{Value, json};

use crate::scenario::{KEYED, KEYLESS, Scenario};

const REPLICATION: &str = "REPLICATION SLAVE, REPLICATION CLIENT";

fn status(s: &Scenario) -> Value {
    s.connector.cli("status", &["--json"]).json()["connectors"][0].clone()
}

#[test]
fn the_others_are_snapshotted_and_then_the_run_fails_with_each_cause() {
    let mut s = Scenario::new().with_snapshot();
    for table in ["denied", "discarded", "fine"] {
        s = s.with_table(table, KEYED, 2);
    }
    let user = s.own_account(REPLICATION, "");
    // With no grant at all on a table, the account could not know that it exists.
    s.sql(&format!(
        "GRANT INSERT ON denied TO {user}; GRANT SELECT ON discarded TO {user};
         GRANT SELECT ON fine TO {user}; ALTER TABLE discarded DISCARD TABLESPACE"
    ));
    let (denied, discarded) = (s.qualified("denied"), s.qualified("discarded"));
    s.connector.run().is_refused(&[&denied, "GRANT SELECT", &discarded, "IMPORT TABLESPACE"]);
    assert_eq!(s.count("fine", "r"), 2);
    let report = status(&s);
    assert_eq!(report["deferred_tables"], 2);
    assert!(report["deferred_causes"][&discarded].as_str().unwrap().contains("1814"), "{report}");
    assert!(s.connector.cli("status", &[]).stdout.contains("GRANT SELECT"));
    for command in ["snapshot", "resync", "verify"] {
        s.connector.cli(command, &[&denied]).is_refused(&[&denied]);
    }

    let url = format!("http://127.0.0.1:{}", free_port());
    let mut running = s.connector.with(&[("listeners", &url)]).stream();
    let deferred = || {
        let (_, text) = http::send_with("GET", &format!("{url}/metrics"), &[], None).unwrap();
        let line = text.lines().find(|line| line.starts_with("rowcast_deferred_tables{"));
        line.unwrap().rsplit(' ').next().unwrap().to_owned()
    };
    running.until_it_logs(&["WARN", &denied]);
    assert_eq!(deferred(), "2");
    s.sql("INSERT INTO fine (id) VALUES (3)");
    running.until("the change", |_| s.count("fine", "c") == 1);
    s.sql(&format!("GRANT SELECT ON denied TO {user}; DROP TABLE discarded"));
    running.until("the snapshot", |_| s.count("denied", "r") == 2 && deferred() == "0");
    let run = running.stop_with("TERM").succeeds();
    assert_eq!(lines_with(&run.stderr, &["WARN", &denied]).len(), 1, "{run}");
    s.assert_exact();
}

#[test]
fn a_filtered_snapshot_outlasts_a_fault_of_its_table() {
    let mut s = Scenario::new().with_table("t", KEYED, 3);
    let user = s.own_account(REPLICATION, "");
    s = s.started(&format!("GRANT SELECT, INSERT ON t TO {user}"));
    s.connector.cli("snapshot", &[&s.qualified("t"), "--where", "id = 2"]).succeeds();
    s.sql(&format!("REVOKE SELECT ON t FROM {user}; GRANT SELECT ON mysql.help_topic TO {user}"));
    s.connector.run().is_refused(&[&s.qualified("t"), "GRANT SELECT"]);
    s.sql(&format!("GRANT SELECT ON t TO {user}"));
    s.connector.catch_up();
    assert_eq!(s.snapshot_ids("t"), [2]);
}

#[test]
fn a_server_that_is_out_of_prepared_statements_still_streams() {
    let mut s = Scenario::on_own_server(&["--max-prepared-stmt-count=0"])
        .with_snapshot()
        .with_table("t", KEYED, 3);
    for id in [4, 5] {
        let mut running = s.connector.stream();
        running.until_it_logs(&["WARN", &s.qualified("t"), "max_prepared_stmt_count"]);
        s.sql(&format!("INSERT INTO t (id) VALUES ({id})"));
        running.until("the change", |_| s.ids("t").contains(&id));
        running.stop_with("TERM").succeeds();
    }
    assert_eq!(status(&s)["deferred_tables"], 1);
    s.sql("SET GLOBAL max_prepared_stmt_count = 10");
    s.connector.catch_up();
    assert_eq!(s.snapshot_ids("t"), [1, 2, 3, 4, 5]);
    assert_eq!(status(&s)["deferred_causes"], json!({}));
}

#[test]
fn a_router_with_no_server_behind_it_is_waited_for() {
    let mut s = Scenario::new().with_table("t", KEYED, 3);
    let (is_down, refusals) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
    let (port, down, refused) = (s.connector.servers.mysql.port, is_down.clone(), refusals.clone());
    let router = Listener::start(("127.0.0.1", free_port()), move |mut client| {
        if down.load(SeqCst) {
            refused.fetch_add(1, SeqCst);
            let error = b"\xff\xd3\x07Can't connect to remote MySQL server";
            return drop(client.write_all(&[&[error.len() as u8, 0, 0, 0], &error[..]].concat()));
        }
        let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
        let forward = |mut from: &TcpStream, mut to: &TcpStream| {
            let _ =
                (to.set_nodelay(true), io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both));
        };
        thread::scope(|scope| {
            scope.spawn(|| forward(&server, &client));
            forward(&client, &server);
        });
    });
    let user = s.own_account(&format!("SELECT, {REPLICATION}"), "");
    let mut running = s.connector.with(&[("database.port", &router.port().to_string())]).stream();
    is_down.store(true, SeqCst);
    s.connector.cli("snapshot", &[&s.qualified("t")]).succeeds();
    running.until_it_logs(&["WARN", "2003"]);
    // The dump is lost too, and the next sessions meet the same refusal.
    let dumps = format!("SELECT id FROM information_schema.processlist WHERE user = '{user}'");
    for id in s.session.column(&dumps) {
        let _ = s.session.try_run(&format!("KILL {id}"));
    }
    running.until_it_logs(&["2003", "starting again"]);
    wait::until("more attempts", || refusals.load(SeqCst) > 2);
    is_down.store(false, SeqCst);
    running.until("the snapshot", |_| s.count("t", "r") == 3);
    running.stop_with("TERM").succeeds();
}

#[test]
fn grants_on_the_published_columns_are_enough() {
    let mut s = Scenario::new().with_snapshot();
    let user = s.own_account(REPLICATION, "");
    for (table, index) in [("t", "PRIMARY KEY (id)"), ("keyless", KEYLESS)] {
        s.sql(&format!(
            "CREATE TABLE {table} (ssn CHAR(9) NOT NULL, id INT NOT NULL, a INT, note INT INVISIBLE,
               {index}, INDEX ((a + 1)));
             INSERT INTO {table} VALUES ('$secret', 1, 10), ('$secret', 2, 20);
             GRANT SELECT (id, a) ON {table} TO {user}"
        ));
    }
    // Each connector needs a column with no grant: the invisible last one, or the first one.
    for (excluded, wanted) in [("ssn", "note"), ("note", "ssn")] {
        let duplicate =
            s.connector.duplicate(&[("column.exclude.list", &format!(r".*\.{excluded}"))]);
        duplicate.run().is_refused(&[&s.qualified("t"), &s.qualified("keyless"), wanted]);
        duplicate.cli("check", &["--data"]).exits(2);
        assert_eq!(duplicate.topic_names(), [""; 0]);
    }

    s.connector.set("column.exclude.list", r".*\.(ssn|note)");
    s.connector.cli("check", &["--data"]).succeeds();
    s.connector.catch_up();
    s.sql("INSERT INTO t VALUES ('$secret', 3, 30)");
    s.connector.catch_up();
    let records = s.records("t");
    assert_eq!(s.ids("t"), [1, 2, 3]);
    assert_eq!(records[0].after().names(), ["id", "a"]);
    assert_eq!(records[0].change().schema_id, records[2].change().schema_id);
    assert_eq!(s.snapshot_ids("keyless"), [1, 2]);
    assert_eq!(s.connector.verify(&[])["equal"], true);
}

#[test]
fn a_key_that_is_not_granted_is_not_taken_for_no_key() {
    let mut s = Scenario::new().with_snapshot();
    let user = s.own_account(REPLICATION, "");
    s.sql(&format!(
        "CREATE TABLE t (id INT AUTO_INCREMENT INVISIBLE PRIMARY KEY, a INT); INSERT INTO t VALUES (1);
         GRANT SELECT (a) ON t TO {user}"
    ));
    s.connector.run().is_refused(&[&s.qualified("t"), "must read: id"]);
    assert_eq!(s.connector.topic_names(), [""; 0]);
}
