//! The engine loses nothing of what the first release stored in its offsets and signals topics.
//!
//! The end-to-end tests in `upgrades` read the same records from Kafka, and a worker's too.

use rowcast_engine::state::json::{decode, encode, table_of_key};
use rowcast_engine::state::{Signal, StoredState};
use rowcast_tests::stored_state;
use serde_json::Value;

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
                        table => state.tables.get(&table_of_key(table).unwrap()).map(encode),
                    }
                }
                _ => continue,
            };
            let written = written.map(Result::unwrap);
            let [old, new] = [bytes, written.as_deref()]
                .map(|it| it.map_or(Value::Null, |json| serde_json::from_slice(json).unwrap()));
            assert!(has_all_of(&new, &old), "{key} of {}:\n{old}\n{new}", topic.name);
            compared += 1;
        }
    }
    assert!(compared > 30, "only {compared} records were compared");
}

/// A later release may add fields.
fn has_all_of(new: &Value, old: &Value) -> bool {
    match old.as_object() {
        Some(fields) => fields.iter().all(|(name, old)| has_all_of(&new[name], old)),
        None => new == old,
    }
}
