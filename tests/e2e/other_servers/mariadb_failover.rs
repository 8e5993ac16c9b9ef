//! A failover between MariaDB servers, whose binlogs have the same GTIDs at other places.

use rowcast_tests::servers::{Mysql, Servers, Version};

use crate::scenario::{KEYED, Scenario};

fn with_replica() -> (Scenario, Mysql) {
    let [primary, replica] = Mysql::start_pair(Version::MARIADB_10_11, &[]).unwrap();
    // From here on, no file of the replica has the name of the primary's.
    replica.session().run("FLUSH BINARY LOGS; FLUSH BINARY LOGS");
    let s = Scenario::on(&Servers::shared().with_mysql(primary));
    (s.with_table("t", KEYED, 0).started(""), replica)
}

/// Inserts each id by a transaction of its own, in the domain that is its last digit.
fn insert(s: &mut Scenario, ids: &[i64]) {
    for id in ids {
        s.sql(&format!("SET gtid_domain_id = {}; INSERT INTO t (id) VALUES ({id})", id % 10));
    }
}

fn fail_over(s: &mut Scenario, replica: Mysql) {
    s.connector.servers.mysql.kill();
    replica.promote();
    s.connector.set("database.port", &replica.port.to_string());
    s.connector.servers.mysql = replica.into();
    s.session = s.new_session();
}

#[test]
fn a_failover_between_mariadb_servers_loses_and_repeats_nothing() {
    let (mut s, replica) = with_replica();
    insert(&mut s, &[10, 11, 21, 20]);
    s.prepare("open", "INSERT INTO t (id) VALUES (99)");
    s.connector.catch_up();
    insert(&mut s, &[31, 32, 30]);
    assert!(replica.catches_up_with(&s.connector.servers.mysql));
    fail_over(&mut s, replica);
    s.sql("XA COMMIT 'open'");
    insert(&mut s, &[41, 43]);
    s.assert_exact().flags_nothing();
    assert_eq!(s.ids("t"), [10, 11, 21, 20, 31, 32, 30, 99, 41, 43]);
    let position = s.session.value("SELECT @@gtid_binlog_pos");
    assert_eq!(s.connector.offsets()["checkpoint"]["gtid_set"], position);
}

/// A replica that applies its domains side by side logs them in an order of its own.
#[test]
fn domains_that_the_new_primary_logged_in_another_order_are_each_taken_up_where_they_were() {
    let (mut s, replica) = with_replica();
    assert!(replica.catches_up_with(&s.connector.servers.mysql));
    let mut blocker = replica.session();
    blocker.run(&format!(
        "STOP REPLICA; SET GLOBAL slave_parallel_threads = 4, GLOBAL slave_domain_parallel_threads = 2;
         START REPLICA; BEGIN; INSERT INTO {} (id) VALUES (11)",
        s.qualified("t")
    ));
    insert(&mut s, &[11, 12]);
    s.connector.catch_up();
    insert(&mut s, &[22]);
    let second_domain = "SELECT MASTER_GTID_WAIT('2-1-2', 100)";
    assert_eq!(replica.session().value(second_domain), "0");
    blocker.run("ROLLBACK");
    assert!(replica.catches_up_with(&s.connector.servers.mysql));
    fail_over(&mut s, replica);
    insert(&mut s, &[31]);
    s.assert_exact().flags_nothing();
    assert_eq!(s.ids("t"), [11, 12, 22, 31]);
}

#[test]
fn a_replica_that_is_promoted_without_what_was_published_halts() {
    let (mut s, replica) = with_replica();
    assert!(replica.catches_up_with(&s.connector.servers.mysql));
    replica.session().run("STOP REPLICA");
    insert(&mut s, &[10]);
    s.connector.catch_up();
    let lost = s.session.value("SELECT @@last_gtid");
    fail_over(&mut s, replica);
    // Its own transactions take the number of the one that it lacks.
    insert(&mut s, &[20, 30]);
    s.connector.halts("position_diverged", &[&lost]);
}

#[test]
fn a_stopped_replica_that_lacks_what_was_published_is_waited_for() {
    let (mut s, replica) = with_replica();
    assert!(replica.catches_up_with(&s.connector.servers.mysql));
    replica.session().run("STOP REPLICA");
    insert(&mut s, &[10]);
    s.connector.catch_up();
    let mut running =
        s.connector.with(&[("database.port", &replica.port.to_string())]).spawn("run", &[]);
    running.until_it_logs(&["has yet to execute"]);
    replica.session().run("START REPLICA");
    insert(&mut s, &[20]);
    running.until("the next row", |_| s.ids("t") == [10, 20]);
    running.stop_with("TERM").succeeds();
}

#[test]
fn a_position_can_be_set_by_gtids() {
    let (mut s, _replica) = with_replica();
    insert(&mut s, &[10, 11]);
    let position = s.session.value("SELECT @@gtid_binlog_pos");
    insert(&mut s, &[21, 20]);
    s.connector.set("resync.automatic", "false");
    s.connector.cli("offsets set", &[&position, "--yes"]).succeeds();
    s.connector.catch_up();
    assert_eq!(s.ids("t"), [21, 20]);
}
