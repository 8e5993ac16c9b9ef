//! The effects of the settings of converters, transforms, predicates and groups of topics.

use rowcast_engine::kafka::TopicSpec;
use rowcast_engine::mysql::{Cell, Rows};
use rowcast_records::decode::DryRun;
use rowcast_records::format::{AvroOptions, Converter, Side, Subjects};
use rowcast_records::framing::{Framing, IdKind};
use rowcast_records::schema::Adjustment;
use rowcast_records::topic::TopicUse;
use rowcast_records::transform::{
    Action, Deletes, Outbox, OutboxUpdates, Placement, Predicate, Unwrap,
};

use super::example::{format, has_topic, name, plan, rules};
use super::table::Table;
use crate::Config;

pub const PLAIN_JSON: &str = "key.converter=JsonConverter key.converter.schemas.enable=false \
    value.converter=JsonConverter value.converter.schemas.enable=false";
const APICURIO: &str = "key.converter=JsonConverter schema.registry.url=http://r/apis/registry/v2 \
    value.converter=io.apicurio.registry.utils.converter.AvroConverter";
const ROUTER: &str = "transforms=x transforms.x.type=RegexRouter transforms.x.regex=p.(.*) transforms.x.replacement=to.$1";
const MERGE: &str = "transforms=x transforms.x.type=ByLogicalTableRouter transforms.x.topic.regex=p.(.*) \
    transforms.x.topic.replacement=all";
const UNWRAP: &str = "transforms=x transforms.x.type=ExtractNewRecordState";
const OUTBOX: &str = "transforms=x transforms.x.type=EventRouter transforms.x.table.field.event.key=id \
    transforms.x.table.field.event.payload=b transforms.x.route.by.field=a";
const BOOLEANS: &str = "converters=x x.type=TinyIntOneToBooleanConverter";

#[rustfmt::skip]
pub const TABLES: &[Table<Config>] = &[
    Table { context: &[], rows: &[
        ("key.converter.key.subject.name.strategy=RecordNameStrategy", |c| avro(c, Side::Key).subjects == Subjects::Record),
        ("value.converter.value.subject.name.strategy=TopicRecordNameStrategy", |c| avro(c, Side::Value).subjects == Subjects::TopicAndRecord),
        ("value.converter.auto.register.schemas=false", |c| !avro(c, Side::Value).registers && avro(c, Side::Key).registers),
        ("value.converter.use.latest.version=true", |c| avro(c, Side::Value).uses_latest),
        ("key.converter.normalize.schemas=true", |c| avro(c, Side::Key).normalizes),
        ("value.converter.connect.meta.data=false", |c| !plan(c).first_avro_schema(Side::Value).unwrap().to_string().contains("\"connect.")),
        ("value.converter.scrub.invalid.names=true", |c| avro(c, Side::Value).scrubs_names),
        ("value.converter.ignore.default.for.nullables=true", |c| !format(c).fills_defaults),
    ] },
    Table { context: &[APICURIO, "debezium.version=3.4"], rows: &[
        ("value.converter.apicurio.registry.auto-register=true", |c| avro(c, Side::Value).registers),
        ("value.converter.apicurio.registry.find-latest=true", |c| avro(c, Side::Value).uses_latest),
        ("value.converter.apicurio.registry.headers.enabled=false", |c| avro(c, Side::Value).framing == Framing::EightBytes),
        ("value.converter.apicurio.registry.use-id=contentId", |c| avro(c, Side::Value).framing == Framing::Headers(IdKind::Content)),
        ("value.converter.apicurio.registry.artifact-resolver-strategy=RecordIdStrategy", |c| avro(c, Side::Value).subjects == Subjects::Record),
        ("value.converter.apicurio.registry.artifact.group-id=shop", |c| avro(c, Side::Value).artifacts.as_ref().unwrap().group.as_deref() == Some("shop")),
    ] },
    Table { context: &[APICURIO, "debezium.version=3.4 value.converter.apicurio.registry.headers.enabled=false"], rows: &[
        ("value.converter.apicurio.registry.id-handler=Legacy4ByteIdHandler", |c| avro(c, Side::Value).framing == Framing::FourBytes),
        ("value.converter.apicurio.registry.as-confluent=true", |c| avro(c, Side::Value).framing == Framing::FourBytes),
    ] },
    Table { context: &["key.converter=JsonConverter value.converter=JsonConverter"], rows: &[
        ("key.converter.schemas.enable=false", |c| record(c).key == r#"{"id":1}"#),
        ("value.converter.decimal.format=NUMERIC", |c| matches!(format(c).value, Converter::Json { has_numeric_decimals: true, .. })),
        ("value.converter.replace.null.with.default=false", |c| !format(c).fills_defaults),
    ] },

    Table { context: &["transforms.x.type=Filter"], rows: &[
        ("transforms=x", |c| format(c).transforms.len() == 1),
    ] },
    Table { context: &["transforms=x"], rows: &[
        ("transforms.x.type=org.apache.kafka.connect.transforms.Filter", |c| matches!(action(c), Action::Drop)),
    ] },
    Table { context: &[ROUTER], rows: &[
        ("transforms.x.regex=p.d.(.*)", |c| has_topic(c, "to.t")),
        ("transforms.x.replacement=$1.new", |c| has_topic(c, "d.t.new")),
    ] },
    Table { context: &[ROUTER, "predicates.x.type=RecordIsTombstone transforms.x.predicate=x"], rows: &[
        ("predicates=x", |c| matches!(predicate(c), Some(Predicate::IsTombstone))),
    ] },
    Table { context: &[ROUTER, "predicates=x predicates.x.type=RecordIsTombstone"], rows: &[
        ("transforms.x.predicate=x", |c| has_topic(c, "p.d.t")),
    ] },
    Table { context: &[ROUTER, "predicates=x transforms.x.predicate=x predicates.x.type=TopicNameMatches", "predicates.x.pattern=other predicates.x.name=h"], rows: &[
        ("transforms.x.negate=true", |c| has_topic(c, "to.d.t")),
        ("predicates.x.pattern=p.d.*", |c| has_topic(c, "to.d.t")),
        ("predicates.x.type=HasHeaderKey", |c| matches!(predicate(c), Some(Predicate::HasHeader(_)))),
    ] },
    Table { context: &[ROUTER, "predicates=x transforms.x.predicate=x predicates.x.type=HasHeaderKey"], rows: &[
        ("predicates.x.name=h", |c| matches!(predicate(c), Some(Predicate::HasHeader(name)) if name == "h")),
    ] },

    Table { context: &[PLAIN_JSON, MERGE], rows: &[
        ("transforms.x.topic.regex=other", |c| has_topic(c, "p.d.t")),
        ("transforms.x.topic.replacement=all.$1", |c| has_topic(c, "all.d.t")),
        ("transforms.x.key.enforce.uniqueness=false", |c| record(c).key == r#"{"id":1}"#),
        ("transforms.x.key.field.name=from", |c| record(c).key == r#"{"id":1,"from":"p.d.t"}"#),
        ("transforms.x.schema.name.adjustment.mode=avro", |c| matches!(action(c), Action::Merge(it) if it.schema_names == Adjustment::Avro)),
    ] },
    Table { context: &[PLAIN_JSON, MERGE, "transforms.x.key.field.regex=p.(.*) transforms.x.key.field.replacement=$1"], rows: &[
        ("transforms.x.key.field.regex=p.d.(.*)", |c| record(c).key.ends_with(r#":"t"}"#)),
        ("transforms.x.key.field.replacement=$1!", |c| record(c).key.ends_with(r#":"d.t!"}"#)),
    ] },

    Table { context: &[PLAIN_JSON, UNWRAP, "debezium.version=3.2"], rows: &[
        ("transforms.x.delete.tombstone.handling.mode=drop", |c| deletes(c) == (Deletes::Drop, false)),
        ("transforms.x.delete.tombstone.handling.mode=delete-to-tombstone", |c| deletes(c) == (Deletes::Tombstone, false)),
        ("transforms.x.delete.tombstone.handling.mode=rewrite", |c| deletes(c) == (Deletes::Rewrite, false)),
        ("transforms.x.delete.tombstone.handling.mode=rewrite-with-tombstone", |c| deletes(c) == (Deletes::Rewrite, true)),
        ("transforms.x.add.fields=op:kind", |c| record(c).value == r#"{"id":1,"a":"order","b":"text","__kind":"r"}"#),
        ("transforms.x.add.headers=op,table", |c| unwrap(c).headers.1 == ["op", "table"]),
        ("transforms.x.add.headers.prefix=h_", |c| unwrap(c).headers.0 == "h_"),
        ("transforms.x.route.by.field=a", |c| record(c).topic == "order"),
    ] },
    Table { context: &[PLAIN_JSON, UNWRAP, "debezium.version=3.1 transforms.x.add.fields=op"], rows: &[
        ("transforms.x.delete.tombstone.handling.mode=tombstone", |c| deletes(c) == (Deletes::NullRow, false)),
        ("transforms.x.delete.handling.mode=none", |c| deletes(c) == (Deletes::NullRow, false)),
        ("transforms.x.drop.tombstones=false", |c| deletes(c) == (Deletes::Drop, true)),
        ("transforms.x.add.fields.prefix=", |c| record(c).value.ends_with(r#","op":"r"}"#)),
    ] },

    Table { context: &[PLAIN_JSON, OUTBOX], rows: &[
        ("transforms.x.table.field.event.id=a", |c| outbox(c).id == "a"),
        ("transforms.x.table.field.event.key=a", |c| record(c).key == r#""order""#),
        ("transforms.x.table.field.event.payload=a", |c| record(c).value == r#""order""#),
        ("transforms.x.table.field.event.timestamp=at", |c| outbox(c).timestamp.as_deref() == Some("at")),
        ("transforms.x.route.by.field=b", |c| record(c).topic == "outbox.event.text"),
        ("transforms.x.route.topic.regex=or(?<routedByValue>.*)", |c| record(c).topic == "outbox.event.der"),
        ("transforms.x.route.topic.replacement=${routedByValue}.events", |c| record(c).topic == "order.events"),
        ("transforms.x.route.tombstone.on.empty.payload=true", |c| outbox(c).empties_blank_payloads),
        ("transforms.x.table.fields.additional.placement=a:envelope:kind", |c| record(c).value == r#"{"payload":"text","kind":"order"}"#),
        ("transforms.x.table.fields.additional.placement=a:header", |c| outbox(c).additions == [("a".into(), Placement::Header, "a".into())]),
        ("transforms.x.table.field.additional.missing=ignore", |c| !outbox(c).needs_additions),
        ("transforms.x.table.expand.json.payload=true", |c| outbox(c).expansion == Some(false)),
        ("transforms.x.table.op.invalid.behavior=fatal", |c| outbox(c).updates == OutboxUpdates::Halt),
    ] },
    Table { context: &[PLAIN_JSON, OUTBOX, "transforms.x.table.expand.json.payload=true"], rows: &[
        ("transforms.x.table.json.payload.null.behavior=optional_bytes", |c| outbox(c).expansion == Some(true)),
    ] },

    Table { context: &[PLAIN_JSON, "transforms=x transforms.x.type=ReplaceField$Value"], rows: &[
        ("transforms.x.include=op", |c| record(c).value == r#"{"op":"r"}"#),
        ("transforms.x.exclude=source", |c| !record(c).value.contains(r#""source":"#)),
        ("transforms.x.renames=op:kind", |c| record(c).value.contains(r#""kind":"r""#)),
    ] },
    Table { context: &[PLAIN_JSON, "transforms=x transforms.x.type=HoistField$Key"], rows: &[
        ("transforms.x.field=key", |c| record(c).key == r#"{"key":{"id":1}}"#),
    ] },
    Table { context: &[PLAIN_JSON, "transforms=x transforms.x.type=ExtractField$Value transforms.x.field=after.`a.b`"], rows: &[
        ("transforms.x.field=op", |c| matches!(action(c), Action::Extract(Side::Value, path) if path == &["op"])),
        ("transforms.x.field.syntax.version=V2", |c| matches!(action(c), Action::Extract(_, path) if path == &["after", "a.b"])),
    ] },
    Table { context: &[PLAIN_JSON, "transforms=x transforms.x.type=ValueToKey"], rows: &[
        ("transforms.x.fields=op", |c| record(c).key == r#"{"op":"r"}"#),
    ] },

    Table { context: &["x.type=TinyIntOneToBooleanConverter"], rows: &[
        ("converters=x", |c| is_boolean(c, "a", true)),
    ] },
    Table { context: &["converters=x"], rows: &[
        ("x.type=io.debezium.connector.mysql.converters.TinyIntOneToBooleanConverter", |c| is_boolean(c, "a", true)),
    ] },
    Table { context: &[BOOLEANS], rows: &[
        ("x.selector=d.t.a", |c| is_boolean(c, "a", true) && !is_boolean(c, "b", true)),
        ("x.length.checker=false", |c| is_boolean(c, "a", false)),
    ] },

    Table { context: &["topic.creation.x.include=p.d.* topic.creation.x.partitions=7"], rows: &[
        ("topic.creation.groups=x", |c| new_topic(c, "p.d.t").partitions == 7),
    ] },
    Table { context: &["topic.creation.groups=x topic.creation.x.include=p.d.* topic.creation.x.partitions=7"], rows: &[
        ("topic.creation.x.include=p.e.*", |c| new_topic(c, "p.e.t").partitions == 7 && new_topic(c, "p.E.t").partitions == -1),
        ("topic.creation.x.exclude=p.d.u", |c| new_topic(c, "p.d.t").partitions == 7 && new_topic(c, "p.d.u").partitions == -1),
        ("topic.creation.x.partitions=9", |c| new_topic(c, "p.d.t").partitions == 9),
        ("topic.creation.x.replication.factor=3", |c| new_topic(c, "p.d.t").replicas == 3),
        ("topic.creation.x.cleanup.policy=compact", |c| c.engine.new_topics.group_compacts("p.d.t")),
    ] },
];

pub struct Record {
    pub topic: String,
    pub key: String,
    pub value: String,
    /// Each as `name=value`.
    pub headers: Vec<String>,
}

/// What a snapshot publishes for the row `(1, 'order', 'text')`. The converters must write JSON.
pub fn record(config: &Config) -> Record {
    let (plan, mut rows, mut dry_run) = (plan(config), Rows::new(3), DryRun::default());
    rows.push([Cell::Int(1), Cell::Bytes(b"order"), Cell::Bytes(b"text")]).unwrap();
    let row = rows.iter().next().unwrap();
    dry_run.run(|context| plan.write_snapshot_row(context, &row).map(drop)).unwrap();
    let (topic, record) = dry_run.records().unwrap().next().unwrap();
    let text = |bytes: Option<&[u8]>| String::from_utf8(bytes.unwrap().into()).unwrap();
    let headers = record.headers().map(|(name, value)| format!("{name}={}", text(value))).collect();
    Record { topic: topic.into(), key: text(record.key), value: text(record.value), headers }
}

fn avro(config: &Config, side: Side) -> &AvroOptions {
    let Converter::Avro(options) = format(config).converter(side) else { panic!("not Avro") };
    options
}

pub fn action(config: &Config) -> &Action {
    &format(config).transforms[0].action
}

fn predicate(config: &Config) -> Option<&Predicate> {
    format(config).transforms[0].predicate.as_ref().map(|(predicate, _)| predicate)
}

fn unwrap(config: &Config) -> &Unwrap {
    let Action::Unwrap(unwrap) = action(config) else { panic!("another transform") };
    unwrap
}

/// What a delete becomes, and whether its tombstone is kept.
fn deletes(config: &Config) -> (Deletes, bool) {
    (unwrap(config).deletes, unwrap(config).keeps_tombstones)
}

fn outbox(config: &Config) -> &Outbox {
    let Action::Outbox(outbox) = action(config) else { panic!("another transform") };
    outbox
}

fn is_boolean(config: &Config, column: &str, is_tinyint_1: bool) -> bool {
    rules(config).columns.rule(&name(), column, is_tinyint_1).as_boolean
}

fn new_topic(config: &Config, topic: &str) -> TopicSpec {
    config.engine.new_topics.spec(topic, TopicUse::Rows)
}
