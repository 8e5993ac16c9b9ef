//! rowcast through other people's tools: Confluent's Python client, and `cargo install`.

use std::path::Path;
use std::process::Command;

use rowcast_tests::connector::workspace;
use rowcast_tests::install;
use rowcast_tests::process::{TempDir, run};
use serde_json::{Value, json};

use crate::scenario::Scenario;

#[test]
fn confluents_python_deserializer_reads_the_topics() {
    let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("python");
    let python = install::python(&scripts.join("requirements.txt")).unwrap();
    let mut s = Scenario::new().started(
        "SET time_zone = '+00:00';
         CREATE TABLE t (id INT PRIMARY KEY, big BIGINT UNSIGNED, price DECIMAL(30,4), ratio DOUBLE, flag BIT, note TEXT,
           raw BINARY(2), size ENUM('s','m'), doc JSON, day DATE, at DATETIME(6), ts TIMESTAMP(3) NULL, span TIME, spot POINT)",
    );
    s.sql(
        r#"INSERT INTO t VALUES (1, 18446744073709551615, -12345678901234567890.05, 0.1, 1, 'é🌲', 0xFF, 'm', '{"a":1}',
             '2024-02-29', '1969-12-31 23:59:59.000001', '2024-01-02 03:04:05.678', '-838:59:59', POINT(1, 2));
           ALTER TABLE t ADD later INT; UPDATE t SET later = 7; DELETE FROM t"#,
    );
    s.connector.catch_up();
    // This waits until the last transaction is visible.
    assert_eq!(s.records("t").len(), 4);

    let servers = &s.connector.servers;
    let arguments = [servers.kafka.address(), servers.registry.url(), s.topic("t")];
    let printed =
        run(Command::new(&python).arg(scripts.join("read_topic.py")).args(arguments)).unwrap();
    let records: Vec<Value> =
        printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let ops: Vec<_> = records.iter().map(|record| record["value"]["op"].as_str()).collect();
    assert_eq!(ops, [Some("c"), Some("u"), Some("d"), None]);
    assert!(records.iter().all(|record| record["key"] == json!({"id": 1})));

    let mut row = records[0]["value"]["after"].clone();
    let spot = row.as_object_mut().unwrap().remove("spot").unwrap();
    assert_eq!((&spot["x"], &spot["y"]), (&json!(1.0), &json!(2.0)));
    let expected = json!({
        "id": 1, "big": "18446744073709551615", "price": "-12345678901234567890.0500", "ratio": 0.1, "flag": true,
        "note": "é🌲", "raw": "ff00", "size": "m", "doc": r#"{"a": 1}"#, "day": "2024-02-29",
        "at": "1969-12-31T23:59:59.000001", "ts": "2024-01-02T03:04:05.678000+00:00", "span": -3_020_399_000_000_i64,
    });
    assert_eq!(row, expected);
    assert_eq!(records[1]["value"]["after"]["later"], 7);

    let mut example = Command::new(python);
    example.arg(workspace().join("deploy/consumer.py")).args(["--count", "4", &s.topic("t")]);
    let printed = run(example.args([
        "--brokers",
        &servers.kafka.address(),
        "--registry",
        &servers.registry.url(),
    ]))
    .unwrap();
    assert!(
        printed.lines().count() == 4 && printed.contains("-12345678901234567890.0500"),
        "{printed}"
    );
}

#[test]
#[ignore = "builds the last commit from nothing"]
fn cargo_install_gives_a_binary_that_runs_outside_the_checkout() {
    let root = TempDir::new().unwrap();
    run(Command::new(env!("CARGO"))
        .args([
            "install",
            "--locked",
            "--git",
            &format!("file://{}", workspace().display()),
            "rowcast",
        ])
        .arg("--root")
        .arg(root.path())
        .env_remove("CARGO_TARGET_DIR")
        .current_dir(root.path()))
    .unwrap();

    let mut s = Scenario::new();
    s.connector.binary = root.join("bin/rowcast");
    s = s.started("CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, name TEXT CHARSET sjis)");
    s.sql("INSERT INTO t VALUES (18446744073709551615, 'やま')");
    s.assert_exact();
}
