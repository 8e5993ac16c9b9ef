//! The connection to MySQL: TLS, authentication, rotation and reconnection.

use rowcast_tests::proxy::Proxy;
use rowcast_tests::servers::mysql::GRANTS;
use rowcast_tests::sql::Session;

use crate::scenario::Scenario;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY)";

/// A column of `performance_schema.threads`, for each binlog dump that `user` runs.
fn dumps(session: &mut Session, user: &str, column: &str) -> Vec<String> {
    session.column(&format!(
        "SELECT {column} FROM performance_schema.threads
         WHERE processlist_user = '{user}' AND processlist_command LIKE 'Binlog Dump%'"
    ))
}

#[test]
fn the_ssl_mode_decides_whether_the_dump_is_encrypted() {
    let mut s = Scenario::new().started(TABLE);
    for (id, mode, transport) in
        [(1, "disabled", "TCP/IP"), (2, "preferred", "SSL/TLS"), (3, "required", "SSL/TLS")]
    {
        // A new account is not in the server's cache, so it takes the full caching_sha2 exchange.
        let user = s.own_account(GRANTS, "");
        let mut running = s.connector.with(&[("database.ssl.mode", mode)]).stream();
        s.sql(&format!("INSERT INTO t VALUES ({id})"));
        running.until("the row", |_| s.ids("t").contains(&id));
        assert_eq!(dumps(&mut s.session, &user, "connection_type"), [transport], "{mode}");
        running.stop_with("TERM").succeeds();
    }
    s.assert_exact();
}

#[test]
fn required_tls_never_falls_back_to_plain_text() {
    let mut s = Scenario::on_own_server(&["--tls-version="]);
    s.connector.with(&[("database.ssl.mode", "required")]).run().is_refused(&["database.ssl.mode"]);
    s = s.with(&[("database.ssl.mode", "preferred")]).started(TABLE);
    s.sql("INSERT INTO t VALUES (1)");
    s.assert_exact();
}

#[test]
fn a_killed_dump_is_resumed() {
    let mut s = Scenario::new();
    let user = s.own_account(GRANTS, "");
    s = s.started(TABLE);
    let mut running = s.connector.stream();
    for id in 1..=3 {
        s.sql(&format!("INSERT INTO t VALUES ({id})"));
        running.until("the row", |_| s.ids("t").contains(&id));
        let connections = dumps(&mut s.session, &user, "processlist_id");
        s.sql(&format!("KILL {}", connections.last().expect("a dump")));
    }
    s.sql("INSERT INTO t VALUES (4)");
    running.until("the last row", |_| s.ids("t").contains(&4));
    running.stop_with("TERM").succeeds();
    assert_eq!(s.ids("t"), [1, 2, 3, 4]);
}

#[test]
fn silence_causes_a_reconnect_but_an_idle_server_does_not() {
    let mut s = Scenario::on_own_server(&[]).started(TABLE);
    let proxy = Proxy::start(s.connector.servers.mysql.port, |event| vec![event]);
    let connector = s.connector.with(&[
        ("database.port", &proxy.port.to_string()),
        ("database.ssl.mode", "disabled"),
        ("database.heartbeat.interval.ms", "200"),
        ("database.read.timeout.ms", "2000"),
        ("connect.timeout.ms", "2000"),
    ]);
    let mut running = connector.stream();
    s.sql("INSERT INTO t VALUES (1)");
    running.until("the first row", |_| s.ids("t") == [1]);
    let dumps = proxy.dumps();
    s.sql("DO SLEEP(3)");
    assert_eq!(proxy.dumps(), dumps, "heartbeats should keep an idle connection");

    proxy.silence();
    s.sql("INSERT INTO t VALUES (2)");
    running.until("the second row", |_| s.ids("t").contains(&2));
    assert!(proxy.dumps() > dumps);
    running.stop_with("TERM").succeeds();
    assert_eq!(s.ids("t"), [1, 2]);
}

#[test]
fn rotation_and_a_change_of_checksum_are_followed() {
    let mut s = Scenario::on_own_server(&[]).started(TABLE);
    let mut running = s.connector.stream();
    s.sql(
        "INSERT INTO t VALUES (1); FLUSH BINARY LOGS; FLUSH BINARY LOGS; INSERT INTO t VALUES (2);
         SET GLOBAL binlog_checksum = NONE; INSERT INTO t VALUES (3)",
    );
    running.until("three rows", |_| s.ids("t").contains(&3));
    running.stop_with("TERM").succeeds();
    s.sql("INSERT INTO t VALUES (4)");
    s.connector.catch_up();
    s.sql("INSERT INTO t VALUES (5); SET GLOBAL binlog_checksum = CRC32; INSERT INTO t VALUES (6)");
    s.assert_exact();
}
