//! Exactly once: the checkpoint and the rows that it covers become visible together.

use std::collections::{HashMap, HashSet};
use std::thread;
use std::time::Duration;

use rand::Rng;
use rand::rngs::StdRng;
use rowcast_tests::records::Record;
use rowcast_tests::sql::Session;
use rowcast_tests::wait;

use crate::scenario::Scenario;
use crate::{load, seed};

#[test]
fn the_checkpoint_follows_the_cast() {
    let mut s = Scenario::new().started(
        "SET sql_mode = '';
         CREATE TABLE t (id INT PRIMARY KEY, born DATE, note TEXT);
         CREATE TABLE other (id INT PRIMARY KEY)",
    );
    let first = s.transaction("INSERT INTO t VALUES (1, '2020-01-01', '$secret')");
    let second = s.transaction(
        "INSERT INTO other VALUES (1);
         INSERT INTO t VALUES (2, '2020-01-02', '$secret');
         INSERT INTO t VALUES (3, '0000-00-00', '$secret')",
    );
    let third = s.transaction("INSERT INTO t VALUES (4, '2020-01-04', '$secret')");

    for _ in 0..2 {
        let names = [&s.qualified("t"), "born", &second, "invalid.date.handling.mode"];
        s.connector.run().halts("invalid_date", &names);
        assert_eq!(s.ids("t"), [1]);
        assert!(s.checkpoint_covers(&first));
        assert!(!s.checkpoint_covers(&second) && !s.checkpoint_covers(&third));
    }
    // Most Java consumers read uncommitted, so a small bad transaction must not even be produced.
    let (topics, other) = (s.connector.topics(), s.topic("other"));
    assert!(topics.partitions(&other) == 0 || topics.high_watermark(&other, 0) == 0);

    s.connector.set("invalid.date.handling.mode", "null");
    s.assert_exact();
    assert_eq!(s.ids("t"), [1, 2, 3, 4]);
}

const COUNTERS: i64 = 40;
const ROWS_PER_TRANSACTION: usize = 3;

/// Adds one to the version of three rows, in one transaction.
fn count_up(session: &mut Session, rng: &mut StdRng) {
    let mut ids = rand::seq::index::sample(rng, COUNTERS as usize, ROWS_PER_TRANSACTION).into_vec();
    // All writers lock rows in the same order, so that they never deadlock.
    ids.sort();
    let updates =
        ids.iter().map(|id| format!("UPDATE t SET version = version + 1 WHERE id = {id} + 1;"));
    session.run(&format!("BEGIN; {} COMMIT", updates.collect::<String>()));
}

fn assert_once_in_order_and_whole(records: &[Record]) {
    let mut next_version = HashMap::new();
    for record in records {
        let (id, version) = (record.after()["id"].int(), record.after()["version"].int());
        let expected = next_version.insert(id, version + 1).unwrap_or(0);
        assert_eq!(version, expected, "row {id} at offset {}", record.offset);
    }
    let gtid = |record: &Record| record.change().source["gtid"].text().to_owned();
    let mut seen = HashSet::new();
    for transaction in records[COUNTERS as usize..].chunk_by(|a, b| gtid(a) == gtid(b)) {
        let (first, last) = (&transaction[0], &transaction[transaction.len() - 1]);
        assert!(seen.insert(gtid(first)), "{} came twice", gtid(first));
        assert_eq!(transaction.len(), ROWS_PER_TRANSACTION, "{} is torn", gtid(first));
        // A commit marker takes an offset, so a gap means that a reader could have seen a part.
        assert_eq!(
            last.offset - first.offset + 1,
            ROWS_PER_TRANSACTION as i64,
            "{} is split",
            gtid(first)
        );
    }
}

/// Calls `disturb` while two writers run, and then checks the topic.
fn under_load(disturb: impl FnOnce(&Scenario, &mut StdRng)) {
    let mut rng = seed::rng();
    let mut s = Scenario::on_own_server(&[])
        .started("CREATE TABLE t (id INT PRIMARY KEY, version INT NOT NULL DEFAULT 0, body TEXT)");
    s.fill("t", COUNTERS as usize, 100);
    s.connector.catch_up();
    load::during(&s, &[count_up, count_up], &mut rng, |rng| disturb(&s, rng));
    s.assert_exact();
    let records = s.records("t");
    assert!(records.len() > COUNTERS as usize + 100, "the writers hardly wrote");
    assert_once_in_order_and_whole(&records);
}

fn kill_at_random_moments(kills: usize) {
    under_load(|s, rng| load::kill_at_random_moments(&s.connector, kills, rng));
}

#[test]
fn kill_9_under_load_loses_and_repeats_nothing() {
    kill_at_random_moments(15);
}

#[test]
#[ignore = "takes minutes"]
fn a_hundred_kills_lose_and_repeat_nothing() {
    kill_at_random_moments(100);
}

#[test]
fn a_signal_stops_cleanly_under_load() {
    under_load(|s, rng| {
        for signal in ["TERM", "INT", "TERM"] {
            let running = s.connector.stream();
            thread::sleep(Duration::from_millis(rng.random_range(100..500)));
            running.stop_with(signal).succeeds();
            // This waits for open transactions, so it hangs if the stop left one behind.
            assert_once_in_order_and_whole(&s.records("t"));
        }
    });
}

#[test]
fn the_newest_process_wins_and_the_older_exits_fenced() {
    under_load(|s, _| {
        let mut older = s.connector.stream();
        for _ in 0..3 {
            let newer = s.connector.stream();
            older.finish().exits(4);
            older = newer;
        }
        older.stop_with("TERM").succeeds();
    });
}

#[test]
fn a_process_frozen_past_its_kafka_time_out_carries_on() {
    under_load(|s, _| {
        let connector = s.connector.with(&[("producer.override.transaction.timeout.ms", "2000")]);
        let (topics, topic) = (connector.topics(), s.topic("t"));
        let mut running = connector.stream();
        // Freeze it until it is caught with a transaction open, which the broker then aborts.
        wait::until("an open transaction", || {
            running.process.signal("STOP").unwrap();
            thread::sleep(Duration::from_millis(100));
            let open = topics.stable_offset(&topic, 0) < topics.high_watermark(&topic, 0);
            if !open {
                running.process.signal("CONT").unwrap();
            }
            open
        });
        let written = topics.high_watermark(&topic, 0);
        wait::until("the broker to abort", || topics.stable_offset(&topic, 0) > written);
        running.process.signal("CONT").unwrap();
        running.until("new commits", |_| topics.stable_offset(&topic, 0) > written + 100);
        running.stop_with("TERM").succeeds();
    });
}

#[test]
fn an_idle_stream_commits_a_lone_row() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY)");
    let mut running = s.connector.stream();
    for id in 1..=3 {
        s.sql(&format!("INSERT INTO t VALUES ({id})"));
        running.until("the row", |_| s.ids("t").last() == Some(&id));
    }
    running.stop_with("TERM").succeeds();
    assert_eq!(s.ids("t"), [1, 2, 3]);
}

#[test]
fn uncaptured_traffic_moves_the_checkpoint() {
    let mut s = Scenario::new().with(&[("table.exclude.list", r".*\.noise")]).started(
        "CREATE TABLE quiet (id INT PRIMARY KEY); CREATE TABLE noise (id INT PRIMARY KEY)",
    );
    let mut running = s.connector.stream();
    let gtid = s.transaction("INSERT INTO noise VALUES (1)");
    running.until("the checkpoint to move", |_| s.checkpoint_covers(&gtid));
    running.stop_with("TERM").succeeds();
}

#[test]
fn topics_with_records_but_no_checkpoint_are_refused() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY)");
    s.sql("INSERT INTO t VALUES (1)");
    s.assert_exact();
    let other = s.connector.duplicate(&[("topic.prefix", &s.connector.name)]);
    other.run().is_refused(&[&s.topic("t")]);
    assert_eq!(s.ids("t"), [1]);
}
