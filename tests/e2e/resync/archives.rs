//! An automatic resync deletes nothing from an archive: a topic that keeps rows which its table has lost.

use rdkafka::Message;
use rowcast_tests::stored_state;
use serde_json::{Map, Value, json};

use super::fixture::{
    ALL_DELETED, DEBEZIUM, DOUBT, EXCHANGE, Fixture, HIDDEN_CHANGES, HIDDEN_UPDATE, KEYED, KEYLESS,
    PARTITIONED, PLAIN_JSON, TRUNCATE,
};

const DROP_PARTITION: &str = "ALTER TABLE $t DROP PARTITION low";

/// Expects the settings to make archives of all tables but `unlisted`, which gets `unlisted_records`.
fn keeps_removed_rows(settings: &[&str], unlisted_records: &str) {
    let mut f = Fixture::new(settings)
        .with_tables(KEYED, &["truncated", "never_truncated", "unlisted"])
        .with_tables(PARTITIONED, &["pruned", "exchanged"])
        .with_tables(KEYLESS, &["keyless"])
        .started();
    f.check(&[
        ("truncated", &[TRUNCATE], ""),
        ("keyless", &[TRUNCATE], ""),
        ("pruned", &[DROP_PARTITION], ""),
        ("exchanged", &[EXCHANGE], "r0"),
        ("unlisted", &[TRUNCATE], unlisted_records),
        // A listed table is no archive until it has kept rows.
        ("never_truncated", &[HIDDEN_CHANGES, DOUBT], "d2 -2 r3 r5"),
    ]);
    let archives = f.tables_where("keeps_rows", true);
    assert_eq!(archives[..4], ["exchanged", "keyless", "pruned", "truncated"]);

    // A later resync cannot tell the kept rows from any others, whatever the setting is by then.
    f.set("resync.keep.removed.rows=nothing");
    f.check(&[
        ("truncated", &[DOUBT], ""),
        ("keyless", &[DOUBT], ""),
        ("pruned", &[HIDDEN_CHANGES, DOUBT], "r3 r5"),
    ]);
    f.audit_publishes(&[("truncated", ""), ("keyless", ""), ("pruned", ""), ("exchanged", "")]);
    f.assert_flagged(&[]);

    f.request("resync", &["pruned", "keyless"]);
    f.publishes(&[("pruned", "d1 -1 d2 -2"), ("keyless", "d1 d2 d3 d4")]);
    f.check(&[("pruned", &[TRUNCATE], "d3 -3 d4 -4 d5 -5")]);
}

#[test]
fn the_listed_tables_keep_their_removed_rows() {
    let listed = "resync.keep.removed.rows=$db..*truncated,$db.pruned,$db.exchanged,$db.keyless";
    keeps_removed_rows(&[PLAIN_JSON, listed], ALL_DELETED);
}

#[test]
fn under_debeziums_class_every_table_keeps_its_removed_rows() {
    keeps_removed_rows(&[DEBEZIUM, PLAIN_JSON], "");
}

#[test]
fn under_debeziums_class_no_table_does_if_truncations_are_published() {
    let compacted = "topic.creation.default.cleanup.policy=compact";
    let mut f = Fixture::new(&[DEBEZIUM, PLAIN_JSON, compacted, "skipped.operations=none"])
        .with_tables(KEYED, &["truncated"])
        .with_tables(PARTITIONED, &["pruned"])
        .started();
    f.check(&[
        ("truncated", &[TRUNCATE], ALL_DELETED),
        ("pruned", &[DROP_PARTITION], "d1 -1 d2 -2"),
    ]);
}

#[test]
fn a_table_that_was_taken_over_counts_as_having_kept_rows() {
    // The first connector stands for a Debezium, which saw no row event of the lost rows.
    let mut f = Fixture::new(&[PLAIN_JSON, "snapshot.include.collection.list=$db.t"])
        .with_tables(KEYED, &["t", "declined"])
        .started();
    f.check(&[("declined", &["UPDATE $t SET body = 'seen' WHERE id = 3"], "u3")]);
    f.s.unlogged("DELETE FROM t WHERE id < 3");

    let prefix = f.s.connector.name.clone();
    f.s.connector = f.s.connector.duplicate(&[("topic.prefix", &prefix)]);
    let variable =
        if f.s.version().is_mariadb { "gtid_binlog_pos" } else { "GLOBAL.gtid_executed" };
    let offset =
        json!({"file": "", "pos": 0, "gtids": f.s.session.value(&format!("SELECT @@{variable}"))});
    let reply = json!({"offsets": [{"partition": {"server": prefix}, "offset": offset}]});
    let file = f.s.connector.write("offsets.json", &reply.to_string());
    f.s.connector.cli("offsets import", &[file.to_str().unwrap()]).succeeds();

    f.check(&[("t", &[HIDDEN_UPDATE, DOUBT], "r3"), ("declined", &[HIDDEN_UPDATE, DOUBT], "r3")]);
    f.assert_flagged(&[]);
    f.request("resync", &["t"]);
    f.publishes(&[("t", "d1 -1 d2 -2")]);
}

/// Stores each table's state again, with only the fields that the first release wrote.
fn store_tables_as_the_first_release(f: &Fixture) {
    let mut recorded = stored_state::read("0.1.0").unwrap().into_iter().flat_map(|it| it.records);
    let (_, state) = recorded.find(|(key, _)| key.starts_with("table:")).unwrap();
    let first_state: Map<String, Value> = serde_json::from_str(&state.unwrap()).unwrap();

    let (kafka, topic) =
        (f.s.connector.topics(), format!("_rowcast.{}.offsets", f.s.connector.name));
    let mut records = Vec::new();
    kafka.scan(&topic, |message| {
        let key = String::from_utf8(message.key().unwrap().into()).unwrap();
        if let Some(state) = message.payload().filter(|_| key.starts_with("table:")) {
            let mut state: Map<String, Value> = serde_json::from_slice(state).unwrap();
            state.retain(|field, _| first_state.contains_key(field));
            state["version"] = first_state["version"].clone();
            records.push((key, Some(Value::from(state).to_string())));
        }
    });
    kafka.send_all(&topic, &records);
}

#[test]
fn a_table_that_the_first_release_flagged_counts_as_having_kept_rows() {
    let mut f = Fixture::new(&["resync.automatic=false"])
        .with_tables(PARTITIONED, &["flagged", "unflagged"])
        .started();
    f.check(&[("flagged", &[DROP_PARTITION, HIDDEN_UPDATE], "")]);
    store_tables_as_the_first_release(&f);

    f.s.connector.settings.remove("resync.automatic");
    f.check(&[("flagged", &[], "r3"), ("unflagged", &[DROP_PARTITION], "d1 -1 d2 -2")]);
    f.assert_flagged(&[]);
    f.check(&[("flagged", &[DOUBT], "")]);
    f.request("resync", &["flagged"]);
    f.publishes(&[("flagged", "d1 -1 d2 -2")]);
}
