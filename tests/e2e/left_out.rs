//! No table that the settings ask for is left out in silence, and no view is let in.

use rowcast_tests::wait;

use crate::scenario::{KEYED, Scenario};

const STREAM_GRANTS: &str = "REPLICATION SLAVE, REPLICATION CLIENT";

#[test]
fn a_renamed_view_is_not_captured() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 1).started("");
    let streaming = s.started_duplicate(&[("snapshot.mode", "no_data")]);
    s.sql(
        "CREATE DATABASE $db_b; CREATE TABLE $db_b.t (id INT PRIMARY KEY, ssn TEXT);
         INSERT INTO $db_b.t VALUES (1, '$secret');
         CREATE VIEW v_tmp AS SELECT * FROM $db_b.t; RENAME TABLE v_tmp TO v",
    );
    s.connector.catch_up();
    s.sql(
        "CREATE VIEW w_tmp AS SELECT * FROM $db_b.t; RENAME TABLE w_tmp TO w; DROP TABLE $db_b.t",
    );
    for connector in [&s.connector, &streaming] {
        connector.catch_up();
        connector.catch_up();
        assert_eq!(connector.flagged_tables(), [""; 0]);
    }
    assert_eq!(s.connector.topic_names(), [s.topic("t")]);
}

#[test]
fn a_table_that_is_listed_by_name_is_no_shadow_table() {
    let mut s = Scenario::new().with_snapshot().with_table("_prices_old", KEYED, 2);
    s = s.with_table("_prices_new", KEYED, 2);
    s.connector.set("table.include.list", &format!(r"{0}\._prices_old,{0}\..*", s.db));
    assert!(s.connector.catch_up().logs(&["_prices_new", "shadow"]));
    assert_eq!(s.connector.topic_names(), [s.topic("_prices_old")]);
    assert_eq!(s.ids("_prices_old"), [1, 2]);
}

#[test]
fn a_listed_table_that_cannot_be_read_is_named_and_then_snapshotted() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 1).with_table("u", KEYED, 2);
    let user = s.own_account(STREAM_GRANTS, "");
    s.sql(&format!("GRANT SELECT ON t TO {user}"));
    let one = s.connector.with(&[("table.include.list", &s.qualified("t"))]);
    s.connector.set("table.include.list", &format!(r"{}\.(t|u)", s.db));
    s.connector.run().is_refused(&[&s.qualified("u"), "GRANT SELECT"]);
    let report = s.connector.cli("check", &[]).exits(2).stdout;
    assert!(report.contains(&s.qualified("u")) && report.contains("GRANT SELECT"), "{report}");

    // After the first start, an unreadable table does not hold up the other tables.
    one.catch_up();
    s.sql("UPDATE t SET version = 1");
    s.connector.run().is_refused(&[&s.qualified("u")]);
    assert_eq!(s.ids("t"), [1, 1]);
    s.sql(&format!("GRANT SELECT ON u TO {user}"));
    s.assert_exact();
}

#[test]
fn a_table_that_becomes_readable_is_snapshotted() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 1);
    s = s.with_table("u", KEYED, 2).with_table("v", KEYED, 3);
    let user = s.own_account(STREAM_GRANTS, "");
    s.sql(&format!("GRANT SELECT ON t TO {user}"));
    let mut running = s.connector.stream();
    s.sql("CREATE TABLE IF NOT EXISTS u (id INT); UPDATE t SET version = 1");
    let executed = s.session.value("SELECT @@gtid_executed");
    wait::until("the statement to be read", || s.checkpoint_covers(&executed));
    s.sql(&format!("GRANT SELECT ON u TO {user}; GRANT SELECT ON v TO {user}"));
    for table in ["u", "v"] {
        running.until_it_logs(&[&format!("copied {}", s.qualified(table))]);
    }
    running.stop_with("TERM").succeeds();
    s.assert_exact();
}
