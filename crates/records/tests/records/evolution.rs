//! What a table's records and digests become when its definition changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use rowcast_casting::sql::{Alteration, Definition};
use rowcast_casting::{
    Charset, Column, ColumnMeta, Date, DateTime, Decimal, Fault, Row, Table, TableName, Timestamp,
    Value,
};
use rowcast_records::decode::{Digests, Writers};
use rowcast_records::encode::Plan;
use rowcast_records::error::UnfitKind;
use rowcast_records::format::{Converter, Format, Side};
use rowcast_records::schema::{
    ColumnRule, DecimalMode, FieldHistory, KeyHint, Layout, Mask, TableRule, TimeMode,
};
use rowcast_records::transform::{Action, Transform};
use serde_json::{Value as Json, json};

use crate::fixture::{AVRO, COLUMN_RULE, Caller, format, unfit_kind};

const MOMENT: DateTime = DateTime { date: Date { year: 2024, month: 5, day: 6 }, micros: 0 };
const JSON_WITH_SCHEMAS: Converter =
    Converter::Json { has_schemas: true, has_numeric_decimals: false };

struct Values<'a>(&'a [Value<'static>]);

impl Row for Values<'_> {
    fn value<'v>(
        &'v self,
        index: usize,
        _: &'v Column,
        _: &'v mut Vec<u8>,
    ) -> Result<Value<'v>, Fault> {
        Ok(self.0[index])
    }
}

fn decimal(text: &str) -> Value<'static> {
    Value::Decimal(Decimal::from_text(text.as_bytes()).unwrap())
}

/// One topic, with what the engine would store of it.
struct Topic {
    format: Arc<Format>,
    caller: Caller,
    history: FieldHistory,
    rule: ColumnRule,
    accepts_new_key: bool,
}

impl Topic {
    fn new(format: Format) -> Self {
        let (caller, history) = Default::default();
        Self { format: format.into(), caller, history, rule: COLUMN_RULE, accepts_new_key: false }
    }

    fn of_class(is_debezium: bool, converter: Converter) -> Self {
        let mut format = Format { key: converter.clone(), value: converter, ..format() };
        if is_debezium {
            format.modes.is_debezium = true;
            format.modes.unsigned_bigint_as_long = true;
            format.modes.time = TimeMode::Adaptive;
        }
        Self::new(format)
    }

    /// The columns are separated by `; `, and the first is the key. Each is a name, a type, and
    /// perhaps `null` or `= DEFAULT`. The rule applies to all but the key.
    fn plan(&self, columns: &str) -> Plan {
        fn parse(text: &str) -> (Column, Option<&str>) {
            let (text, default) =
                text.split_once(" = ").map_or((text, None), |it| (it.0, Some(it.1)));
            let (name, sql) = text.split_once(' ').unwrap();
            let binary = |meta| Column::new(name, meta, Charset::binary());
            let mut column = match sql {
                "bit(1)" => binary(ColumnMeta::Bit { bits: 1 }),
                "bit(12)" => binary(ColumnMeta::Bit { bits: 12 }),
                "binary(3)" => binary(ColumnMeta::Char { max_bytes: 3 }),
                _ if sql.starts_with("text") => {
                    Column::new(name, crate::fixture::TEXT, Charset::named("utf8mb4").unwrap())
                }
                _ => Definition::parse(sql).like_column(name).unwrap(),
            };
            column.nullable = sql.ends_with(" null");
            (column, default)
        }
        let (columns, defaults): (Vec<_>, _) = columns.split("; ").map(parse).unzip();
        let mut rules = vec![self.rule.clone(); columns.len()];
        rules[0] = COLUMN_RULE;
        let rule = TableRule {
            columns: rules,
            key: vec![0],
            definitions: None,
            defaults,
            history: &self.history,
            accepts_new_key: self.accepts_new_key,
            shows_type: &|_, _| false,
        };
        let table = Table::new(TableName::new("d", "t"), columns, vec![0]);
        let layout = Layout::new(&table, &self.format, &rule).unwrap();
        Plan::new(layout, &self.format, KeyHint::default()).unwrap()
    }

    /// Publishes a row, and returns its record's key and value.
    fn publish(&mut self, columns: &str, row: &[Value<'static>]) -> (Vec<u8>, Vec<u8>) {
        let plan = self.plan(columns);
        let buffer = self.caller.records(|context| plan.write_snapshot_row(context, &Values(row)));
        // The history goes through JSON, as it does across a restart.
        let stored = json!(self.caller.complete(|| plan.history()).unwrap());
        self.history = serde_json::from_value(stored).unwrap();
        let record = buffer.since(0).unwrap().next().unwrap();
        (record.key.unwrap().into(), record.value.unwrap().into())
    }

    /// The Avro field of a column, in the schema that the columns would get.
    fn field(&mut self, columns: &str, name: &str) -> Json {
        let plan = self.plan(columns);
        let schema = self.caller.complete(|| plan.schema(Side::Value)).unwrap().unwrap().text;
        let fields = schema["fields"][0]["type"][1]["fields"].as_array().unwrap();
        fields.iter().find(|field| field["name"] == name).unwrap().clone()
    }

    /// Whether a resync would take the record's value for the row.
    fn is_equal(&mut self, value: &[u8], columns: &str, row: &[Value<'static>]) -> bool {
        let plan = self.plan(columns);
        let mut digests =
            self.caller.complete(|| Digests::new(&plan, Writers::TableAlone, false)).unwrap();
        let mut digester = digests.of_rows(self.plan(columns));
        let of_row = self.caller.complete(|| Ok(digester.row(&Values(row))?.map(|it| it.1)));
        self.caller.complete(|| digests.entry(value)).unwrap().after == of_row.unwrap()
    }
}

fn every_topic() -> impl Iterator<Item = (String, Topic)> {
    let json = |has_numeric_decimals| Converter::Json { has_schemas: false, has_numeric_decimals };
    let converters = [
        ("Avro", Converter::Avro(AVRO)),
        ("JSON with schemas", JSON_WITH_SCHEMAS),
        ("JSON", json(false)),
        ("JSON with numbers", json(true)),
        ("String", Converter::String),
    ];
    converters.into_iter().flat_map(|(name, converter)| {
        [false, true].map(|is_debezium| {
            let name = format!("{name}, Debezium's class: {is_debezium}");
            (name, Topic::of_class(is_debezium, converter.clone()))
        })
    })
}

#[test]
fn a_field_keeps_its_form_while_that_holds_every_value() {
    let instant = Value::Timestamp(Timestamp { micros: MOMENT.micros_since_epoch() });
    for (old, new, old_value, new_value) in [
        ("datetime(6)", "datetime", Value::DateTime(MOMENT), Value::DateTime(MOMENT)),
        ("timestamp(6)", "timestamp(2)", instant, instant),
        ("decimal(6,3)", "decimal(4,1)", decimal("-1.500"), decimal("-1.5")),
        ("decimal(65,30)", "decimal(1,0)", decimal(&format!("9.{:030}", 0)), decimal("9")),
        ("bigint", "tinyint", Value::Int(-7), Value::Int(-7)),
        ("int", "smallint", Value::Int(7), Value::Int(7)),
        ("bigint unsigned", "int", Value::UInt(128), Value::Int(128)),
        ("int unsigned", "bigint unsigned", Value::UInt(1 << 31), Value::UInt(1 << 31)),
        ("bigint", "bigint unsigned", Value::Int(i64::MAX), Value::UInt(i64::MAX as u64)),
        ("double", "float", Value::Double(0.1f32.into()), Value::Float(0.1)),
        ("bit(12)", "bit(1)", Value::Bits(1), Value::Bits(1)),
    ] {
        let as_text = {
            let mut format = format();
            format.modes.decimal = DecimalMode::String;
            ("decimals as text".into(), Topic::new(format))
        };
        for (name, mut topic) in every_topic().chain([as_text]) {
            if name.starts_with("String") && old.starts_with("bit") {
                continue;
            }
            let [old, new] = [old, new].map(|it| format!("id {it}; c {it}"));
            let first = topic.publish(&old, &[old_value; 2]);
            for _ in 0..2 {
                assert_eq!(topic.publish(&new, &[new_value; 2]), first, "{name}: {new}");
            }
            assert!(topic.is_equal(&first.1, &new, &[new_value; 2]), "{name}: {new}");
            assert_eq!(topic.publish(&old, &[old_value; 2]), first, "{name}: back to {old}");
        }
    }
}

#[test]
fn a_field_grows_only_in_ways_that_readers_follow() {
    for (old, new, expected) in [
        ("smallint unsigned", "bigint unsigned", Ok(json!("long"))),
        ("decimal(6,3)", "decimal(10,1)", Ok(json!([12, 3]))),
        ("decimal(40,30)", "decimal(40,0)", Err(UnfitKind::SchemaMeaningChanged)),
        ("decimal(6,3)", "decimal(8,5)", Err(UnfitKind::SchemaMeaningChanged)),
        ("datetime(3)", "datetime(4)", Err(UnfitKind::SchemaMeaningChanged)),
        ("datetime(6)", "timestamp(6)", Err(UnfitKind::SchemaMeaningChanged)),
    ] {
        let mut topic = Topic::new(format());
        topic.publish(&format!("id int; c {old} null"), &[Value::Int(1), Value::Null]);
        let new = format!("id int; c {new} null");
        let plan = topic.plan(&new);
        let found = match unfit_kind(topic.caller.complete(|| plan.prepare())) {
            Some(kind) => Err(kind),
            None => Ok(match &topic.field(&new, "c")["type"][1] {
                Json::Object(it) => json!([it["precision"], it["scale"]]),
                other => other.clone(),
            }),
        };
        assert_eq!(found, expected, "{old} to {new}");
    }
}

#[test]
fn a_long_ends_before_2_to_the_63_unless_a_decimal_is_accepted() {
    let (small, big) = (Value::UInt(1), Value::UInt(1 << 63));
    for (row, accepts_key, accepts_column, halts) in [
        ([small, big], false, false, true),
        ([small, big], false, true, false),
        ([big, small], false, true, true),
        ([big, small], true, false, false),
    ] {
        let mut topic = Topic::of_class(false, JSON_WITH_SCHEMAS);
        topic.publish("id int unsigned; c int unsigned", &[small; 2]);
        (topic.accepts_new_key, topic.rule.accepts_new_meaning) = (accepts_key, accepts_column);
        let plan = topic.plan("id bigint unsigned; c bigint unsigned");
        let mut digester = Digests::new(&plan, Writers::TableAlone, false).unwrap().of_rows(plan);
        let expected = halts.then_some(UnfitKind::ValueOutOfRange);
        assert_eq!(unfit_kind(digester.row(&Values(&row))), expected);
    }
}

/// `a>b` renames a column, and `-a` drops one.
fn alterations(clauses: &str) -> Vec<Alteration> {
    let alteration = |clause: &str| match clause.split_once('>') {
        Some((from, to)) => {
            Alteration::Change { from: from.into(), to: to.into(), definition: None }
        }
        None => Alteration::Drop { column: clause.trim_start_matches('-').into() },
    };
    clauses.split(' ').map(alteration).collect()
}

#[test]
fn a_key_keeps_its_bytes_only_if_its_column_was_renamed() {
    for (statements, columns, is_kept) in [
        (&["id>parcel"][..], "parcel int unsigned; v int", true),
        (&["ID>a", "a>b v>w"], "b bigint unsigned; w int", true),
        (&["id>Id"], "Id int unsigned; v int", true),
        (&["-id v>id"], "id int unsigned; w int", true),
        (&["id>v v>id"], "v int unsigned; id int", false),
        (&["id>old"], "old int unsigned; id int", false),
        (&["-id"], "v int unsigned; w int", false),
        (&["id>a", "-a"], "a int unsigned; v int", false),
        (&["id>a"], "v int unsigned; a int", false),
    ] {
        for is_assumed in [false, true] {
            for (name, mut topic) in every_topic() {
                let row = [Value::UInt(7), Value::Int(1)];
                let (key, _) = topic.publish("id int unsigned; v int", &row);
                if is_assumed {
                    let columns = [("id", "int unsigned"), ("v", "int")];
                    topic.history =
                        FieldHistory::assumed(&columns.map(|it| (it.0.into(), it.1.into())).into());
                }
                for statement in statements {
                    topic.history.follow(&Vec::from_iter(&alterations(statement)), &["id", "v"]);
                }
                for _ in 0..2 {
                    let is_same = topic.publish(columns, &row).0 == key;
                    assert_eq!(is_same, is_kept, "{name}: {statements:?}, assumed: {is_assumed}");
                }
            }
        }
    }
}

#[test]
fn an_assumed_history_is_corrected_by_what_readers_were_given() {
    let old = "id int unsigned; a decimal(6,3); b datetime(6); c bigint unsigned";
    let new = "id bigint unsigned; a decimal(4,1); b datetime; c int";
    let row = |price| [Value::UInt(1), decimal(price), Value::DateTime(MOMENT), Value::UInt(2)];
    let json = Converter::Json { has_schemas: false, has_numeric_decimals: false };
    for converter in [Converter::Avro(AVRO), json] {
        let mut topic = Topic::of_class(false, converter);
        let meanings = topic.plan(old).meanings().unwrap();
        let meanings = BTreeMap::from_iter(meanings.into_iter().map(|it| (it.column, it.text)));
        let first = topic.publish(old, &row("1.500"));
        topic.history = FieldHistory::assumed(&BTreeMap::new());
        let plan = topic.plan(new);
        topic.history = topic.caller.complete(|| plan.corrected_history(&meanings)).unwrap();
        assert_eq!(topic.publish(new, &row("1.5")), first);
    }
}

#[test]
fn a_record_that_lacks_a_field_equals_only_a_row_that_holds_its_default() {
    let later = Value::DateTime(DateTime { micros: 1_000_000, ..MOMENT });
    for (column, default, value, other) in [
        ("int = 00007", json!(7), Value::Int(7), Value::Int(0)),
        ("text = é", json!("é"), Value::Text("é"), Value::Text("")),
        ("decimal(6,2) = -1.5", json!("ÿj"), decimal("-1.50"), decimal("1.50")),
        ("float = 0.1", json!(0.1), Value::Float(0.1), Value::Float(0.0)),
        ("double = 1e-7", json!(1e-7), Value::Double(1e-7), Value::Double(0.0)),
        ("bit(1) = b'1'", json!(true), Value::Bits(1), Value::Bits(0)),
        ("binary(3) = 0xFF", json!("ÿ\0\0"), Value::Bytes(b"\xff\0\0"), Value::Bytes(b"\xff\0a")),
        (
            "time(3) = -30:00:01.5",
            json!(-108_001_500_000i64),
            Value::Time(-108_001_500_000),
            Value::Time(0),
        ),
        (
            "datetime = 2024-05-06 00:00:00",
            json!(1_714_953_600_000i64),
            Value::DateTime(MOMENT),
            later,
        ),
    ] {
        let mut topic = Topic::of_class(true, Converter::Avro(AVRO));
        let (_, old_record) = topic.publish("id int", &[Value::Int(1)]);
        let columns = format!("id int; c {column}");
        let field = topic.field(&columns, "c");
        assert_eq!([&field["default"], &field["type"]["connect.default"]], [&default; 2]);
        let row = [Value::Int(1), value];
        assert!(!topic.is_equal(&old_record, &columns, &row), "no reader has the schema yet");
        topic.publish(&columns, &[Value::Int(2), other]);
        assert!(topic.is_equal(&old_record, &columns, &row), "{column}");
        assert!(!topic.is_equal(&old_record, &columns, &[Value::Int(1), other]), "{column}");
    }
}

#[test]
fn any_other_new_field_is_null_by_default() {
    for (is_debezium, is_masked, column) in [
        (false, false, "int = 7"),
        (true, true, "text = hidden"),
        (true, false, "int null = 7"),
        (true, false, "int"),
        (true, false, "date = 0000-00-00"),
        (true, false, "text = a?"),
        // The catalogue is ahead of the stream, and has another type for the column.
        (true, false, "int = 5000000000"),
        (true, false, "int = seven"),
        (true, false, "decimal(6,2) = 1.125"),
    ] {
        let mut topic = Topic::of_class(is_debezium, Converter::Avro(AVRO));
        topic.publish("id int", &[Value::Int(1)]);
        topic.rule.mask = is_masked.then_some(Mask::Stars(3));
        let field = topic.field(&format!("id int; c {column}"), "c");
        assert_eq!((&field["type"][0], field.get("default")), (&json!("null"), Some(&Json::Null)));
        assert!(!field.to_string().contains("connect.default"), "{column}");
    }
}

#[test]
fn a_schema_that_changes_how_earlier_records_read_says_so() {
    for (column, default, is_reinterpreted) in [
        ("int = 9", json!(7), false),
        ("bigint = 7", json!(7), false),
        ("bigint = 9", json!(9), true),
        ("int null = 7", Json::Null, true),
        ("decimal(6,2) = 7.00", json!("\u{2}¼"), true),
    ] {
        let mut topic = Topic::of_class(true, Converter::Avro(AVRO));
        topic.rule.accepts_new_meaning = true;
        topic.publish("id int; c int = 7", &[Value::Int(1); 2]);
        let columns = format!("id int; c {column}");
        assert_eq!(topic.field(&columns, "c")["default"], default, "{column}");
        let plan = topic.plan(&columns);
        let field = topic.caller.complete(|| plan.reinterpreted_field()).unwrap();
        assert_eq!(field.as_deref(), is_reinterpreted.then_some("c"), "{column}");
    }
}

#[test]
fn a_record_differs_once_a_reader_would_take_its_number_at_another_scale() {
    let moment = Value::DateTime(MOMENT);
    for (old, new, old_value, new_value, is_equal) in [
        ("int", "bigint unsigned", Value::Int(7), Value::UInt(7), true),
        ("decimal(6,3)", "decimal(10,1)", decimal("1.500"), decimal("1.5"), true),
        ("decimal(6,3)", "decimal(4,1)", decimal("1.005"), decimal("1.0"), false),
        ("decimal(6,2)", "decimal(8,4)", decimal("1.25"), decimal("1.2500"), false),
        ("decimal(6,2)", "decimal(8,4)", decimal("1.25"), decimal("0.0125"), false),
        ("datetime", "datetime(6)", moment, moment, false),
    ] {
        let mut topic = Topic::new(format());
        topic.rule.accepts_new_meaning = !is_equal;
        let (_, record) = topic.publish(&format!("id int; c {old}"), &[Value::Int(1), old_value]);
        let found =
            topic.is_equal(&record, &format!("id int; c {new}"), &[Value::Int(1), new_value]);
        assert_eq!(found, is_equal, "{old} to {new}");
    }
}

#[test]
fn a_new_column_gets_no_default_on_a_topic_that_cannot_be_compared() {
    for (key, needs_defaults) in [("id", true), ("v", false)] {
        let actions = [
            Action::Extract(Side::Value, vec!["after".into()]),
            Action::ValueToKey(vec![key.into()]),
        ];
        let transform = |action| Transform { name: "t".into(), predicate: None, action };
        let mut format = format();
        format.modes.is_debezium = true;
        format.transforms = actions.map(transform).into();
        let mut topic = Topic::new(format);
        topic.publish("id int; v int", &[Value::Int(1); 2]);
        let plan = topic.plan("id int; v int; c int");
        assert_eq!(topic.caller.complete(|| plan.needs_defaults()).unwrap(), needs_defaults);
    }
}
