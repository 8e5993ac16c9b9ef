//! `rowcast tail`'s choice of records, and `offsets set` by time, which both search by the clock.

use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::scenario::Scenario;

/// The server's time, with a moment on each side in which nothing happens.
fn now(s: &mut Scenario) -> String {
    thread::sleep(Duration::from_millis(5));
    let time = s.session.value("SELECT DATE_FORMAT(UTC_TIMESTAMP(6), '%Y-%m-%dT%H:%i:%s.%fZ')");
    thread::sleep(Duration::from_millis(5));
    time
}

fn values(printed: &str) -> Vec<i64> {
    let value = |line| serde_json::from_str::<Value>(line).unwrap()["value"]["after"]["n"].as_i64();
    printed.lines().filter_map(value).collect()
}

#[test]
fn tail_prints_the_last_records_those_since_a_time_or_those_of_a_key() {
    let mut s = Scenario::new()
        .with(&[("topic.creation.default.partitions", "3")])
        .started("CREATE TABLE t (id INT PRIMARY KEY, n INT); CREATE TABLE u LIKE t");
    s.sql("INSERT INTO t VALUES (1, 0)");
    (1..=100).for_each(|n| s.sql(&format!("REPLACE INTO t VALUES ({}, {n})", 2 + n % 5)));
    s.connector.catch_up();
    let since = now(&mut s);
    for statement in ["INSERT INTO u VALUES (1, 101)", "UPDATE t SET n = 102 WHERE id = 2"] {
        s.sql(statement);
        s.connector.catch_up();
    }
    let t = s.qualified("t");
    for (arguments, expected) in [
        (&["-n", "2"][..], &[101, 102][..]),
        (&["-n", "0"], &[]),
        (&[&t, "-n", "3", "--key", "2"], &[95, 100, 102]),
        (&["-n", "2", "--key", "id=1"], &[0, 101]),
        (&["--since", &since], &[102, 101]),
        (&[&t, "--since", &since, "-n", "9"], &[102]),
        (&["--since", "1h", "--key", r#"{"id": 1}"#], &[0, 101]),
        (&["--since", "0s"], &[]),
    ] {
        assert_eq!(
            values(&s.connector.cli("tail", arguments).succeeds().stdout),
            expected,
            "{arguments:?}"
        );
    }
    s.connector.cli("tail", &["--since", "2026-03-01T12:00:00"]).is_refused(&["its zone"]);

    let mut following =
        ["0", "1"].map(|count| s.connector.spawn("tail", &["--follow", "-n", count]));
    following
        .iter_mut()
        .for_each(|it| it.until("its start", |it| it.stderr().contains("following 2")));
    s.sql("CREATE TABLE v LIKE t; INSERT INTO v VALUES (1, 103)");
    s.connector.catch_up();
    for (mut tail, expected) in following.into_iter().zip([&[103][..], &[102, 103]]) {
        tail.until("the new record", |it| {
            it.stdout().contains("103}") && it.stdout().ends_with('\n')
        });
        assert_eq!(values(&tail.stop_with("TERM").succeeds().stdout), expected);
    }
}

#[test]
fn a_connector_starts_from_a_time_or_a_place_even_before_its_first_start() {
    for mut s in [Scenario::on_own_server(&[]), Scenario::on_own_stock_server(&[])] {
        s.sql("CREATE TABLE t (id INT PRIMARY KEY)");
        let mut times = Vec::new();
        for id in 1..=4 {
            times.push(now(&mut s));
            s.sql(&format!(
                "INSERT INTO t VALUES ({id}){}",
                if id % 2 == 0 { "; FLUSH BINARY LOGS" } else { "" }
            ));
        }
        let ((file, offset), end) = (s.session.binlog_end(), now(&mut s));
        s.sql("INSERT INTO t VALUES (5)");
        let place = format!("{file}:{offset}");
        for (position, first) in [
            (&["--time", &times[1]][..], 2),
            (&["--time", &times[2]], 3),
            (&["--time", &end], 5),
            (&[&place], 5),
        ] {
            s.connector = s.connector.duplicate(&[]);
            s.connector.cli("offsets set", &[position, &["--yes"]].concat()).succeeds();
            s.connector.catch_up();
            assert_eq!(s.ids("t"), Vec::from_iter(first..=5), "{position:?}");
        }
        s.connector.cli("offsets set", &["--time", &times[3], "--yes"]).succeeds();
        s.connector.catch_up();
        assert_eq!(s.ids("t"), [5, 4, 5]);

        s.connector = s.connector.duplicate(&[]).with_snapshot();
        s.connector.cli("offsets set", &["--time", &times[3], "--yes"]).succeeds();
        s.assert_repaired();
        s.connector.cli("offsets set", &["--time", "2999-01-01T00:00:00Z"]).is_refused(&["future"]);
        s.purge_binlogs();
        s.connector.cli("offsets set", &["--time", &times[0]]).is_refused(&["purged"]);
    }
}
