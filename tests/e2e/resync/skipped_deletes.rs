//! Deletes that the user skips or drops are never owed.

use super::fixture::{DOUBT, Fixture, HIDDEN_CHANGES, KEYED, KEYLESS, PLAIN_JSON, TRUNCATE};

const DELETE: &str = "DELETE FROM $t WHERE id = 1";

#[test]
fn skipped_deletes_are_not_owed() {
    let mut f = Fixture::new(&["skipped.operations=d,t"])
        .with_tables(KEYED, &["doubted", "truncated", "asked"])
        .with_tables(KEYLESS, &["keyless"])
        .started();
    f.run_on(&["asked"], &[DELETE]);
    f.request("resync", &["asked"]);
    f.check(&[
        ("doubted", &[DELETE, HIDDEN_CHANGES, DOUBT], "r3 r5"),
        ("truncated", &[TRUNCATE], ""),
        ("keyless", &[DELETE, DOUBT], ""),
    ]);
    f.assert_flagged(&[]);
}

#[test]
fn dropped_deletes_and_tombstones_are_not_owed() {
    let mut f = Fixture::new(&[PLAIN_JSON, "tombstones.on.delete=false"])
        .with_unwrapping("dropping.*", "drop")
        .with_route("dropping_routed", "elsewhere")
        .with_tables(KEYED, &["dropping", "dropping_routed", "enveloped"])
        .started();
    f.run_on(&["dropping", "enveloped"], &[DELETE, HIDDEN_CHANGES, DOUBT]);
    // The keys that are left on this topic are of unknown origin, but none of them is owed a delete.
    f.run_on(&["dropping_routed"], &[TRUNCATE]);
    f.publishes(&[("dropping", "r3 r5"), ("enveloped", "d1 d2 r3 r5")]);
    f.assert_flagged(&[]);
}
