//! An unmet prerequisite gives exit status 2 within seconds, and one message names all that are
//! unmet.

use std::net::TcpListener;

use rowcast_tests::secret;
use rowcast_tests::servers::free_port;

use crate::scenario::Scenario;

#[test]
fn everything_that_is_unmet_is_reported_at_once() {
    let mut s =
        Scenario::on_own_stock_server(&["--binlog-format=MIXED", "--binlog-row-image=MINIMAL"])
            .with(&[
                ("bootstrap.servers", &format!("127.0.0.1:{}", free_port())),
                ("schema.registry.url", &format!("http://127.0.0.1:{}", free_port())),
            ]);
    s.own_account("SELECT", "");
    s.connector.run().is_refused(&[
        "binlog_format",
        "binlog_row_image",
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
    let s = Scenario::new().with(&[("database.password", &format!("wrong-{}", secret::TEXT))]);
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
