//! A chunked snapshot under inserts, updates, deletes, key changes, DDL and `kill -9`.

use std::collections::{HashMap, HashSet};

use rowcast_tests::records::Record;

use super::{kill_mid_snapshot, slowed};
use crate::load::{self, ROWS, change_definition, change_rows};
use crate::scenario::{KEYED, Scenario};
use crate::seed;

/// Unlike the oracle's check of each image against the last, this holds across DDL.
fn assert_no_key_goes_backwards(records: &[Record]) {
    let mut versions = HashMap::new();
    for record in records {
        if matches!(record.op(), "d" | "-") {
            versions.remove(&record.key_bytes);
            continue;
        }
        let version = record.after()["version"].int();
        let last = versions.insert(&record.key_bytes, version).unwrap_or(0);
        assert!(version >= last, "from version {last} back to {record:?}");
    }
}

fn snapshot_through_kills(kills: usize) {
    let s = Scenario::on_own_server(&[])
        .with_snapshot()
        .with(&[("topic.creation.default.partitions", "2")])
        .with_table("t", KEYED, ROWS);
    load::during(&s, &[change_rows, change_rows, change_definition], &mut seed::rng(), |rng| {
        kill_mid_snapshot(&s);
        // At this pace the kills are spread over the snapshot.
        load::kill_at_random_moments(&slowed(&s.connector, 3 * ROWS / kills), kills, rng);
        slowed(&s.connector, 1_000).catch_up();
    });
    s.assert_exact();

    let records = s.records("t");
    assert_no_key_goes_backwards(&records);
    let mut from_snapshot = HashSet::new();
    for record in records.iter().filter(|record| record.op() == "r") {
        assert!(from_snapshot.insert(&record.key_bytes), "read twice: {record:?}");
    }
    for op in ["r", "c", "u", "d"] {
        assert!(records.iter().any(|record| record.op() == op), "no record has op {op}");
    }
}

#[test]
fn no_key_goes_backwards_and_no_row_is_read_twice() {
    snapshot_through_kills(12);
}

#[test]
#[ignore = "takes minutes"]
fn the_same_through_many_snapshots_and_kills() {
    for _ in 0..5 {
        snapshot_through_kills(30);
    }
}
