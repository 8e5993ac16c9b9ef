//! An automatic resync publishes no rows that the user declined. It mends and deletes only keys
//! that are on the topic.

use super::fixture::{ADD_NOT_NULL, DOUBT, Fixture, HIDDEN_CHANGES, KEYED, KEYLESS, TRUNCATE};

#[test]
fn rows_that_no_data_declined_stay_unpublished() {
    let keyed = ["doubted", "widened", "truncated", "audited"];
    let mut f = Fixture::new(&["snapshot.mode=no_data"])
        .with_tables(KEYED, &keyed)
        .with_tables(KEYED, &["untouched", "filtered"])
        .with_tables(KEYLESS, &["keyless"])
        .started();
    f.run_on(&keyed, &["UPDATE $t SET body = 'seen' WHERE id IN (2, 3)"]);
    f.s.sql("INSERT INTO keyless (id) VALUES (6), (7)");
    let filter = [&f.s.qualified("filtered"), "--where", "id IN (2, 3)"];
    f.s.connector.cli("snapshot", &filter).succeeds();
    let mut f = f.started();

    f.check(&[
        ("doubted", &[HIDDEN_CHANGES, DOUBT], "d2 -2 r3"),
        ("widened", &[ADD_NOT_NULL], "r2 r3"),
        ("truncated", &[TRUNCATE], "d2 -2 d3 -3"),
        ("filtered", &[ADD_NOT_NULL], "r2 r3"),
        ("untouched", &[ADD_NOT_NULL], ""),
        ("keyless", &[DOUBT], ""),
    ]);
    f.run_on(&["audited"], &[HIDDEN_CHANGES]);
    f.audit_publishes(&[("audited", "d2 -2 r3"), ("untouched", ""), ("keyless", "")]);
    f.assert_flagged(&[]);

    // A person who asks wants the whole table, and has then declined nothing.
    f.request("resync", &["widened"]);
    f.check(&[("widened", &[], "r1 r4"), ("keyless", &[TRUNCATE], "d6 d7")]);
    f.s.unlogged("INSERT INTO widened (id, added) VALUES (5, 0)");
    f.check(&[("widened", &[DOUBT], "r5")]);
}

#[test]
fn rows_that_the_snapshot_settings_leave_out_stay_unpublished() {
    let mut f = Fixture::new(&["snapshot.include.collection.list=$db.filtered,$db.whole
         snapshot.select.statement.overrides=$db.filtered
         snapshot.select.statement.overrides.$db.filtered=SELECT * FROM $db.filtered WHERE id IN (2, 3)"])
    .with_tables(KEYED, &["filtered", "unlisted", "whole"])
    .started();
    let update = "UPDATE $t SET body = 'seen' WHERE id = 1";
    f.check(&[
        ("filtered", &[HIDDEN_CHANGES, ADD_NOT_NULL], "d2 -2 r3"),
        ("unlisted", &[update, HIDDEN_CHANGES, ADD_NOT_NULL], "u1 r1"),
        ("whole", &[HIDDEN_CHANGES, ADD_NOT_NULL], "r1 d2 -2 r3 r4 r5"),
    ]);
    f.assert_flagged(&[]);

    // The settings of a first snapshot are often removed once it is done.
    f.s.connector.settings.retain(|key, _| !key.starts_with("snapshot."));
    f.check(&[("filtered", &[DOUBT], ""), ("unlisted", &[DOUBT], "")]);
}
