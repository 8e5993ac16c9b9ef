//! The engine opens all that the first release stored in its offsets and signals topics, and keeps
//! all of it that still has a meaning.
//!
//! The end-to-end tests in `upgrades` read the same records from Kafka, and a worker's too.

use std::collections::BTreeSet;

use rowcast_casting::TableName;
use rowcast_engine::state::json::{TABLE_KEY_PREFIX, decode, encode, table_of_key};
use rowcast_engine::state::{Evidence, Phase, ResyncCause, Signal, StoredState, TableState};
use rowcast_engine::tables::TableStates;
use rowcast_settings::Config;
use rowcast_tests::golden::NO_SERVERS;
use rowcast_tests::stored_state;
use serde_json::Value;

/// The settings with which the connector `halted` was recorded.
const HALTED: &str = "name=halted\ntopic.prefix=halted\nsnapshot.mode=no_data\n\
    column.exclude.list=shop[.]orders[.]note\nbinary.handling.mode=hex\n";
const DEBEZIUM: &str = "connector.class=io.debezium.connector.mysql.MySqlConnector\n\
    key.converter=io.confluent.connect.avro.AvroConverter\n\
    value.converter=io.confluent.connect.avro.AvroConverter";

#[test]
fn each_field_of_the_first_release_is_read_and_written_back() {
    let mut compared = 0;
    for topic in stored_state::read("0.1.0").unwrap() {
        let mut state = StoredState::default();
        for (key, value) in &topic.records {
            let bytes = value.as_deref().map(str::as_bytes);
            let written = match topic.name.rsplit('.').next() {
                Some("signals") => decode::<Signal>(bytes).unwrap().as_ref().map(encode),
                Some("offsets") => {
                    state.apply(key.as_bytes(), bytes).unwrap();
                    match key.as_str() {
                        "checkpoint" => state.checkpoint.as_ref().map(encode),
                        "halt" => state.halt.as_ref().map(encode),
                        "owner" => state.owner.as_ref().map(encode),
                        "reset" => state.reset.as_ref().map(encode),
                        table => state
                            .tables
                            .get(&table_of_key(TABLE_KEY_PREFIX, table).unwrap())
                            .map(encode),
                    }
                }
                _ => continue,
            };
            let written = written.map(Result::unwrap);
            let [mut old, new] = [bytes, written.as_deref()]
                .map(|it| it.map_or(Value::Null, |json| serde_json::from_slice(json).unwrap()));
            remove_progress_of_resync(&mut old);
            assert!(has_all_of(&new, &old), "{key} of {}:\n{old}\n{new}", topic.name);
            compared += 1;
        }
    }
    assert!(compared > 30, "only {compared} records were compared");
}

#[test]
fn a_flagged_table_is_repaired_and_loses_no_row() {
    let log = at_start("log", "", "TRUNCATE", true);
    let flag = log.phase.flag().unwrap();
    assert_eq!((flag.reason.as_str(), flag.evidence), ("TRUNCATE", Evidence::Doubt));
    assert!(log.phase.awaits_resync() && log.repair.keeps_rows && log.repair.declines_rows);
}

#[test]
fn a_table_with_no_flag_keeps_rows_only_under_debeziums_class() {
    for (settings, keeps_rows) in [("", false), (DEBEZIUM, true)] {
        let orders = at_start("orders", settings, "TRUNCATE", true);
        assert!(orders.phase == Phase::Streaming, "{settings}");
        assert_eq!(orders.repair.keeps_rows, keeps_rows, "{settings}");
        assert!(orders.repair.declines_rows && orders.repair.shows_hidden_values, "{settings}");
    }
}

#[test]
fn a_table_that_was_flagged_for_being_gone_is_dropped_unless_it_is_back() {
    for reason in ["DROP TABLE", "DROP DATABASE", "it was renamed"] {
        let [gone, back] = [false, true].map(|is_present| at_start("log", "", reason, is_present));
        assert!(gone.phase.is_dropped() && gone.phase.flag().is_none(), "{reason}");
        assert!(back.phase.awaits_resync() && back.repair.keeps_rows, "{reason}");
    }
}

#[test]
fn a_resync_that_was_under_way_begins_again_as_a_comparison_on_request() {
    let large = at_start("large", "", "TRUNCATE", true);
    let resync = large.phase.snapshot().unwrap();
    assert!(large.phase.is_resyncing() && resync.requested && resync.cursor.is_none());
    assert_eq!(resync.cause, Some(ResyncCause::Request));
}

/// A table of the connector `halted`, as a start with these further settings leaves it. `reason`
/// takes the place of the one flag that was recorded.
fn at_start(table: &str, settings: &str, reason: &str, is_present: bool) -> TableState {
    let topics = stored_state::read("0.1.0").unwrap();
    let mut stored = StoredState::default();
    for (key, value) in &topics.iter().find(|it| it.name == "halted.offsets").unwrap().records {
        let value = value.as_ref().map(|it| it.replace("TRUNCATE", reason));
        stored.apply(key.as_bytes(), value.as_deref().map(str::as_bytes)).unwrap();
    }
    let config = Config::from_properties(&format!("{NO_SERVERS}{HALTED}{settings}"));
    let config = config.unwrap_or_else(|failure| panic!("{failure}"));
    let name = TableName::new("shop", table);
    let present = stored.tables.keys().filter(|other| is_present || **other != name);
    let present = BTreeSet::from_iter(present.cloned());
    let mut tables = TableStates::new(&config.engine, stored.tables, false);
    tables.reconcile(&present);
    tables.get(&name).unwrap().clone()
}

/// That release's resync published every row, and then deleted the keys that it had not written. A
/// comparison has no use for how far either step had come.
fn remove_progress_of_resync(state: &mut Value) {
    let Some(copy) = state.get_mut("copy").and_then(Value::as_object_mut) else { return };
    let is_resync = copy["resync"] == true;
    copy.retain(|name, _| match name.as_str() {
        "marks" | "sweeping" | "deletes" => false,
        "cursor" => !is_resync,
        _ => true,
    });
}

/// A later release may add fields.
fn has_all_of(new: &Value, old: &Value) -> bool {
    match old.as_object() {
        Some(fields) => fields.iter().all(|(name, old)| has_all_of(&new[name], old)),
        None => new == old,
    }
}
