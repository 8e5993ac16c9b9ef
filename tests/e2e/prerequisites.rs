//! An unmet prerequisite is exit 2 within seconds, with every other one named beside it.

use std::net::TcpListener;

use rowcast_tests::marker;
use rowcast_tests::servers::free_port;

use crate::scenario::Scenario;

#[test]
fn everything_that_is_unmet_is_reported_at_once() {
    let mut s = Scenario::on_own_server(&[
        "--gtid-mode=OFF",
        "--binlog-format=MIXED",
        "--binlog-row-image=MINIMAL",
        "--binlog-row-metadata=MINIMAL",
    ])
    .with(&[
        ("bootstrap.servers", &format!("127.0.0.1:{}", free_port())),
        ("schema.registry.url", &format!("http://127.0.0.1:{}", free_port())),
    ]);
    s.own_account("SELECT", "");
    s.connector.run().is_refused(&[
        "gtid_mode",
        "binlog_format",
        "binlog_row_image",
        "binlog_row_metadata",
        "GRANT",
        "REPLICATION SLAVE",
        "REPLICATION CLIENT",
        "bootstrap.servers",
        "schema.registry.url",
    ]);
}

#[test]
fn a_server_with_no_binlog_is_refused() {
    Scenario::on_own_server(&["--skip-log-bin"]).connector.run().is_refused(&["log_bin"]);
}

#[test]
fn a_wrong_password_is_named_but_not_shown() {
    let s = Scenario::new().with(&[("database.password", &format!("wrong-{}", marker::TEXT))]);
    s.connector.run().is_refused(&["database.password"]);
}

#[test]
fn a_server_that_is_not_there_is_named() {
    let port = free_port().to_string();
    Scenario::new().with(&[("database.port", &port)]).connector.run().is_refused(&[&port]);
}

#[test]
fn a_server_that_never_answers_times_out() {
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = mute.local_addr().unwrap().port().to_string();
    let s = Scenario::new().with(&[("database.port", &port), ("connect.timeout.ms", "1000")]);
    s.connector.run().is_refused(&[&port]);
}

#[test]
fn a_first_start_on_rows_needs_no_data() {
    let mut s = Scenario::new();
    s.sql("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)");
    let mut by_default = s.connector.clone();
    by_default.settings.remove("snapshot.mode");
    by_default.run().is_refused(&["snapshot.mode", "no_data", &s.qualified("t")]);

    s.connector.catch_up();
    s.sql("INSERT INTO t VALUES (2)");
    by_default.catch_up();
    assert_eq!(s.ids("t"), [2]);
}

#[test]
fn a_first_start_on_empty_tables_needs_no_setting() {
    let mut s = Scenario::new();
    s.connector.settings.remove("snapshot.mode");
    s = s.started("CREATE TABLE t (id INT PRIMARY KEY)");
    s.sql("INSERT INTO t VALUES (1)");
    s.assert_exact();
}
