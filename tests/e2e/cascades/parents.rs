//! Parents that are not captured, and foreign keys that come and go.

use rowcast_tests::servers::Version;
use std::process::Command;

use rdkafka::Message;
use rowcast_tests::run::Running;
use rowcast_tests::secret;

use super::{FAMILY, assert_derived, scenario, streamed};

#[test]
fn a_parent_in_a_database_that_is_not_captured_is_followed_and_never_shown() {
    let mut s = streamed(
        "CREATE DATABASE $db_other; CREATE TABLE $db_other.parent (k VARCHAR(20) PRIMARY KEY, at DATE);
         CREATE TABLE child (id INT PRIMARY KEY, k VARCHAR(20),
           FOREIGN KEY (k) REFERENCES $db_other.parent (k) ON DELETE CASCADE ON UPDATE CASCADE);
         SET sql_mode = '';
         INSERT INTO $db_other.parent VALUES ('a', '0000-00-00'), ('b', NULL), ('c', NULL), ('$secret', NULL);
         INSERT INTO child VALUES (1, 'a'), (2, 'b'), (3, 'c')",
    );
    s.sql(
        "DELETE FROM $db_other.parent WHERE k IN ('a', '$secret');
         UPDATE $db_other.parent SET k = 'bb' WHERE k = 'b'",
    );
    assert_derived(&s);
    assert_eq!(s.connector.topic_names(), [s.topic("child")]);
    s.connector.topics().scan(&format!("_rowcast.{}.offsets", s.connector.name), |record| {
        let text = String::from_utf8_lossy(record.payload().unwrap_or_default());
        assert_eq!(secret::find_leak(&text), None, "in {text}");
    });
}

#[test]
fn an_xa_transaction_that_begins_with_such_a_parent_is_the_source_of_all_its_records() {
    let mut s = streamed(
        "CREATE DATABASE $db_other; CREATE TABLE $db_other.parent (id INT PRIMARY KEY);
         CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES $db_other.parent (id) ON DELETE CASCADE);
         INSERT INTO $db_other.parent VALUES (1), (2), (3); INSERT INTO child VALUES (1)",
    );
    s.sql(
        "INSERT INTO child VALUES (2);
         XA START '$db'; DELETE FROM $db_other.parent WHERE id = 1; INSERT INTO child VALUES (3);
         XA END '$db'; XA PREPARE '$db'",
    );
    let gtid = s.gtid_of("XA COMMIT '$db'");
    assert_derived(&s);
    let changes = s.records("child").into_iter().filter_map(|it| it.change).skip(2);
    assert_eq!(Vec::from_iter(changes.map(|it| it.source["gtid"].text() == gtid)), [true, true]);
}

#[test]
fn a_key_that_is_added_while_the_connector_runs_is_followed() {
    let mut s = streamed(&format!("{FAMILY}; ALTER TABLE child DROP FOREIGN KEY to_parent"));
    let mut running = s.connector.stream();
    s.sql(
        "DELETE FROM child WHERE id = 1; UPDATE parent SET id = 5 WHERE id = 4; UPDATE parent SET id = 4 WHERE id = 5;
         SET foreign_key_checks = 0;
         ALTER TABLE child ADD FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE SET NULL;
         SET foreign_key_checks = 1; DELETE FROM parent WHERE id = 2",
    );
    running.until("the children's records", |_| s.count("child", "u") == 2);
    running.stop_with("TERM").succeeds();
    assert_derived(&s);
}

#[test]
fn a_key_that_came_and_went_while_the_connector_was_down_leaves_the_child_right() {
    let mut s = streamed(&format!(
        "{FAMILY}; ALTER TABLE child DROP FOREIGN KEY to_parent; CREATE DATABASE $db_other;
         CREATE TABLE below (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES child (id) ON DELETE CASCADE);
         INSERT INTO below SELECT id FROM child"
    ));
    let newest_word = if s.version() == Version::MYSQL_5_7 { "FOREIGN KEY" } else { "CONSTRAINT" };
    for (parent, removal) in [
        (1, "ALTER TABLE child DROP FOREIGN KEY brief"),
        (2, &format!("ALTER TABLE child DROP {newest_word} brief")),
        (3, "RENAME TABLE parent TO $db_other.renamed"),
    ] {
        s.sql(&format!(
            "SET foreign_key_checks = 0;
             ALTER TABLE child ADD CONSTRAINT brief FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE;
             SET foreign_key_checks = 1; DELETE FROM parent WHERE id = {parent}; {removal}"
        ));
        s.assert_repaired();
    }
}

#[test]
fn with_the_setting_off_the_status_names_the_children_and_turning_it_on_repairs_them() {
    let mut s = scenario().started("");
    s.sql(&format!("{FAMILY}; DELETE FROM parent WHERE id = 1"));
    let url = format!("http://127.0.0.1:{}", rowcast_tests::servers::free_port());
    let off = s.connector.with(&[("cascades.enabled", "false"), ("listeners", &url)]);
    let mut running = off.stream();
    let note = format!("may be stale, because cascades.enabled is false: {}", s.qualified("child"));
    let ask = || Running::spawn(Command::new(&off.binary).args(["status", &url])).finish();
    running.until(&note, |_| ask().stdout.contains(&note));
    running.stop_with("TERM").succeeds();
    assert!(off.cli("status", &[]).stdout.contains(&note));
    off.catch_up();
    assert_eq!((s.count("child", "d"), s.connector.flagged_tables()), (0, Vec::new()));
    s.assert_repaired();
}
