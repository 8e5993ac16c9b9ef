//! What a record on a shared topic shows of where it came from.

use rowcast_casting::{TableName, Value};
use rowcast_records::decode::Provenance::{Other, Own, Unknown};
use rowcast_records::decode::{Digests, Provenance, Writers};
use rowcast_records::format::{Converter, Format};
use rowcast_records::schema::Adjustment;
use rowcast_records::transform::{Action, Deletes, Merge, Pattern, Rewrite, Transform, Unwrap};

use crate::fixture::{AVRO, Caller, TestRow, format, plan_of};

const JSON: Converter = Converter::Json { has_schemas: true, has_numeric_decimals: false };
const PLAIN_JSON: Converter = Converter::Json { has_schemas: false, has_numeric_decimals: false };

/// Each word is a transform. `unwrap:a,b` adds those fields.
fn transforms(words: &str) -> Vec<Transform> {
    let rewrite = |to| Rewrite::new(Pattern::new(".*").unwrap(), to).unwrap();
    let merge = |key_field: Option<&str>, key_text| {
        let key_field = key_field.map(String::from);
        Action::Merge(Merge {
            topic: rewrite("all"),
            key_field,
            key_text,
            schema_names: Adjustment::Avro,
        })
    };
    let action = |word: &str| match word {
        "route" => Action::Route(rewrite("all")),
        "merge" => merge(None, None),
        "merge:key" => merge(Some("origin"), None),
        "merge:rewritten" => merge(Some("origin"), Some(rewrite("same"))),
        _ => Action::Unwrap(Unwrap {
            deletes: Deletes::Tombstone,
            keeps_tombstones: true,
            fields: ("__".into(), word.split([':', ',']).skip(1).map(String::from).collect()),
            headers: Default::default(),
            route_by: None,
        }),
    };
    words
        .split(' ')
        .map(|word| Transform { name: word.into(), predicate: None, action: action(word) })
        .collect()
}

/// What the table `d.t` of the connector `p` makes of a record of its own, of another table, of
/// another database and of another connector.
fn provenances(converter: &Converter, words: &str) -> [Provenance; 4] {
    let plan = |(prefix, database, table): (&str, &str, &str)| {
        let (key, value, transforms) = (converter.clone(), converter.clone(), transforms(words));
        let format = Format { topic_prefix: prefix.into(), key, value, transforms, ..format() };
        plan_of(TableName::new(database, table), format)
    };
    let (own, mut caller) = (plan(("p", "d", "t")), Caller::default());
    let mut digests = caller.complete(|| Digests::new(&own, Writers::Any, false)).unwrap();
    [("p", "d", "t"), ("p", "d", "u"), ("p", "e", "t"), ("q", "d", "t")].map(plan).map(|writer| {
        let buffer = caller.records(|it| writer.write_snapshot_row(it, &TestRow(1, Value::Int(7))));
        let record = buffer.since(0).unwrap().next().unwrap();
        caller.complete(|| digests.provenance(record.key, record.value.unwrap())).unwrap()
    })
}

#[test]
fn a_record_is_the_tables_own_only_if_it_shows_the_connector_the_database_and_the_table() {
    const PROVED: [Provenance; 4] = [Own, Other, Other, Other];
    for converter in [Converter::Avro(AVRO), JSON, PLAIN_JSON, Converter::String] {
        let has_schema_names =
            matches!(converter, Converter::Avro(_) | Converter::Json { has_schemas: true, .. });
        for (words, expected) in [
            ("route", PROVED),
            ("merge", PROVED),
            ("merge unwrap:name,db,table", PROVED),
            ("merge:key unwrap", PROVED),
            ("route unwrap", if has_schema_names { PROVED } else { [Unknown; 4] }),
            ("merge unwrap", [Unknown; 4]),
            ("merge:rewritten unwrap", [Unknown; 4]),
            ("merge unwrap:table", [Unknown, Other, Unknown, Unknown]),
        ] {
            assert_eq!(provenances(&converter, words), expected, "{words}");
        }
    }
}
