//! The settings of the parts that a connector names: its converters, transforms, predicates and
//! groups of topics. Each name here follows the part's prefix, such as `transforms.NAME.`.

use super::setting::*;

const STRATEGY: Kind = Kind::Class(&[
    "io.confluent.kafka.serializers.subject.TopicNameStrategy",
    "io.confluent.kafka.serializers.subject.RecordNameStrategy",
    "io.confluent.kafka.serializers.subject.TopicRecordNameStrategy",
]);

settings! {
    AVRO_CONVERTER:
    /// Whether the registry subject of a key's schema is named after the topic, the record's name, or both. Only
    /// the key converter reads it.
    KEY_SUBJECTS = "key.subject.name.strategy", STRATEGY,
        Some("io.confluent.kafka.serializers.subject.TopicNameStrategy");
    /// Whether the registry subject of a value's schema is named after the topic, the record's name, or both. Only
    /// the value converter reads it.
    VALUE_SUBJECTS = "value.subject.name.strategy", STRATEGY,
        Some("io.confluent.kafka.serializers.subject.TopicNameStrategy");
    /// Whether rowcast registers new schemas. If `false`, the connector halts on a table that no registered
    /// version fits.
    AUTO_REGISTER = "auto.register.schemas", BOOLEAN, Some("true");
    /// Whether only a subject's latest version may be used. It applies only with `auto.register.schemas=false`.
    USE_LATEST = "use.latest.version", BOOLEAN, Some("false");
    /// Whether the registry is asked to normalise each schema that rowcast registers.
    NORMALIZE = "normalize.schemas", BOOLEAN, Some("false");
    /// Whether Avro schemas carry Kafka Connect's `connect.*` attributes, such as `connect.name`.
    CONNECT_METADATA = "connect.meta.data", BOOLEAN, Some("true");
    /// Whether record and field names that Avro forbids are made legal, as Confluent's converter does it.
    SCRUB_NAMES = "scrub.invalid.names", BOOLEAN, Some("false");
    /// Whether Avro writes `source.snapshot` of a streamed change as null instead of its default, `"false"`. It
    /// affects no column: a column's NULL is always written as null.
    IGNORE_DEFAULTS = "ignore.default.for.nullables", BOOLEAN, Some("false");
}

settings! {
    JSON_CONVERTER:
    /// Whether each JSON record holds its schema, as `{"schema": ..., "payload": ...}`.
    SCHEMAS_ENABLE = "schemas.enable", BOOLEAN, Some("true");
    /// How JSON writes an exact decimal: as the `base64` of its unscaled bytes, or as a JSON number (`numeric`).
    DECIMAL_FORMAT = "decimal.format", Kind::Choice(&["base64", "numeric"]), Some("base64");
    /// Whether JSON writes `source.snapshot` of a streamed change as its default, `"false"`, instead of null. It
    /// affects no column: a column's NULL is always written as null.
    REPLACE_NULLS = "replace.null.with.default", BOOLEAN, Some("true");
}

settings! {
    STRING_CONVERTER:
    /// The charset that `StringConverter` writes. Only UTF-8 is supported.
    ENCODING = "converter.encoding", Kind::Choice(&["UTF-8", "UTF8"]), Some("UTF-8");
}

settings! {
    TRANSFORM:
    /// The class of the [transform](transforms.md).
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
        "org.apache.kafka.connect.transforms.InsertField$Key",
        "org.apache.kafka.connect.transforms.InsertField$Value",
        "org.apache.kafka.connect.transforms.Cast$Key",
        "org.apache.kafka.connect.transforms.Cast$Value",
        "org.apache.kafka.connect.transforms.TimestampConverter$Key",
        "org.apache.kafka.connect.transforms.TimestampConverter$Value",
        "org.apache.kafka.connect.transforms.Flatten$Key",
        "org.apache.kafka.connect.transforms.Flatten$Value",
        "org.apache.kafka.connect.transforms.MaskField$Key",
        "org.apache.kafka.connect.transforms.MaskField$Value",
        "org.apache.kafka.connect.transforms.HeaderFrom$Key",
        "org.apache.kafka.connect.transforms.HeaderFrom$Value",
        "org.apache.kafka.connect.transforms.TimestampRouter",
        "org.apache.kafka.connect.transforms.InsertHeader",
        "org.apache.kafka.connect.transforms.DropHeaders",
        "io.debezium.transforms.ToLogicalTopicRouter",
        "io.debezium.transforms.HeaderToValue",
        "io.debezium.transforms.ExtractChangedRecordState",
        "io.debezium.transforms.partitions.PartitionRouting",
        "io.debezium.connector.mysql.transforms.ReadToInsertEvent",
    ]), None;
    /// The name of a predicate from `predicates`. The transform then applies only to the records that match it.
    TRANSFORM_PREDICATE = "predicate", Kind::Text, Some("");
    /// Whether the transform applies to the records that do not match its `predicate`, instead of those that do.
    NEGATE = "negate", BOOLEAN, Some("false");
}

settings! {
    REGEX_ROUTER:
    /// A regular expression. A record is rerouted if the expression matches the whole name of its topic.
    REGEX = "regex", Kind::Text, None;
    /// The new name of a topic that `regex` matches. `$1` or `${name}` inserts a group of the expression.
    REPLACEMENT = "replacement", Kind::Text, None;
}

settings! {
    TABLE_ROUTER:
    /// A regular expression. A table's records go to the shared topic if the expression matches the whole name
    /// of the table's own topic.
    TOPIC_REGEX = "topic.regex", Kind::Text, None;
    /// The name of the shared topic for the tables that `topic.regex` matches. The records' schemas are renamed
    /// after it too. `$1` or `${name}` inserts a group of the expression.
    TOPIC_REPLACEMENT = "topic.replacement", Kind::Text, None;
    /// Whether each key gets a field that identifies its table, so that keys stay unique on the shared topic.
    UNIQUE_KEYS = "key.enforce.uniqueness", BOOLEAN, Some("true");
    /// The name of the key field that `key.enforce.uniqueness` adds. The field holds the table's original topic name.
    /// Under `ToLogicalTopicRouter`, the default is `__dbz__sourceIdentifier`.
    KEY_FIELD = "key.field.name", Kind::Text, Some("__dbz__physicalTableIdentifier");
    /// A regular expression for the table's original topic name. If it matches, the key field that identifies the
    /// table holds `key.field.replacement` instead of that name.
    KEY_REGEX = "key.field.regex", Kind::Text, Some("");
    /// The value of the key field that identifies the table, when `key.field.regex` matches. `$1` or `${name}`
    /// inserts a group of the expression. Required with `key.field.regex`.
    KEY_REPLACEMENT = "key.field.replacement", Kind::Text, Some("");
    /// How a character that Avro forbids is replaced in the schema names that come from `topic.replacement`.
    /// `avro` writes `_`, `avro_unicode` writes `_u` and the character's code, and `none` replaces nothing.
    ROUTED_SCHEMA_NAMES = "schema.name.adjustment.mode", ADJUSTMENT, Some("none");
}

settings! {
    NEW_RECORD_STATE:
    /// What a delete becomes: nothing (`drop`), a record with a null value (`tombstone` and
    /// `delete-to-tombstone`), the old row with `__deleted` set to `true` (`rewrite`), or that row and then a
    /// tombstone (`rewrite-with-tombstone`). If unset, `debezium.version` must be set: from 3.2 the default is
    /// `tombstone`, and before 3.2 `delete.handling.mode` and `drop.tombstones` apply.
    DELETE_MODE = "delete.tombstone.handling.mode",
        Kind::Choice(&["drop", "tombstone", "delete-to-tombstone", "rewrite", "rewrite-with-tombstone"]), Some("");
    /// What a delete becomes if `debezium.version` is before 3.2 and `delete.tombstone.handling.mode` is unset:
    /// nothing (`drop`), a record with a null value (`none`), or the old row with `__deleted` set to `true` (`rewrite`).
    OLD_DELETE_MODE = "delete.handling.mode", Kind::Choice(&["drop", "none", "rewrite"]), Some("drop");
    /// Whether the tombstone that follows a delete is dropped, if `debezium.version` is before 3.2 and
    /// `delete.tombstone.handling.mode` is unset.
    DROP_TOMBSTONES = "drop.tombstones", BOOLEAN, Some("true");
    /// Comma-separated fields of the envelope to add to the unwrapped row, such as `op,source.ts_ms`.
    /// `field:name` adds a field under another name.
    ADDED_FIELDS = "add.fields", Kind::Text, Some("");
    /// The prefix of the name of each field that `add.fields` adds. An empty value means no prefix.
    FIELD_PREFIX = "add.fields.prefix", Kind::Text, Some("__");
    /// Comma-separated fields of the envelope to add as record headers, such as `op,source.ts_ms`. `field:name`
    /// adds a field under another name.
    ADDED_HEADERS = "add.headers", Kind::Text, Some("");
    /// The prefix of the name of each header that `add.headers` adds. An empty value means no prefix.
    HEADER_PREFIX = "add.headers.prefix", Kind::Text, Some("__");
    /// A text column whose value names the topic of each unwrapped row. A row in which it is null or blank keeps
    /// its topic.
    ROUTE_BY = "route.by.field", Kind::Text, Some("");
}

settings! {
    EVENT_ROUTER:
    /// The outbox column whose value becomes the record's `id` header.
    EVENT_ID = "table.field.event.id", Kind::Text, Some("id");
    /// The outbox column whose value becomes the record's key.
    EVENT_KEY = "table.field.event.key", Kind::Text, Some("aggregateid");
    /// The outbox column whose value becomes the record's value.
    EVENT_PAYLOAD = "table.field.event.payload", Kind::Text, Some("payload");
    /// A DATETIME column of the outbox whose value becomes the record's timestamp. If unset, the timestamp is the
    /// envelope's `ts_ms`.
    EVENT_TIME = "table.field.event.timestamp", Kind::Text, Some("");
    /// The outbox column whose value chooses the event's topic, through `route.topic.regex` and
    /// `route.topic.replacement`.
    EVENT_ROUTE = "route.by.field", Kind::Text, Some("aggregatetype");
    /// A regular expression for the value of the `route.by.field` column. If it matches, the event's topic is
    /// `route.topic.replacement`. If not, the value itself is the topic.
    EVENT_REGEX = "route.topic.regex", Kind::Text, Some("(?<routedByValue>.*)");
    /// The topic of an outbox event. `$1` or `${name}` inserts a group of `route.topic.regex`.
    EVENT_TOPIC = "route.topic.replacement", Kind::Text, Some("outbox.event.${routedByValue}");
    /// Whether an outbox event with a null or blank payload is published as a tombstone.
    TOMBSTONE_ON_EMPTY = "route.tombstone.on.empty.payload", BOOLEAN, Some("false");
    /// Further outbox columns to publish, comma-separated, each as `column:place` or `column:place:name`. The place
    /// is `header`, `envelope` (a field beside the payload) or `partition` (an INT that chooses the partition).
    ADDITIONS = "table.fields.additional.placement", Kind::Text, Some("");
    /// Whether a column of `table.fields.additional.placement` that the outbox lacks halts the connector (`error`)
    /// or is skipped (`ignore`).
    MISSING_ADDITION = "table.field.additional.missing", Kind::Choice(&["error", "ignore"]), Some("error");
    /// Whether an outbox payload that holds JSON is written as JSON instead of as a string. The value converter
    /// must be `JsonConverter` with `schemas.enable=false`.
    EXPAND_PAYLOAD = "table.expand.json.payload", BOOLEAN, Some("false");
    /// With `table.expand.json.payload`: whether the payload's null members are left out (`ignore`) or kept
    /// (`optional_bytes`).
    PAYLOAD_NULLS = "table.json.payload.null.behavior", Kind::Choice(&["ignore", "optional_bytes"]), Some("ignore");
    /// What an UPDATE of an outbox row does. `warn` and `error` skip it with a warning, and `fatal` halts the
    /// connector. An update is never published.
    EVENT_UPDATES = "table.op.invalid.behavior", Kind::Choice(&["warn", "error", "fatal"]), Some("warn");
}

settings! {
    REPLACE_FIELD:
    /// Comma-separated names of the only fields to keep in the key or value. If unset, every field is kept.
    INCLUDED_FIELDS = "include", Kind::Text, Some("");
    /// Comma-separated names of the fields to drop from the key or value.
    EXCLUDED_FIELDS = "exclude", Kind::Text, Some("");
    /// The fields to rename, as comma-separated `old:new`.
    RENAMES = "renames", Kind::Text, Some("");
}

settings! {
    SINGLE_FIELD:
    /// For `ExtractField`, the field that replaces the whole key or value. For `HoistField`, the name of the field
    /// that the key or value is wrapped in.
    FIELD = "field", Kind::Text, None;
    /// How `ExtractField` reads its `field`. Under `V1` it is one name. Under `V2` it is a path, in which dots lead
    /// into nested structs and backticks quote a name.
    FIELD_SYNTAX = "field.syntax.version", Kind::Choice(&["V1", "V2"]), Some("V1");
}

settings! {
    VALUE_TO_KEY:
    /// Comma-separated names of the value's fields that make the record's new key.
    FIELDS = "fields", Kind::Text, None;
}

settings! {
    PREDICATE:
    /// The class of the predicate.
    PREDICATE_TYPE = "type", Kind::Class(&[
        "org.apache.kafka.connect.transforms.predicates.TopicNameMatches",
        "org.apache.kafka.connect.transforms.predicates.HasHeaderKey",
        "org.apache.kafka.connect.transforms.predicates.RecordIsTombstone",
    ]), None;
    /// Required for `TopicNameMatches`: a regular expression that must match the whole name of the record's topic.
    TOPIC_PATTERN = "pattern", Kind::Text, Some("");
    /// Required for `HasHeaderKey`: the name of the header that the record must have.
    HEADER_NAME = "name", Kind::Text, Some("");
}

settings! {
    COLUMN_CONVERTER:
    /// The class of the column converter. Both classes publish a TINYINT as a boolean: zero is false, and any
    /// other number is true.
    COLUMN_CONVERTER_TYPE = "type", Kind::Class(&[
        "io.debezium.connector.binlog.converters.TinyIntOneToBooleanConverter",
        "io.debezium.connector.mysql.converters.TinyIntOneToBooleanConverter",
    ]), None;
    /// The TINYINT columns, as `db.table.column`, that the converter applies to. If unset, it applies to every
    /// TINYINT column.
    SELECTOR = "selector", Kind::List, Some("");
    /// Whether the converter applies only to the columns that MySQL currently shows as `tinyint(1)`.
    LENGTH_CHECKER = "length.checker", BOOLEAN, Some("true");
}

settings! {
    TOPIC_GROUP:
    /// The topics in the group, as comma-separated regular expressions. Unlike other lists, it is case-sensitive.
    GROUP_INCLUDE = "include", Kind::Text, Some("");
    /// The topics that are not in the group although its `include` matches them, as comma-separated,
    /// case-sensitive regular expressions.
    GROUP_EXCLUDE = "exclude", Kind::Text, Some("");
    /// The number of partitions of a new topic in the group. If unset, it is `topic.creation.default.partitions`.
    GROUP_PARTITIONS = "partitions", PARTITION_COUNT, Some("");
    /// The replication factor of a new topic in the group. If unset, it is
    /// `topic.creation.default.replication.factor`.
    GROUP_REPLICAS = "replication.factor", REPLICA_COUNT, Some("");
}
