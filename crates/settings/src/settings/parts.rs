//! The settings of the parts that a connector names: its converters, transforms and the like.

use super::*;

#[cfg(test)]
pub const ALL: &[(&str, &[&Setting])] = &[
    ("After `key.converter.` and `value.converter.`, for Avro", AVRO),
    ("The same, for JSON", JSON),
    ("The same, for String", STRING),
    ("After `transforms.NAME.`", TRANSFORM),
    ("`RegexRouter`", ROUTER),
    ("`ByLogicalTableRouter`", MERGE),
    ("`ExtractNewRecordState`", UNWRAP),
    ("`EventRouter`", OUTBOX),
    ("`ReplaceField`", REPLACE),
    ("`ExtractField` and `HoistField`", ONE_FIELD),
    ("`ValueToKey`", TO_KEY),
    ("After `predicates.NAME.`", PREDICATE),
    ("After a column converter's `NAME.`", COLUMN_CONVERTER),
    ("After `topic.creation.GROUP.`", GROUP),
];

const STRATEGY: Kind = Kind::Class(&[
    "io.confluent.kafka.serializers.subject.TopicNameStrategy",
    "io.confluent.kafka.serializers.subject.RecordNameStrategy",
    "io.confluent.kafka.serializers.subject.TopicRecordNameStrategy",
]);

settings! {
    AVRO:
    /// What a key's subject is named after.
    KEY_SUBJECTS = "key.subject.name.strategy", STRATEGY,
        Some("io.confluent.kafka.serializers.subject.TopicNameStrategy");
    /// What a value's is.
    VALUE_SUBJECTS = "value.subject.name.strategy", STRATEGY,
        Some("io.confluent.kafka.serializers.subject.TopicNameStrategy");
    /// If not, a table whose subject has no version that fits halts.
    REGISTERS = "auto.register.schemas", BOOLEAN, Some("true");
    /// With the last off, only the latest version may be used.
    USES_LATEST = "use.latest.version", BOOLEAN, Some("false");
    /// Asks the registry to normalise what is registered.
    NORMALIZES = "normalize.schemas", BOOLEAN, Some("false");
    /// Whether schemas have the `connect.*` attributes.
    METADATA = "connect.meta.data", BOOLEAN, Some("true");
    /// Makes names legal in Confluent's way.
    SCRUBS = "scrub.invalid.names", BOOLEAN, Some("false");
    /// It affects only `source.snapshot`: a column's NULL is always written as null.
    KEEPS_NULLS = "ignore.default.for.nullables", BOOLEAN, Some("false");
}

settings! {
    JSON:
    /// Whether each record holds its schema.
    HAS_SCHEMAS = "schemas.enable", BOOLEAN, Some("true");
    /// The form of a precise decimal.
    DECIMALS = "decimal.format", Kind::Choice(&["base64", "numeric"]), Some("base64");
    /// It affects only `source.snapshot`: a column's NULL is always written as null.
    REPLACES_NULLS = "replace.null.with.default", BOOLEAN, Some("true");
}

settings! {
    STRING:
    /// There is no other.
    ENCODING = "converter.encoding", Kind::Choice(&["UTF-8", "UTF8"]), Some("UTF-8");
}

settings! {
    TRANSFORM:
    /// Its class.
    TRANSFORM_TYPE = "type", Kind::Class(&[
        "org.apache.kafka.connect.transforms.RegexRouter",
        "io.debezium.transforms.ByLogicalTableRouter",
        "io.debezium.transforms.ExtractNewRecordState",
        "io.debezium.transforms.outbox.EventRouter",
        "org.apache.kafka.connect.transforms.ReplaceField$Key",
        "org.apache.kafka.connect.transforms.ReplaceField$Value",
        "org.apache.kafka.connect.transforms.ExtractField$Key",
        "org.apache.kafka.connect.transforms.ExtractField$Value",
        "org.apache.kafka.connect.transforms.HoistField$Key",
        "org.apache.kafka.connect.transforms.HoistField$Value",
        "org.apache.kafka.connect.transforms.ValueToKey",
        "org.apache.kafka.connect.transforms.Filter",
    ]), None;
    /// It applies only to the records that meet the predicate of this name.
    GUARD = "predicate", Kind::Text, Some("");
    /// Or only to those that do not.
    NEGATE = "negate", BOOLEAN, Some("false");
}

settings! {
    ROUTER:
    /// It must match all of a topic's name.
    REGEX = "regex", Kind::Text, None;
    /// The new name, with `$1` or `${name}` for a group.
    REPLACEMENT = "replacement", Kind::Text, None;
}

settings! {
    MERGE:
    /// It must match all of a topic's name.
    MERGE_REGEX = "topic.regex", Kind::Text, None;
    /// The new name, which the schemas take too.
    MERGE_REPLACEMENT = "topic.replacement", Kind::Text, None;
    /// Adds a field to the key that tells the tables apart.
    IS_UNIQUE = "key.enforce.uniqueness", BOOLEAN, Some("true");
    /// Its name. It holds the old topic's.
    KEY_FIELD = "key.field.name", Kind::Text, Some("__dbz__physicalTableIdentifier");
    /// With the next, rewrites what it holds.
    KEY_REGEX = "key.field.regex", Kind::Text, Some("");
    /// What it holds then.
    KEY_REPLACEMENT = "key.field.replacement", Kind::Text, Some("");
    /// How the schemas' new names become legal.
    MERGE_NAMES = "schema.name.adjustment.mode", ADJUSTMENT, Some("none");
}

settings! {
    UNWRAP:
    /// What a delete becomes. Without it, `debezium.version` must be given: from 3.2 it is
    /// `tombstone`, and before that the next two apply.
    DELETES = "delete.tombstone.handling.mode",
        Kind::Choice(&["drop", "tombstone", "delete-to-tombstone", "rewrite", "rewrite-with-tombstone"]), Some("");
    /// What a delete becomes, up to 3.1.
    OLD_DELETES = "delete.handling.mode", Kind::Choice(&["drop", "none", "rewrite"]), Some("drop");
    /// Whether its tombstone is dropped, up to 3.1.
    DROPS_TOMBSTONES = "drop.tombstones", BOOLEAN, Some("true");
    /// Parts of the envelope to add to the row, such as `op,source.ts_ms,table:name`.
    ADDED_FIELDS = "add.fields", Kind::Text, Some("");
    /// What their names start with. Here an empty value is nothing.
    FIELD_PREFIX = "add.fields.prefix", Kind::Text, Some("__");
    /// Parts to add as headers.
    ADDED_HEADERS = "add.headers", Kind::Text, Some("");
    /// What their names start with. Here an empty value is nothing.
    HEADER_PREFIX = "add.headers.prefix", Kind::Text, Some("__");
    /// A text column that names each row's topic.
    ROUTE_BY = "route.by.field", Kind::Text, Some("");
}

settings! {
    OUTBOX:
    /// The column for the header `id`.
    EVENT_ID = "table.field.event.id", Kind::Text, Some("id");
    /// The column for the key.
    EVENT_KEY = "table.field.event.key", Kind::Text, Some("aggregateid");
    /// The column for the value.
    PAYLOAD = "table.field.event.payload", Kind::Text, Some("payload");
    /// A DATETIME column for the record's time.
    EVENT_TIME = "table.field.event.timestamp", Kind::Text, Some("");
    /// The column that chooses the topic.
    EVENT_ROUTE = "route.by.field", Kind::Text, Some("aggregatetype");
    /// With the next, rewrites its value.
    EVENT_REGEX = "route.topic.regex", Kind::Text, Some("(?<routedByValue>.*)");
    /// The topic.
    EVENT_TOPIC = "route.topic.replacement", Kind::Text, Some("outbox.event.${routedByValue}");
    /// Whether a null or blank payload gives a tombstone.
    EMPTIES = "route.tombstone.on.empty.payload", BOOLEAN, Some("false");
    /// Further columns, each as `column:place` or `column:place:name`. A place is `header`,
    /// `envelope` or `partition`.
    ADDITIONS = "table.fields.additional.placement", Kind::Text, Some("");
    /// What it means if the table lacks one.
    MISSING = "table.field.additional.missing", Kind::Choice(&["error", "ignore"]), Some("error");
    /// Writes a payload of JSON as it is, and not as a string. It needs JSON with no schemas.
    EXPANDS = "table.expand.json.payload", BOOLEAN, Some("false");
    /// Whether its null members are left out.
    PAYLOAD_NULLS = "table.json.payload.null.behavior", Kind::Choice(&["ignore", "optional_bytes"]), Some("ignore");
    /// An update of an event is never published. Under `fatal` it halts.
    UPDATES = "table.op.invalid.behavior", Kind::Choice(&["warn", "error", "fatal"]), Some("warn");
}

settings! {
    REPLACE:
    /// The fields to keep, between commas.
    KEPT = "include", Kind::Text, Some("");
    /// The fields to drop.
    DROPPED = "exclude", Kind::Text, Some("");
    /// As `old:new`, between commas.
    RENAMES = "renames", Kind::Text, Some("");
}

settings! {
    ONE_FIELD:
    /// The field to take out, or to wrap the whole in.
    FIELD = "field", Kind::Text, None;
    /// Under `V2`, dots lead into structs, and backticks quote.
    SYNTAX = "field.syntax.version", Kind::Choice(&["V1", "V2"]), Some("V1");
}

settings! {
    TO_KEY:
    /// The value's fields that make the key.
    FIELDS = "fields", Kind::Text, None;
}

settings! {
    PREDICATE:
    /// Its class.
    PREDICATE_TYPE = "type", Kind::Class(&[
        "org.apache.kafka.connect.transforms.predicates.TopicNameMatches",
        "org.apache.kafka.connect.transforms.predicates.HasHeaderKey",
        "org.apache.kafka.connect.transforms.predicates.RecordIsTombstone",
    ]), None;
    /// For the first: it must match all of the topic's name.
    PATTERN = "pattern", Kind::Text, Some("");
    /// For the second: the header.
    HEADER = "name", Kind::Text, Some("");
}

settings! {
    COLUMN_CONVERTER:
    /// Its class. Zero is false, and any other number true.
    COLUMN_CONVERTER_TYPE = "type", Kind::Class(&[
        "io.debezium.connector.binlog.converters.TinyIntOneToBooleanConverter",
        "io.debezium.connector.mysql.converters.TinyIntOneToBooleanConverter",
    ]), None;
    /// The TINYINT columns that it takes. By default, all.
    SELECTOR = "selector", Kind::List, Some("");
    /// Only those that the catalogue now shows as `tinyint(1)`.
    CHECKS_WIDTH = "length.checker", BOOLEAN, Some("true");
}

settings! {
    GROUP:
    /// Its topics: regular expressions between commas, in their own letter case. Any name that is
    /// not here is a setting of Kafka's for them.
    GROUP_INCLUDE = "include", Kind::Text, Some("");
    /// Topics that it leaves out.
    GROUP_EXCLUDE = "exclude", Kind::Text, Some("");
    /// By default, the default group's.
    GROUP_PARTITIONS = "partitions", PARTITION_COUNT, Some("");
    /// By default, the default group's.
    GROUP_REPLICAS = "replication.factor", REPLICA_COUNT, Some("");
}
