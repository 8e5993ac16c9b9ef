//! Debezium's signals, given to both.

use rowcast_tests::topics::Topics;
use rowcast_tests::wait;
use serde_json::json;

use super::records::{Published, differences, published};
use super::{CONNECT, KAFKA, scenario, start_debezium, with_lines};
use crate::scenario::{KEYLESS, Scenario};
use crate::{load, seed};

const SIGNALS: &str =
    "CREATE TABLE signals (id VARCHAR(64) PRIMARY KEY, type VARCHAR(32), data VARCHAR(2048))";

fn signal(kind: &str, data: &str) -> String {
    format!("INSERT INTO signals VALUES ('{}', '{kind}-snapshot', '{data}')", rand::random::<u64>())
}

fn rows_of(published: &Published, table: &str) -> usize {
    published
        .iter()
        .filter(|((topic, _), _)| topic.ends_with(table))
        .map(|(_, records)| records.len())
        .sum()
}

#[test]
fn signals_give_debeziums_records() {
    let mut s = scenario(&[]);
    for (table, rows) in
        [("part", 9), ("whole", 9), ("blocked", 9), ("paused", 60), ("stopped", 600)]
    {
        s.sql(&format!("CREATE TABLE {table} (id INT PRIMARY KEY, body TEXT)"));
        s.fill(table, rows, 5);
    }
    s.sql(SIGNALS);
    let connector = with_lines(
        &s.connector,
        "snapshot.mode=no_data
         table.exclude.list=$db.signals
         signal.data.collection=$db.signals
         signal.enabled.channels=source,kafka
         signal.kafka.topic=$p-signal
         signal.kafka.groupId=$p
         signal.poll.interval.ms=100
         incremental.snapshot.chunk.size=10",
    );
    let mut running = connector.stream();
    let (topic, brokers) =
        (format!("{}-signal", connector.name), [connector.topics(), Topics::new(&KAFKA)]);
    brokers[1].create(&topic, 1, &[]);
    start_debezium(&connector);
    let dumps =
        "SELECT COUNT(*) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'";
    CONNECT
        .wait_for("the stream", &connector.name, "status", |_| s.session.value(dumps) == "2")
        .unwrap();
    let both = || [published(&connector, &connector.servers.kafka), published(&connector, &KAFKA)];
    let await_rows = |table: &str, rows| {
        let has_all = |_: &_| both().iter().all(|it| rows_of(it, table) == rows);
        CONNECT.wait_for(table, &connector.name, "status", has_all).unwrap();
    };

    let conditions =
        r#""additional-conditions": [{"data-collection": "$db.part", "filter": "id > 6"}]"#;
    s.sql(&signal("execute", &format!(r#"{{"data-collections": ["$db.par."], {conditions}}}"#)));
    await_rows(".part", 3);
    for (table, kind) in [("whole", "incremental"), ("blocked", "blocking")] {
        let value = json!({"type": "execute-snapshot", "data": {"data-collections": [s.qualified(table)], "type": kind}});
        for (broker, key) in
            brokers.iter().flat_map(|broker| [(broker, "another"), (broker, &connector.name)])
        {
            broker.send(&topic, key.as_bytes(), Some(&value.to_string()));
        }
        await_rows(table, 9);
    }
    let execute =
        |table: &str| signal("execute", &format!(r#"{{"data-collections": ["$db.{table}"]}}"#));
    s.sql(&format!(
        "BEGIN; {}; {}; COMMIT; INSERT INTO part VALUES (20, '')",
        execute("paused"),
        signal("pause", "{}")
    ));
    await_rows(".part", 4);
    running.stop_with("TERM").succeeds();
    running = connector.stream();
    s.sql("INSERT INTO part VALUES (21, '')");
    await_rows(".part", 5);
    assert!(both().iter().all(|it| rows_of(it, "paused") < 60));
    s.sql(&signal("resume", "{}"));
    await_rows("paused", 60);
    let stop = signal("stop", r#"{"data-collections": ["$db.stopped"], "type": "incremental"}"#);
    s.sql(&format!(
        "BEGIN; {}; {stop}; COMMIT; INSERT INTO part VALUES (22, '')",
        execute("stopped")
    ));
    await_rows(".part", 6);
    wait::until("both to pass the last watermark", || {
        let written = s.session.value("SELECT COUNT(*) FROM signals");
        both().iter().all(|it| rows_of(it, "signals").to_string() == written)
    });
    CONNECT.stop(&connector.name).unwrap();
    running.stop_with("TERM").succeeds();
    connector.catch_up();

    let [ours, theirs] = both().map(|mut published| {
        assert!(rows_of(&published, "stopped") <= 20);
        // Debezium has read a chunk by the time that it sees the stop.
        published.retain(|(topic, _), _| !topic.ends_with("stopped"));
        published
    });
    let lines = differences(&ours, &theirs);
    assert!(lines.is_empty(), "{}", lines.join("\n"));
}

#[test]
fn a_bad_signal_is_passed_over_and_loses_no_change() {
    let mut s = Scenario::new().with_table("k", KEYLESS, 3).with_table("t", "PRIMARY KEY (id)", 3);
    s.connector = with_lines(&s.connector, "signal.data.collection=$db.signals");
    s = s.started(SIGNALS);
    let filtered = |table, filter| {
        format!(
            r#"{{"data-collections": ["$db.{table}"], "additional-conditions": [{{"data-collection": ".*", "filter": "{filter}"}}]}}"#
        )
    };
    for (kind, data) in [
        ("execute", "$secret".into()),
        ("execute", r#"{"data-collections": ["($secret"]}"#.into()),
        ("$secret", "{}".into()),
        ("execute", filtered("t", "1); DROP TABLE t; -- $secret")),
        ("execute", filtered("k", "id > 1")),
    ] {
        s.sql(&signal(kind, &data));
    }
    s.sql("INSERT INTO k (id) VALUES (4)");
    assert!(s.connector.catch_up().logs(&["WARN", "passed over"]));
    assert_eq!((s.count("k", "c"), s.count("k", "r"), s.count("t", "r")), (1, 0, 0));

    // A keyless table's changes are dropped while it awaits its snapshot, so a signal must not stop
    // that snapshot.
    s.sql(&signal("execute", r#"{"data-collections": ["$db.k"]}"#));
    s.sql(&format!("BEGIN; INSERT INTO k (id) VALUES (5); {}; COMMIT", signal("stop", "")));
    s.connector.catch_up();
    wait::until("the snapshot", || s.count("k", "r") + s.count("k", "c") >= 6);
    assert_eq!(s.connector.verify(&[&s.qualified("k")])["equal"], true);
}

#[test]
fn a_filtered_signal_for_a_busy_keyless_table_loses_no_change() {
    let mut s = Scenario::new().with_table("k", KEYLESS, 1);
    s.connector = with_lines(&s.connector, "signal.data.collection=$db.signals");
    s = s.started(SIGNALS);
    let (running, mut signaller) = (s.connector.stream(), s.new_session());
    let data = r#"{"data-collections": [".*k"], "additional-condition": "id > 1"}"#;
    load::during(
        &s,
        &[|session, _| session.run("INSERT INTO k (id) VALUES (2)")],
        &mut seed::rng(),
        |_| {
            for _ in 0..10 {
                signaller.run(&format!("{}; DO SLEEP(0.2)", signal("execute", data)));
            }
        },
    );
    running.stop_with("TERM").succeeds();
    s.connector.catch_up();
    assert_eq!(s.count("k", "c").to_string(), s.session.value("SELECT COUNT(*) - 1 FROM k"));
}

#[test]
fn a_signal_from_kafka_is_served_once_even_across_a_reset() {
    let s = Scenario::new()
        .with_table("t", "PRIMARY KEY (id)", 2)
        .with(&[("signal.enabled.channels", "kafka")])
        .started("");
    let value =
        json!({"type": "execute-snapshot", "data": {"data-collections": [s.qualified("t")]}})
            .to_string();
    s.connector.topics().send(
        &format!("{}-signal", s.connector.name),
        s.connector.name.as_bytes(),
        Some(&value),
    );
    s.connector.catch_up();
    s.connector.cli("offsets reset", &["--yes"]).succeeds();
    s.connector.catch_up();
    assert_eq!(s.count("t", "r"), 2);
}
