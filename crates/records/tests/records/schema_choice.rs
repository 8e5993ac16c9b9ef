//! Which version of a subject is chosen, and which requests the choice takes.

use rowcast_casting::ColumnMeta;
use rowcast_records::encode::Plan;
use rowcast_records::error::{RecordError, UnfitKind};
use rowcast_records::format::{AvroOptions, Converter, Format, Release, Side};
use rowcast_records::schema::{Adjustment, KeyHint};

use crate::fixture::{AVRO, BIGINT, Caller, INT, TEXT, format, plan, plan_with, unfit_kind};

const VERSIONS: &str = "versions p.d.t-value";

/// A registry whose value subject has one version for each of these types of the column `c`.
fn with_versions(types: &[ColumnMeta]) -> Caller {
    let mut caller = Caller::default();
    let version = |&c: &ColumnMeta| plan(c).first_avro_schema(Side::Value).unwrap();
    caller.schemas = types.iter().map(|c| ("p.d.t-value".into(), version(c))).collect();
    caller
}

fn value_id(caller: &mut Caller, plan: &Plan) -> Result<Option<u32>, RecordError> {
    caller.complete(|| plan.schema(Side::Value)).map(|schema| schema.unwrap().id)
}

fn with_options(options: AvroOptions) -> Format {
    Format { key: Converter::String, value: Converter::Avro(options), ..format() }
}

#[test]
fn a_new_table_opens_its_topic_and_then_registers_its_key_and_its_value() {
    let (first, again, mut caller) = (plan(INT), plan(INT), Caller::default());
    caller.complete(|| first.prepare()).unwrap();
    assert_eq!(
        caller.take_log(),
        [
            "topic p.d.t",
            "versions p.d.t-key",
            "register p.d.t-key",
            VERSIONS,
            "register p.d.t-value"
        ]
    );
    caller.complete(|| again.prepare()).unwrap();
    assert_eq!(caller.take_log(), ["topic p.d.t", "versions p.d.t-key", VERSIONS]);
}

#[test]
fn the_version_that_is_chosen_is_confirmed_unless_it_is_the_newest() {
    let mut debezium = format();
    debezium.modes.is_debezium = true;
    let latest_only = with_options(AvroOptions { registers: false, uses_latest: true, ..AVRO });
    for (case, c, format, id, requests) in [
        ("the oldest that fits", INT, format(), Some(2), vec![VERSIONS, "confirm p.d.t-value 2"]),
        ("the only one that fits", BIGINT, format(), Some(3), vec![VERSIONS]),
        ("the newest, as Debezium", INT, debezium, Some(3), vec![VERSIONS]),
        ("only the newest may be used", TEXT, latest_only, None, vec![VERSIONS]),
        ("none fits", ColumnMeta::Double, format(), None, vec![VERSIONS]),
    ] {
        let mut caller = with_versions(&[TEXT, INT, BIGINT]);
        let plan = plan_with(c, format, KeyHint::default());
        // The second call must remember the first one's choice.
        (0..2).for_each(|_| assert_eq!(value_id(&mut caller, &plan).unwrap(), id, "{case}"));
        assert_eq!(caller.take_log(), requests, "{case}");
    }
}

#[test]
fn keys_keep_the_version_that_their_topic_has() {
    let mut caller = Caller::default();
    caller.schemas = vec![("p.d.t-key".into(), plan(INT).first_avro_schema(Side::Key).unwrap()); 3];
    let plan = plan_with(INT, format(), KeyHint { schema_id: Some(2), ..KeyHint::default() });
    assert_eq!(caller.complete(|| plan.schema(Side::Key)).unwrap().unwrap().id, Some(2));
}

#[test]
fn a_subject_that_keeps_changing_is_read_three_times() {
    for (failures, attempts, is_chosen) in [(1, 2, true), (2, 3, true), (3, 3, false)] {
        let (plan, mut caller) = (plan(INT), with_versions(&[INT, TEXT]));
        caller.failing_confirmations = failures;
        match value_id(&mut caller, &plan) {
            Ok(id) => assert!(is_chosen && id == Some(1)),
            Err(error) => assert!(!is_chosen && matches!(error, RecordError::Unavailable(_))),
        }
        assert_eq!(caller.take_log(), [VERSIONS, "confirm p.d.t-value 1"].repeat(attempts));
        // A search that has failed starts afresh.
        assert_eq!(value_id(&mut caller, &plan).unwrap(), Some(1));
    }
}

#[test]
fn a_schema_that_cannot_be_used_says_why() {
    let [millis, micros] = [0, 6].map(|digits| ColumnMeta::DateTime { digits });
    for (old, new, registers, kind, last_request) in [
        (INT, TEXT, true, UnfitKind::SchemaIncompatible, "register p.d.t-value"),
        (INT, TEXT, false, UnfitKind::SchemaNotRegistered, VERSIONS),
        (millis, micros, true, UnfitKind::SchemaMeaningChanged, VERSIONS),
    ] {
        let mut caller = with_versions(&[old]);
        caller.refuses_new_schemas = true;
        let plan =
            plan_with(new, with_options(AvroOptions { registers, ..AVRO }), KeyHint::default());
        assert_eq!(unfit_kind(caller.complete(|| plan.prepare())), Some(kind));
        assert_eq!(caller.take_log().last().unwrap(), last_request);
    }
}

#[test]
fn a_new_version_names_the_columns_whose_types_changed() {
    let (plan, mut caller) = (plan(BIGINT), with_versions(&[INT]));
    let schema = caller.complete(|| plan.schema(Side::Value)).unwrap().unwrap();
    assert!(schema.is_change && schema.id.is_none());
    assert_eq!(schema.retyped, ["c (int to long)"]);
}

#[test]
fn a_namespace_is_made_legal_unless_the_subject_has_it_as_it_is() {
    let format =
        || Format { topic_prefix: "p-1".into(), schema_names: Adjustment::None, ..format() };
    let plan = |c| plan_with(c, format(), KeyHint::default());
    let legal = plan(INT).first_avro_schema(Side::Value).unwrap().to_string();
    for namespace in ["p_1.d.t", "p-1.d.t"] {
        let mut caller = Caller::default();
        let first = serde_json::from_str(&legal.replace("p_1.d.t", namespace)).unwrap();
        caller.schemas.push(("p-1.d.t-value".into(), first));
        assert_eq!(value_id(&mut caller, &plan(INT)).unwrap(), Some(1));
        let widened = plan(BIGINT);
        caller.complete(|| widened.prepare()).unwrap();
        let (_, newest) = caller.schemas.last().unwrap();
        assert_eq!(
            [&newest["namespace"], &newest["connect.name"]],
            [namespace, "p-1.d.t.Envelope"]
        );
    }
}

#[test]
fn a_tinyint_keeps_its_version_under_the_debezium_release_that_gives_it_another_type() {
    let plan = |release| {
        let mut format = Format { release, ..format() };
        format.modes.is_debezium = true;
        plan_with(ColumnMeta::Integer { bytes: 1 }, format, KeyHint::default())
    };
    for (old, new) in [(Release(3, 6), Release(3, 7)), (Release(3, 7), Release(3, 6))] {
        let [old_schema, new_schema] =
            [old, new].map(|it| plan(it).first_avro_schema(Side::Value).unwrap());
        assert_ne!(old_schema, new_schema);
        let mut caller = Caller::default();
        caller.schemas.push(("p.d.t-value".into(), old_schema));
        assert_eq!(value_id(&mut caller, &plan(new)).unwrap(), Some(1));
    }
}
