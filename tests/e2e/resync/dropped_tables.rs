//! The topic of a table that is dropped or renamed away is left alone.

use super::fixture::{ALL_DELETED, Fixture, KEYED, KEYLESS, TRUNCATE};

const DROP: &str = "DROP TABLE $t";

#[test]
fn a_topic_outlives_its_table_until_a_person_or_a_new_table_claims_it() {
    let mut f = Fixture::new(&[])
        .with_tables(KEYED, &["dropped", "renamed", "flagged", "unseen", "present"])
        .with_tables(KEYLESS, &["keyless"])
        .started();
    let run = f.check(&[
        ("dropped", &[DROP], ""),
        ("keyless", &[DROP], ""),
        ("renamed", &["CREATE DATABASE $db_b; RENAME TABLE $t TO $db_b.$t"], ""),
        ("flagged", &[TRUNCATE, DROP], ""),
        ("unseen", &["SET sql_log_bin = 0", DROP, "SET sql_log_bin = 1"], ""),
    ]);
    assert!(!run.logs(&["WARN", &f.s.db]), "a dropped table is no alarm: {run}");
    f.audit_publishes(&[("present", "")]);
    let gone = ["dropped", "flagged", "keyless", "renamed", "unseen"];
    assert_eq!(f.tables_where("phase", "dropped"), gone);
    f.assert_flagged(&[]);

    for table in ["dropped", "keyless"] {
        f.s.connector.cli("resync", &[&f.s.qualified(table), "--yes"]).succeeds();
    }
    f.publishes(&[("dropped", ALL_DELETED), ("keyless", "d1 d2 d3 d4")]);

    let create = "CREATE TABLE $t LIKE present; INSERT INTO $t (id) VALUES (2), (9)";
    let bring_back = "DELETE FROM $db_b.$t WHERE id = 1; RENAME TABLE $db_b.$t TO $t";
    f.check(&[
        ("flagged", &[create], "d1 -1 c2 d3 -3 d4 -4 c9"),
        ("unseen", &[create], "d1 -1 c2 d3 -3 d4 -4 c9"),
        ("dropped", &[create], "c2 c9"),
        ("renamed", &[bring_back], "d1 -1"),
    ]);
    f.assert_equal(&["flagged", "unseen", "dropped", "renamed"]);

    f.s.sql("DROP DATABASE $db");
    f.publishes(&[]);
    f.assert_flagged(&[]);
}
