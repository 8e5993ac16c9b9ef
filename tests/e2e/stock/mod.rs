//! MySQL as it is installed: no GTIDs, and table maps with no names.

pub mod ddl;
mod definitions;
mod positions;

use std::collections::{BTreeMap, HashMap};

use rowcast_tests::connector::Connector;
use rowcast_tests::records::Record;

/// A connector's streamed changes by topic, each with its schemas, and with no positions or times.
fn changes(
    connector: &Connector,
    is_compared: &impl Fn(&str) -> bool,
) -> BTreeMap<String, Vec<String>> {
    let (prefix, mut schemas) = (&connector.settings["topic.prefix"], HashMap::new());
    let mut schema = |id: u32| -> String {
        let text =
            || connector.servers.registry.schema(id).unwrap().to_string().replace(prefix, "");
        schemas.entry(id).or_insert_with(text).clone()
    };
    let is_streamed =
        |it: &&Record| it.change.as_ref().is_some_and(|it| it.source["server_id"].int() != 0);
    let mut changes = BTreeMap::new();
    for topic in connector.topic_names().iter().filter(|topic| is_compared(topic)) {
        let records = connector.records(topic);
        let lines = records.iter().filter(is_streamed).map(|record| {
            let change = record.change();
            let key = record
                .key_bytes
                .as_ref()
                .map(|it| (hex::encode(&it[5..]), schema(record.key_schema_id())));
            format!(
                "{} {:?} -> {:?}\n{key:?}\n{}",
                change.op,
                change.before,
                change.after,
                schema(change.schema_id)
            )
        });
        changes.insert(topic.replace(prefix, ""), lines.collect());
    }
    changes
}

/// Expects both connectors to have streamed the same keys, values and schemas to the chosen topics.
/// Returns how many changes that were.
#[track_caller]
pub fn assert_same_changes(
    prepared: &Connector,
    stock: &Connector,
    is_compared: impl Fn(&str) -> bool,
) -> usize {
    let [expected, actual] = [prepared, stock].map(|connector| changes(connector, &is_compared));
    assert_eq!(Vec::from_iter(actual.keys()), Vec::from_iter(expected.keys()));
    for (topic, expected) in &expected {
        for (expected, actual) in expected.iter().zip(&actual[topic]) {
            assert!(
                expected == actual,
                "{topic}\nprepared: {expected:.3000}\n   stock: {actual:.3000}"
            );
        }
        assert_eq!(actual[topic].len(), expected.len(), "{topic}");
    }
    expected.values().map(Vec::len).sum()
}
