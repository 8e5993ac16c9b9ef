//! Halts that are foreseen, or that never come.

use rowcast_tests::names::unique_name;
use rowcast_tests::servers::Servers;
use rowcast_tests::worker::Worker;
use serde_json::json;

use crate::check::{assert_finds, findings};
use crate::scenario::Scenario;

#[test]
fn check_reports_a_default_that_is_the_zero_date() {
    let mut s = Scenario::new();
    s.sql("SET sql_mode = ''; CREATE TABLE posts (id INT PRIMARY KEY, at DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00')");
    assert_finds(
        &findings(&s.connector, &[]),
        &[&["problem", "posts", "invalid_date", "invalid.date.handling.mode=null"]],
    );
    assert_finds(&findings(&s.connector.with(&[("invalid.date.handling.mode", "null")]), &[]), &[]);
}

#[test]
fn a_topic_has_room_for_the_rows_that_its_table_can_hold() {
    let mut s = Scenario::new().started(
        "CREATE TABLE large (id INT PRIMARY KEY, body LONGTEXT); CREATE TABLE small (id INT PRIMARY KEY, body TEXT);
         CREATE TABLE theirs LIKE large",
    );
    let topics = s.connector.topics();
    topics.create(&s.topic("theirs"), 1, &[]);
    let limits = |s: &Scenario| {
        ["large", "small", "theirs"]
            .map(|it| topics.settings(&s.topic(it))["max.message.bytes"].clone())
    };
    let write =
        |id| format!("INSERT INTO small VALUES ({id}, ''); INSERT INTO theirs VALUES ({id}, '')");
    s.sql(&format!("INSERT INTO large VALUES (1, REPEAT('x', 1300000)); {}", write(1)));
    s.assert_exact();
    assert_eq!(limits(&s), ["8388608", "1048588", "1048588"]);

    s.sql(&format!("INSERT INTO large VALUES (2, REPEAT('x', 9000000)); {}", write(2)));
    s.connector.run().halts("record_too_large", &["8388608", "9000000"]);
    s = s.with(&[("topic.creation.default.max.message.bytes", "10000000")]);
    s.assert_exact();
    assert_eq!(limits(&s), ["10000000", "10000000", "1048588"]);
}

#[test]
fn a_setting_that_would_halt_a_table_is_refused_until_the_table_moves() {
    let s = Scenario::new().with_snapshot().started(
        "CREATE TABLE prices (id INT PRIMARY KEY, price DECIMAL(6,2)); INSERT INTO prices VALUES (1, 1.5);
         CREATE TABLE plain (id INT PRIMARY KEY); INSERT INTO plain VALUES (1)",
    );
    let (changed, name) =
        (s.connector.with(&[("decimal.handling.mode", "double")]), s.qualified("prices"));
    assert!(
        !changed
            .run()
            .is_refused(&[&name, "schema_incompatible", "rowcast migrate"])
            .logs(&[".plain"])
    );

    let worker = Worker::start(&s.connector, &unique_name("g"), "");
    let body = json!({"name": changed.name, "config": changed.settings});
    assert!(
        worker.expect(400, "POST", "/connectors", Some(&body))["message"]
            .as_str()
            .unwrap()
            .contains(&name)
    );

    changed.cli("migrate", &[&name, "--yes"]).succeeds();
    s.assert_exact_with(&changed);
    assert_eq!((s.records("prices").len(), s.records("prices.v2").len()), (1, 1));
}

#[test]
fn a_staging_server_shows_what_a_migration_would_do() {
    let tables = String::from_iter(["same", "wider", "filled", "retyped", "rekeyed", "gone"].map(|name| {
        format!("CREATE TABLE {name} (id INT PRIMARY KEY, n INT NOT NULL); INSERT INTO {name} VALUES (1, 1), (2, 2); ANALYZE TABLE {name};")
    }));
    let s = Scenario::new().with_snapshot().started(&tables);
    let mut staging = Scenario::in_database(Servers::shared_stock(), s.db.clone());
    let address = format!("127.0.0.1:{}", staging.connector.servers.mysql.port);
    let expect = |code, expected: &[(&str, &str)]| {
        let printed = s.connector.cli("check", &["--schemas-from", &address]).exits(code).stdout;
        for (table, text) in expected {
            assert!(
                printed.contains(&format!("{}: {text}", s.qualified(table))),
                "{table}: {printed}"
            );
        }
    };
    staging.sql(&tables);
    staging.sql("ALTER TABLE wider ADD a INT; ALTER TABLE filled ADD a INT DEFAULT 5; DROP TABLE gone; CREATE TABLE new LIKE same");
    expect(
        0,
        &[
            ("same", "nothing changes"),
            ("wider", "a new schema\n"),
            ("filled", "a new schema, and a repair of about 2 rows"),
            ("gone", "it is dropped"),
            ("new", "a new table"),
        ],
    );
    staging.sql("ALTER TABLE retyped MODIFY n TEXT; ALTER TABLE rekeyed DROP PRIMARY KEY, ADD PRIMARY KEY (n)");
    expect(
        2,
        &[
            ("retyped", "it would halt with schema_incompatible"),
            ("rekeyed", "it would halt with key_schema_changed"),
        ],
    );
    assert_eq!(
        s.connector.servers.registry.version_count(&format!("{}-value", s.topic("wider"))).unwrap(),
        1
    );
}
