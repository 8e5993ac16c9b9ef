//! Certificates that are replaced on disk take effect with no restart.
//!
//! A replacement proves itself by a connection that only the new certificate could make or break.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rowcast_tests::certificates::Certificate;
use rowcast_tests::connector::Connector;
use rowcast_tests::names::unique_name;
use rowcast_tests::run::Running;
use rowcast_tests::secret::PASSWORD;
use rowcast_tests::servers::free_port;
use rowcast_tests::servers::mysql::GRANTS;
use rowcast_tests::wait;
use rowcast_tests::worker::Worker;

use super::kafka::over_tls;
use super::mysql::on_certified_server;
use super::registry::{GATEWAY, through};
use super::{KAFKA, TABLE, on_secured_kafka, streams_a_row};
use crate::scenario::Scenario;

/// Gives the connector a key store under the settings that start with `prefix`, and returns its path.
fn with_store(
    connector: &Connector,
    prefix: &str,
    location: &str,
    own: &Certificate,
) -> (Connector, PathBuf) {
    let path = connector.write("store", "");
    replace(&path, own);
    let (location, password) = (format!("{prefix}{location}"), format!("{prefix}.password"));
    (connector.with(&[(&location, path.to_str().unwrap()), (&password, PASSWORD)]), path)
}

fn replace(path: &Path, new: &Certificate) {
    fs::copy(new.pkcs12_store(), path).unwrap();
}

#[test]
fn for_mysql() {
    let (mut s, authority) = on_certified_server();
    let user = s.own_account(GRANTS, "REQUIRE SUBJECT '/CN=old'");
    let (connector, path) =
        with_store(&s.connector, "database.ssl.keystore", "", &authority.issue("old"));
    let mut running = connector.stream();
    streams_a_row(&s, &mut running);
    replace(&path, &authority.issue("new"));
    // The files are compared once a second.
    s.sql(&format!("ALTER USER {user} REQUIRE SUBJECT '/CN=new'; DO SLEEP(1.1)"));
    let sessions = format!("SELECT id FROM information_schema.processlist WHERE user = '{user}'");
    // The others end by themselves, once the stream has.
    for id in s.session.column(&format!("{sessions} AND command LIKE 'Binlog Dump%'")) {
        s.sql(&format!("KILL {id}"));
    }
    streams_a_row(&s, &mut running);
    assert!(running.stop_with("TERM").succeeds().logs(&["certificates were replaced"]));
}

#[test]
fn for_kafka_while_a_damaged_store_changes_nothing() {
    let s = on_secured_kafka().started(TABLE);
    let anonymous = over_tls(&s, "SSL", KAFKA.mutual_tls);
    let (connector, path) =
        with_store(&anonymous, "ssl.keystore", ".location", &KAFKA.authority.issue("cdc"));
    let mut running = connector.stream();
    fs::write(&path, "half of a store").unwrap();
    running.until_it_logs(&["WARN", "ssl.keystore.location", "stay in use"]);
    streams_a_row(&s, &mut running);

    replace(&path, &KAFKA.authority.issue("cdc"));
    running.until_it_logs(&["its certificates were replaced"]);
    streams_a_row(&s, &mut running);
    s.assert_exact_with(&{
        running.stop_with("TERM").succeeds();
        connector.clone()
    });

    let running = connector.stream();
    replace(&path, &KAFKA.authority.issue("nobody"));
    running.finish().is_refused(&["kafka-acls"]);
}

#[test]
fn for_a_workers_own_clients() {
    let s = on_secured_kafka().started(TABLE);
    let path = s.connector.write("store", "");
    replace(&path, &KAFKA.authority.issue("cdc"));
    let brokers = format!("127.0.0.1:{}", KAFKA.mutual_tls);
    let settings = format!(
        "bootstrap.servers={brokers}\nsecurity.protocol=SSL\nssl.truststore.location={}
         ssl.keystore.location={}\nssl.keystore.password={PASSWORD}",
        KAFKA.authority.pem_file(),
        path.display()
    );
    let mut worker = Worker::start(&s.connector, &unique_name("g"), &settings);
    worker.create(&s.connector.with(&[("bootstrap.servers", &brokers)]));
    streams_a_row(&s, &mut worker.running);
    replace(&path, &KAFKA.authority.issue("cdc"));
    worker.running.until_it_logs(&["certificates were replaced on disk"]);
    for (route, status, state) in [("pause", 202, "PAUSED"), ("resume", 202, "RUNNING")] {
        worker.expect(status, "PUT", &format!("/connectors/{}/{route}", s.connector.name), None);
        worker.await_state(&s.connector.name, state);
    }
    streams_a_row(&s, &mut worker.running);

    replace(&path, &KAFKA.authority.issue("nobody"));
    let pause = format!("/connectors/{}/pause", s.connector.name);
    wait::until("the broker to refuse the new name", || worker.send("PUT", &pause, None).0 == 500);
}

#[test]
fn for_the_registry() {
    let mut s = Scenario::new().started(TABLE);
    let prefix = "schema.registry.ssl.keystore";
    let (connector, path) = with_store(
        &through(&s, &GATEWAY.mutual),
        prefix,
        ".location",
        &GATEWAY.authority.issue("cdc"),
    );
    let mut running = connector.stream();
    replace(&path, &GATEWAY.authority.issue("cdc"));
    s.sql("DO SLEEP(1.1); ALTER TABLE t ADD a INT");
    streams_a_row(&s, &mut running);
    replace(&path, &Certificate::authority("Another CA").issue("cdc"));
    s.sql("DO SLEEP(1.1); ALTER TABLE t ADD b INT; INSERT INTO t VALUES ()");
    running.finish().is_refused(&["schema.registry.url"]);
    assert_eq!(s.ids("t").len(), 1);
}

#[test]
fn for_a_listener() {
    let (s, [old, new]) = (Scenario::new(), ["old", "new"].map(Certificate::authority));
    let (prefix, path) = ("listeners.https.ssl.keystore", s.connector.write("store", ""));
    replace(&path, &old.issue("worker"));
    let settings = format!(
        "listeners=https://127.0.0.1:{}\n{prefix}.location={}\n{prefix}.password={PASSWORD}",
        free_port(),
        path.display()
    );
    let worker = Worker::start(&s.connector, &unique_name("g"), &settings);
    let is_trusted_by = |authority: &Certificate| {
        let mut status = Command::new(&s.connector.binary);
        status
            .args(["status", "--worker"])
            .arg(&worker.file)
            .env("SSL_CERT_FILE", authority.pem_file());
        Running::spawn(&mut status).finish().code == Some(0)
    };
    assert!(is_trusted_by(&old) && !is_trusted_by(&new));
    replace(&path, &new.issue("worker"));
    wait::until("the new certificate", || is_trusted_by(&new));
    assert!(!is_trusted_by(&old));
}
