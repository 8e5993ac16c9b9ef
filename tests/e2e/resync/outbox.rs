//! An outbox holds events and not rows, so no automatic resync touches it.

use super::fixture::{ADD_NOT_NULL, DOUBT, Fixture, HIDDEN_CHANGES, KEYED, PLAIN_JSON, TRUNCATE};

#[test]
fn an_outboxs_events_are_never_sent_again_or_deleted() {
    let options = "table.field.event.key=id table.field.event.payload=body route.by.field=tag
        route.topic.replacement=$p.events";
    let mut f = Fixture::new(&[PLAIN_JSON])
        .with_transform("outbox", "EventRouter", options)
        .with_tables(KEYED, &["outbox", "other"])
        .started();
    assert_eq!(f.consumer.changes("events").len(), 4);

    f.check(&[("outbox", &[HIDDEN_CHANGES, ADD_NOT_NULL, DOUBT], "")]);
    f.audit_publishes(&[("other", "")]);
    f.run_on(&["outbox"], &[TRUNCATE, "INSERT INTO $t (id, added) VALUES (6, 0)"]);
    f.publishes(&[("events", "r6")]);
    f.assert_flagged(&[]);
    for command in ["resync", "verify"] {
        f.s.connector.cli(command, &[&f.s.qualified("outbox")]).is_refused(&["outbox"]);
    }

    // Events may be lost in a gap, and only a person can tell which.
    f.s.connector.cli("offsets reset", &["--yes"]).succeeds();
    let run = f.publishes(&[]);
    f.assert_flag_stays(&run, "outbox", "`--where FALSE`");
    f.assert_flagged(&["outbox"]);
    f.s.connector.cli("snapshot", &[&f.s.qualified("outbox"), "--where", "FALSE"]).succeeds();
    f.publishes(&[]);
    f.assert_flagged(&[]);
}
