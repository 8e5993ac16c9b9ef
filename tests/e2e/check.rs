//! `rowcast check`. Its ACLs are among the tests of security.

use rowcast_tests::connector::Connector;
use rowcast_tests::servers::kafka_tools;
use rowcast_tests::{secret, wait};
use serde_json::Value;

use crate::scenario::Scenario;

/// What `check --json` finds, which must agree with its exit status.
#[track_caller]
pub fn findings(connector: &Connector, arguments: &[&str]) -> Vec<Value> {
    let run = connector.cli("check", &[arguments, &["--json"]].concat());
    let report = run.json();
    assert_eq!(run.code, Some(if report["ok"] == true { 0 } else { 2 }), "{report}");
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["severity"] != "note")
        .cloned()
        .collect()
}

/// Expects one finding for each of `expected`, with all of its words, and no other.
#[track_caller]
pub fn assert_finds(found: &[Value], expected: &[&[&str]]) {
    for words in expected {
        assert!(
            found.iter().any(|it| words.iter().all(|word| it.to_string().contains(word))),
            "no {words:?} in {found:#?}"
        );
    }
    assert_eq!(found.len(), expected.len(), "{found:#?}");
}

#[test]
fn all_that_is_wrong_is_named_at_once_and_each_fix_works_as_printed() {
    let mut s = Scenario::on_own_stock_server(&[
        "--binlog-format=MIXED",
        "--binlog-row-image=MINIMAL",
        "--binlog-expire-logs-seconds=3600",
    ])
    .with_snapshot();
    s.own_account("SELECT", "");
    s.sql("CREATE TABLE `it's ``bare` (n INT); INSERT INTO `it's ``bare` VALUES (1)");
    assert_finds(
        &findings(&s.connector, &[]),
        &[
            &["problem", "binlog_format"],
            &["problem", "binlog_row_image"],
            &["problem", "REPLICATION SLAVE"],
            &["problem", "REPLICATION CLIENT"],
            &["warning", "retention"],
            &["warning", "no key"],
        ],
    );
    let report = s.connector.cli("check", &[]).exits(2).stdout;
    for words in [["gtid_mode", "failover"], ["binlog_row_metadata", "DDL"]] {
        let is_it =
            |line: &str| line.starts_with("note") && words.iter().all(|it| line.contains(it));
        assert!(report.lines().any(is_it), "{report}");
    }
    let fixes: Vec<_> =
        report.lines().filter_map(|line| line.trim().strip_prefix("fix: ")).collect();
    assert_eq!(fixes.len(), 8);
    fixes.into_iter().for_each(|fix| s.new_session().run(fix));
    assert_eq!(
        s.connector.cli("check", &["--strict", "--data"]).succeeds().stdout,
        "No problems found.\n"
    );
    assert_eq!(
        s.connector.topics().starting_with(&format!("_rowcast.{}", s.connector.name)),
        [""; 0]
    );
    assert_eq!(s.connector.topic_names(), [""; 0]);
    s.connector.catch_up();
    assert_eq!(s.connector.verify(&[])["equal"], true);
}

#[test]
fn tables_filters_topics_and_schemas_are_judged() {
    let mut s = Scenario::on_own_server(&[]).started(
        "CREATE TABLE retyped (id INT PRIMARY KEY, n INT); CREATE TABLE rekeyed (id INT PRIMARY KEY, n INT NOT NULL);
         CREATE TABLE rescaled (id INT PRIMARY KEY, n DECIMAL(6,2))",
    );
    s.sql("INSERT INTO retyped VALUES (1, 1); INSERT INTO rekeyed VALUES (1, 1); INSERT INTO rescaled VALUES (1, 1)");
    s.connector.catch_up();
    assert_finds(&findings(&s.connector, &["--strict"]), &[]);
    s.sql(
        "ALTER TABLE retyped MODIFY n TEXT; ALTER TABLE rekeyed DROP PRIMARY KEY, ADD PRIMARY KEY (id, n);
         ALTER TABLE rescaled MODIFY n DECIMAL(6,3); CREATE TABLE bare (n INT);
         CREATE TABLE `a b` (id INT PRIMARY KEY); CREATE TABLE a_b LIKE `a b`;
         CREATE TABLE twins (id INT PRIMARY KEY, `x y` INT, x_y INT)",
    );
    s.purge_binlogs();
    s.connector.topics().create(&s.topic("bare"), 1, &[("cleanup.policy", "compact")]);
    let expected: Vec<&[&str]> = vec![
        &["problem", "retyped", "schema_incompatible"],
        &["problem", "rekeyed", "key_schema_changed"],
        &["problem", "rescaled", "schema_meaning_changed"],
        &["problem", "a_b", "name_collision"],
        &["problem", "twins", "name_collision"],
        &["problem", "keyless_topic_compacted", "kafka-configs.sh"],
        &["problem", "position_purged"],
        &["warning", "bare", "no key"],
        &["warning", "column.exclude.list", "ssn"],
    ];
    assert_finds(&findings(&s.connector.with(&[("column.exclude.list", "ssn")]), &[]), &expected);

    let stranger = s.connector.duplicate(&[
        ("topic.prefix", &s.connector.name),
        ("table.include.list", ".*rescaled,typo"),
    ]);
    assert_finds(
        &findings(&stranger.with(&[("schema.change.accept.columns", ".*")]), &[]),
        &[&["problem", "no checkpoint"], &["warning", "table.include.list", "typo"]],
    );
    assert_finds(
        &findings(&s.connector.with(&[("databse.port", "1")]), &[]),
        &[&["settings", "Did you mean"]],
    );
}

#[test]
fn values_that_would_halt_are_found_and_not_shown() {
    let mut s = Scenario::new().with_snapshot();
    s.sql(&format!(
        "SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, day DATE, body LONGTEXT);
         INSERT INTO t VALUES (1, '{0}', NULL), (2, '{0}', NULL), (3, NULL, REPEAT('$secret', 1000000)), (4, NULL, NULL)",
        secret::INVALID_DATE
    ));
    assert_finds(&findings(&s.connector, &[]), &[]);
    let found = findings(&s.connector, &["--data"]);
    assert_finds(
        &found,
        &[&["invalid_date", "column day", "rows: 2"], &["record_too_large", "rows: 1"]],
    );
    let (key, limit) = found[1]["fix"].as_str().unwrap().split_once('=').unwrap();
    let fixed = s.connector.with(&[(key, limit), ("invalid.date.handling.mode", "string")]);
    assert_finds(&findings(&fixed, &["--data"]), &[]);
    s.assert_exact_with(&fixed);
}

#[test]
fn the_commands_that_alter_a_topic_work_as_printed() {
    let mut s = Scenario::new().with_snapshot();
    s.sql("CREATE TABLE bare (body LONGTEXT); INSERT INTO bare VALUES (REPEAT('x', 1100000))");
    s.connector.topics().create(&s.topic("bare"), 1, &[("cleanup.policy", "compact")]);
    let problems = || -> Vec<_> {
        let found = findings(&s.connector, &["--data"]);
        found.into_iter().filter(|it| it["severity"] == "problem").collect()
    };
    let found = problems();
    assert_finds(&found, &[&["keyless_topic_compacted"], &["record_too_large"]]);
    for finding in found {
        kafka_tools::run_in_shell(finding["fix"].as_str().unwrap(), "").unwrap();
    }
    wait::until("the topic's settings", || problems().is_empty());
    s.connector.catch_up();
    assert_eq!(s.records("bare").len(), 1);
}

#[test]
fn check_leaves_a_running_connector_alone() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY)");
    let running = s.connector.stream();
    s.connector.cli("check", &["--data"]).succeeds();
    s.sql("INSERT INTO t VALUES (1)");
    wait::until("the row", || s.ids("t") == [1]);
    assert!(!running.stop_with("TERM").succeeds().logs(&["starting again"]));
}

#[test]
fn a_table_that_no_resync_can_repair_is_noted() {
    let mut s = Scenario::new();
    s.sql("CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL); CREATE TABLE u LIKE t");
    let rekeyed = s.connector.with(&[("message.key.columns", &format!("{}:n", s.qualified("t")))]);
    let report = rekeyed.cli("check", &[]).succeeds().stdout;
    let noted = Vec::from_iter(report.lines().filter(|line| line.contains("or resynced")));
    assert!(matches!(noted[..], [line] if line.contains(&s.qualified("t"))), "{report}");
}
