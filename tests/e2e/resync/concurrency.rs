//! Resyncs of tables that are written meanwhile, through kills.

use std::collections::{HashMap, HashSet};

use rand::Rng;
use rand::rngs::StdRng;
use rowcast_tests::records::Record;
use rowcast_tests::sql::Session;

use crate::load::{self, ROWS, change_rows};
use crate::scenario::{KEYED, KEYLESS, Scenario};
use crate::seed;
use crate::snapshot::slowed;

/// Writes only rows that the topic has right, so that each `before` image matches a row there.
fn change_keyless_rows(session: &mut Session, rng: &mut StdRng) {
    let id = rng.random_range(1..=100);
    session.run(&match rng.random_range(0..3) {
        0 => format!("UPDATE keyless SET version = version + 1 WHERE id = {id}"),
        1 => format!("INSERT INTO keyless (id) VALUES ({id})"),
        _ => format!("DELETE FROM keyless WHERE id = {id} LIMIT 1"),
    });
}

/// A streamed record holds the whole row, so its key needs no repair from then on. A resync's
/// record after it could only repeat it, or take the key backwards.
fn assert_each_key_is_repaired_once_and_before_it_is_streamed(records: &[Record]) {
    let (mut streamed, mut repairs) = (HashSet::new(), HashMap::new());
    for record in records.iter().filter(|record| record.op() != "-") {
        if record.change().source["snapshot"].text() == "false" {
            streamed.insert(&record.key_bytes);
            continue;
        }
        assert!(!streamed.contains(&record.key_bytes), "repaired after its change: {record:?}");
        let earlier = repairs.insert(&record.key_bytes, record.op());
        assert_eq!(earlier, None, "repaired twice: {record:?}");
    }
    for op in ["r", "d"] {
        assert!(repairs.values().any(|it| *it == op), "no repair has op {op}");
    }
    assert!(streamed.len() > 100, "the writers hardly wrote");
}

#[test]
fn no_key_goes_backwards_under_writes_and_kills() {
    let mut s = Scenario::on_own_server(&[])
        .with_snapshot()
        .with(&[("topic.creation.default.partitions", "2")])
        .with_table("t", KEYED, ROWS)
        .with_table("keyless", KEYLESS, 300)
        .started("");
    let place = |record: &Record| (record.partition, record.offset);
    let from_snapshot = HashSet::<_>::from_iter(s.records("t").iter().map(place));
    // No writer reaches the ids below 0 or the keyless rows above 100, so those must be repaired.
    s.unlogged(
        "DELETE FROM t WHERE id % 5 = 0; UPDATE t SET body = 'unseen' WHERE id % 2 = 0;
         INSERT INTO t (id) VALUES (-1);
         DELETE FROM keyless WHERE id > 250; UPDATE keyless SET body = 'unseen' WHERE id > 200",
    );
    s.sql("RENAME TABLE t TO _t_old, _t_old TO t, keyless TO _k_old, _k_old TO keyless");
    let writers = [change_rows, change_rows, change_keyless_rows];
    load::during(&s, &writers, &mut seed::rng(), |rng| {
        let mut running = slowed(&s.connector, 2 * ROWS).stream();
        running.until("the first repairs", |_| s.count("t", "r") > ROWS);
        running.stop_with("KILL");
        load::kill_at_random_moments(&s.connector, 3, rng);
        s.connector.catch_up();
    });
    s.assert_repaired();
    assert_eq!(s.connector.flagged_tables(), [""; 0]);

    let mut records = s.records("t");
    records.retain(|record| !from_snapshot.contains(&place(record)));
    assert_each_key_is_repaired_once_and_before_it_is_streamed(&records);
    assert_eq!(["t", "r"].map(|op| s.count("keyless", op)), [0, 300 + 50]);
}
