//! `rowcast resync`, and `resync.automatic`: the topic equals the table again, deletes included.

use crate::load::{self, ROWS, change_rows};
use crate::scenario::{KEYED, KEYLESS, PREFIX_KEYED, Scenario};
use crate::seed;
use crate::snapshot::{kill_mid_snapshot, slowed, start_snapshot};

const TABLES: [(&str, &str); 3] = [("keyless", KEYLESS), ("prefixed", PREFIX_KEYED), ("t", KEYED)];

/// A table for each kind of key, with five rows that are all in its topic.
fn one_of_each_kind() -> Scenario {
    let s = Scenario::new().with_snapshot().with(&[("topic.creation.default.partitions", "3")]);
    TABLES.iter().fold(s, |s, (table, index)| s.with_table(table, index, 5)).started("")
}

fn truncate_and_refill(s: &mut Scenario) {
    for (table, _) in TABLES {
        s.sql(&format!("TRUNCATE {table}; INSERT INTO {table} (id) VALUES (2), (9)"));
    }
}

#[test]
fn it_clears_the_flag_of_its_own_table_only() {
    let mut s = one_of_each_kind();
    truncate_and_refill(&mut s);
    s.connector.catch_up();
    let mut flagged = TABLES.map(|(table, _)| s.qualified(table)).to_vec();
    for (table, _) in TABLES {
        assert_eq!(s.connector.flagged_tables(), flagged);
        s.request_resync(table);
        s.connector.catch_up();
        flagged.remove(0);
    }
    assert_eq!(s.connector.flagged_tables(), flagged);
    s.assert_repaired();
    assert_eq!(s.count("t", "-"), 4, "compaction needs a tombstone for each key that is gone");
}

#[test]
fn automatic_resync_follows_each_flag_while_streaming() {
    let mut s = one_of_each_kind().with(&[("resync.automatic", "true")]);
    let mut running = s.connector.stream();
    truncate_and_refill(&mut s);
    for (table, _) in TABLES {
        running.until_it_logs(&[&format!("copied {}", s.qualified(table))]);
    }
    running.stop_with("TERM").succeeds();
    s.assert_repaired();
    assert_eq!(s.connector.flagged_tables(), [""; 0]);
}

#[test]
fn automatic_resync_takes_up_flags_from_before_it_was_set() {
    let mut s = one_of_each_kind();
    truncate_and_refill(&mut s);
    s.connector.catch_up();
    assert_eq!(s.connector.flagged_tables().len(), TABLES.len());
    s.connector.set("resync.automatic", "true");
    s.assert_repaired();
    assert_eq!(s.connector.flagged_tables(), [""; 0]);
}

#[test]
fn wait_returns_when_an_emptied_table_has_an_empty_topic() {
    let mut s = one_of_each_kind();
    let running = s.connector.stream();
    s.unlogged("DELETE FROM t");
    s.connector.cli("resync", &[&s.qualified("t"), "--wait"]).succeeds();
    assert_eq!(s.count("t", "-"), 5);
    running.stop_with("TERM").succeeds();
    s.assert_repaired();
}

#[test]
fn it_is_the_fix_for_a_deleted_topic() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 5).started("");
    s.connector.topics().delete(&s.topic("t"));
    s.sql("UPDATE t SET version = 1 WHERE id = 1");
    s.connector.run().halts("topic_missing", &["resync"]);
    s.request_resync("t");
    s.assert_repaired();
}

#[test]
fn it_survives_kills_and_deletes_no_row_that_is_written_meanwhile() {
    let mut s =
        Scenario::on_own_server(&[]).with_snapshot().with_table("t", KEYED, ROWS).started("");
    s.unlogged("DELETE FROM t WHERE id % 7 = 0; UPDATE t SET body = 'unseen' WHERE id % 11 = 0");
    s.request_resync("t");
    load::during(&s, &[change_rows, change_rows], &mut seed::rng(), |rng| {
        kill_mid_snapshot(&s);
        start_snapshot(&s, &slowed(&s.connector, 100)).stop_with("TERM").succeeds();
        assert_eq!(s.snapshot_state("t")["resync"], true);
        load::kill_at_random_moments(&slowed(&s.connector, 2_000), 6, rng);
        s.connector.catch_up();
    });
    s.assert_repaired();
    assert!(s.snapshot_state("t").is_null());
}
