//! Rows that have expired from a topic are published again only when rows are known to have changed.

use super::fixture::{
    ADD_NOT_NULL, DOUBT, EXCHANGE, Fixture, HIDDEN_UPDATE, KEYED, KEYLESS, PARTITIONED, TRUNCATE,
};

/// Kafka deletes no records from a topic that is only compacted.
const RETENTION: &str = "topic.creation.default.cleanup.policy=delete";

/// Deletes the first `count` records of each table's topic, as retention would.
fn expire(f: &Fixture, tables: &[&str], count: usize) {
    for table in tables {
        let offset = f.s.records(table)[count - 1].offset + 1;
        f.s.connector.topics().delete_before(&f.s.topic(table), offset);
    }
}

#[test]
fn doubt_or_an_audit_brings_back_no_expired_row() {
    let mut f = Fixture::new(&[RETENTION])
        .with_tables(KEYED, &["doubted", "all_expired", "audited"])
        .with_tables(PARTITIONED, &["pruned"])
        .with_tables(KEYLESS, &["doubted_keyless", "audited_keyless"])
        .started();
    expire(&f, &["doubted", "audited", "pruned", "doubted_keyless", "audited_keyless"], 2);
    expire(&f, &["all_expired"], 4);
    f.check(&[
        ("doubted", &[DOUBT], ""),
        ("all_expired", &[DOUBT], ""),
        ("doubted_keyless", &[DOUBT], ""),
        // The statement removes rows, and changes none of those that stay.
        ("pruned", &["ALTER TABLE $t DROP PARTITION high"], "d3 -3 d4 -4"),
    ]);
    f.assert_flagged(&[]);

    f.run_on(&["audited", "audited_keyless"], &[HIDDEN_UPDATE]);
    let run = f.audit_publishes(&[("audited", "r3"), ("all_expired", ""), ("audited_keyless", "")]);
    // The changed keyless row cannot be told from the expired rows, so a person must decide.
    f.assert_flag_stays(&run, "audited_keyless", "`rowcast resync`");
    f.assert_flagged(&["audited_keyless"]);

    f.request("resync", &["audited", "audited_keyless"]);
    f.publishes(&[("audited", "r1 r2"), ("audited_keyless", "t r1 r2 r3 r4")]);
    f.assert_equal(&["audited", "audited_keyless"]);
    f.assert_flagged(&[]);
}

#[test]
fn a_known_change_brings_back_the_expired_rows() {
    let mut f = Fixture::new(&[RETENTION])
        .with_tables(KEYED, &["differing", "widened"])
        .with_tables(PARTITIONED, &["exchanged"])
        .with_tables(KEYLESS, &["differing_keyless", "widened_keyless"])
        .started();
    expire(&f, &["differing", "differing_keyless"], 2);
    // With no record left to differ, only the statement says that rows have changed.
    expire(&f, &["widened", "widened_keyless", "exchanged"], 4);
    f.check(&[
        ("differing", &[HIDDEN_UPDATE, DOUBT], "r1 r2 r3"),
        ("widened", &[ADD_NOT_NULL], "r1 r2 r3 r4"),
        ("exchanged", &[EXCHANGE], "r0 r3 r4"),
        ("differing_keyless", &[HIDDEN_UPDATE, DOUBT], "t r1 r2 r3 r4"),
        ("widened_keyless", &[ADD_NOT_NULL], "t r1 r2 r3 r4"),
    ]);
    f.assert_equal(&["differing", "widened", "differing_keyless", "widened_keyless"]);

    // After `op=t`, no record that counts has expired.
    f.check(&[("widened_keyless", &[HIDDEN_UPDATE, DOUBT], "d3 r3")]);
    f.assert_flagged(&[]);
}

/// A consumer still holds the kept rows that have expired, and `op=t` would delete them there.
#[test]
fn an_archive_gets_no_truncation_even_once_its_kept_rows_have_expired() {
    let mut f = Fixture::new(&[RETENTION, "resync.keep.removed.rows=$db.t"])
        .with_tables(KEYLESS, &["t"])
        .started();
    f.check(&[("t", &[TRUNCATE, "INSERT INTO $t (id) VALUES (6)"], "c6")]);
    expire(&f, &["t"], 4);
    f.check(&[("t", &[DOUBT], "")]);
    let run = f.check(&[("t", &[ADD_NOT_NULL], "")]);
    f.assert_flag_stays(&run, "t", "`rowcast resync`");

    f.request("resync", &["t"]);
    f.publishes(&[("t", "t r6")]);
    f.assert_flagged(&[]);
}
