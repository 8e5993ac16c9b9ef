//! A cursor holds the values of an index, and is stored only if the records show them too.

use std::collections::BTreeSet;

use rdkafka::Message;
use rowcast_tests::secret;

use super::{slowed, start_snapshot};
use crate::scenario::{KEYED, Scenario};

#[test]
fn a_hidden_key_reaches_no_topic() {
    for (hiding, other_index) in [
        ("column.mask.with.3.chars", "INDEX (id)"),
        ("column.truncate.to.2.chars", "UNIQUE (id)"),
        ("column.exclude.list", "UNIQUE (id)"),
    ] {
        let mut s = Scenario::new().with_snapshot();
        s.sql(&format!(
            "CREATE TABLE t (ssn VARCHAR(20) PRIMARY KEY DEFAULT (CONCAT('$secret', id)), id INT NOT NULL,
               body TEXT, {other_index})"
        ));
        s.fill("t", 1_000, 1);
        let (column, key) = (s.qualified("t.ssn"), s.qualified("t:id"));
        s = s.with(&[(hiding, &column), ("message.key.columns", &key)]);
        start_snapshot(&s, &slowed(&s.connector, 100)).stop_with("TERM").succeeds();
        let before = s.count("t", "r");
        s.connector.catch_up();

        s.connector.topics().scan(&format!("_rowcast.{}.offsets", s.connector.name), |record| {
            let text = String::from_utf8_lossy(record.payload().unwrap_or_default());
            assert_eq!(secret::find_leak(&text), None, "{hiding}");
        });
        // With no other index to resume by, the snapshot begins again.
        let repeated = if other_index.starts_with("UNIQUE") { 0 } else { before };
        assert_eq!(s.count("t", "r"), 1_000 + repeated, "{hiding}");
        assert_eq!(BTreeSet::from_iter(s.snapshot_ids("t")).len(), 1_000, "{hiding}");
    }
}

/// With another fingerprint, each snapshot that an earlier release left unfinished would start
/// again.
#[test]
fn any_other_cursor_is_stored_as_it_always_was() {
    let s = Scenario::new().with_snapshot().with_table("t", KEYED, 1_000);
    start_snapshot(&s, &slowed(&s.connector, 100)).stop_with("TERM").succeeds();
    let tag = hex::encode(secret::TEXT);
    let cursor = format!(
        r#""cursor":{{"fingerprint":"f73049a4bbe78c967d60f308bb750e001d86ec06dd4df45dd92ab9bcf65edc24","after":["{}","{tag}"],"end":["1000","{tag}"]}}"#,
        s.count("t", "r")
    );
    let mut is_stored = false;
    s.connector.topics().scan(&format!("_rowcast.{}.offsets", s.connector.name), |record| {
        is_stored |=
            String::from_utf8_lossy(record.payload().unwrap_or_default()).contains(&cursor);
    });
    assert!(is_stored);
}
