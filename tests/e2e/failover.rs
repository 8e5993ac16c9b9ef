//! What can be behind MySQL's address after it has moved.

use std::fs;

use rowcast_tests::install;
use rowcast_tests::relay::Relay;
use rowcast_tests::run::Running;
use rowcast_tests::servers::{Mysql, Servers, Version};

use crate::scenario::{KEYED, Scenario};
use crate::snapshot::{slowed, start_snapshot};

/// A scenario on a primary, with its replica in step.
fn with_replica(flags: &[&str], rows: usize) -> (Scenario, Mysql) {
    let [primary, replica] = Mysql::start_pair(Version::chosen().unwrap(), flags).unwrap();
    let s = Scenario::on(&Servers::shared().with_mysql(primary));
    let s = s.with_snapshot().with_table("t", KEYED, rows);
    assert!(replica.catches_up_with(&s.connector.servers.mysql));
    (s, replica)
}

fn behind_one_address(s: &mut Scenario) -> Relay {
    let address = Relay::to(s.connector.servers.mysql.port);
    s.connector.set("database.port", &address.port().to_string());
    address
}

#[test]
fn the_name_is_resolved_again_at_each_attempt() {
    let (mut s, replica) = with_replica(&[], 1);
    let old = behind_one_address(&mut s);
    let _new = Relay::at(("127.0.0.2", old.port()), replica.port);
    let resolver = install::conda("nss-wrapper-1.1", &["nss_wrapper=1.1"]).unwrap();
    let hosts = s.connector.write("hosts", "127.0.0.1 primary.test\n");
    let connector = s.connector.with(&[("database.hostname", "primary.test")]);
    let mut command = connector.command("run", &connector.file(), &[]);
    command
        .env("LD_PRELOAD", resolver.join("lib/libnss_wrapper.so"))
        .env("NSS_WRAPPER_HOSTS", &hosts);
    let mut running = Running::spawn(&mut command);
    running.until("the snapshot", |_| s.ids("t") == [1]);

    fs::rename(s.connector.write("hosts", "127.0.0.2 primary.test\n"), hosts).unwrap();
    s.connector.servers.mysql.kill();
    replica.promote();
    replica.session().run(&format!("INSERT INTO {} (id) VALUES (2)", s.qualified("t")));
    running.until("the new primary's row", |_| s.ids("t") == [1, 2]);
    running.stop_with("TERM").succeeds();
}

#[test]
fn a_replica_that_is_promoted_without_what_was_published_halts() {
    let (mut s, replica) = with_replica(&[], 1);
    let address = behind_one_address(&mut s);
    replica.promote();
    let mut running = s.connector.stream();
    let lost = s.transaction("INSERT INTO t (id) VALUES (2)");
    running.until("the row", |_| s.ids("t").contains(&2) && s.snapshot_state("t").is_null());
    address.point_to(replica.port);
    address.cut();
    running.finish().halts("position_diverged", &[&lost]);

    s.connector.servers.mysql = replica.into();
    s.connector.cli("offsets reset", &["--yes"]).succeeds();
    s.assert_repaired();
}

#[test]
fn a_replica_that_logs_too_little_is_waited_out() {
    let (mut s, replica) = with_replica(&["--log-slave-updates=OFF"], 1);
    let address = behind_one_address(&mut s);
    let mut running = s.connector.stream();
    address.point_to(replica.port);
    address.cut();
    s.sql("INSERT INTO t (id) VALUES (2)");
    running.until_it_logs(&["WARN", "log_replica_updates"]);
    address.point_to(s.connector.servers.mysql.port);
    running.until("the row", |_| s.ids("t").contains(&2));
    running.stop_with("TERM").succeeds();
    s.assert_exact();
}

/// The dump stays with the old server, and a new connection for chunks would go to the other.
#[test]
fn a_snapshot_never_mixes_one_servers_rows_with_anothers_binlog() {
    let (mut s, replica) = with_replica(&[], 300);
    let address = behind_one_address(&mut s);
    let mut running = start_snapshot(&s, &slowed(&s.connector, 100));
    replica.session().run("STOP REPLICA SQL_THREAD");
    s.sql("UPDATE t SET version = 1");
    running.until("the changes", |_| s.count("t", "u") == 300);
    address.point_to(replica.port);
    let readers = "SELECT id FROM information_schema.processlist WHERE user = 'rowcast' AND command NOT LIKE 'Binlog%'";
    s.request_resync("t");
    for id in s.session.column(readers) {
        let _may_have_ended = s.session.try_run(&format!("KILL {id}"));
    }
    running.until_it_logs(&["WARN", "has yet to execute"]);
    replica.session().run("START REPLICA SQL_THREAD");
    running.until("the snapshot", |_| s.snapshot_state("t").is_null());
    running.stop_with("TERM").succeeds();
    s.assert_exact();
}

#[test]
fn a_slow_query_is_not_taken_for_a_silent_connection() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 300);
    let watchful =
        [("database.read.timeout.ms", "1000"), ("database.heartbeat.interval.ms", "100")];
    let mut running = start_snapshot(&s, &slowed(&s.connector, 100).with(&watchful));
    s.sql("LOCK TABLES t WRITE; DO SLEEP(4); UNLOCK TABLES");
    running.until("the snapshot", |_| s.count("t", "r") == 300);
    assert!(!running.stop_with("TERM").succeeds().logs(&["a connection was silent"]));
}
