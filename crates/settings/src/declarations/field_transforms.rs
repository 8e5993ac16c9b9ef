//! The settings of the transforms that change single fields, headers and partitions. Each name here
//! follows `transforms.NAME.`.

use super::setting::*;

const OPERATION: Kind = Kind::Choice(&["move", "copy"]);

settings! {
    INSERT_FIELD:
    /// The name of a new field that holds the record's topic. Like the other new fields, it is optional unless
    /// its name ends in `!`.
    TOPIC_FIELD = "topic.field", Kind::Text, Some("");
    /// The name of a new field that holds the partition which an earlier transform has chosen, or else null.
    PARTITION_FIELD = "partition.field", Kind::Text, Some("");
    /// The name of a new field that holds the timestamp which `EventRouter` has given the record, or else null.
    TIMESTAMP_FIELD = "timestamp.field", Kind::Text, Some("");
    /// The name of a new field that holds `static.value`.
    STATIC_FIELD = "static.field", Kind::Text, Some("");
    /// The text of `static.field`.
    STATIC_VALUE = "static.value", Kind::Text, Some("");
}

settings! {
    CAST:
    /// Comma-separated `field:type`, or one type for a key or value that is a single value. The types are `int8`,
    /// `int16`, `int32`, `int64`, `float32`, `float64`, `boolean` and `string`.
    CAST_SPEC = "spec", Kind::Text, None;
}

settings! {
    TIMESTAMP_CONVERTER:
    /// The field that holds the time. If unset, the whole key or value does.
    TIME_FIELD = "field", Kind::Text, Some("");
    /// What the time becomes: text in `format`, a count of `unix.precision`, or one of Connect's logical types.
    TARGET_TYPE = "target.type", Kind::Choice(&["string", "unix", "Date", "Time", "Timestamp"]), None;
    /// The [date pattern](transforms.md#date-patterns) by which text is read or written.
    TIME_FORMAT = "format", Kind::Text, Some("");
    /// The unit of a time that is a plain count, before the transform or after it.
    UNIX_PRECISION = "unix.precision", Kind::Choice(&["seconds", "milliseconds", "microseconds", "nanoseconds"]),
        Some("milliseconds");
}

settings! {
    TIMESTAMP_ROUTER:
    /// The new topic, in which `${topic}` is the present one and `${timestamp}` is the record's time.
    TIMED_TOPIC = "topic.format", Kind::Text, Some("${topic}-${timestamp}");
    /// The [date pattern](transforms.md#date-patterns) of `${timestamp}`.
    TOPIC_TIME_FORMAT = "timestamp.format", Kind::Text, Some("yyyyMMdd");
}

settings! {
    FLATTEN:
    /// The text between the name of a struct and the name of its field.
    DELIMITER = "delimiter", Kind::Text, Some(".");
}

settings! {
    MASK_FIELD:
    /// Comma-separated names of the fields to mask. A null stays null.
    MASKED_FIELDS = "fields", Kind::Text, None;
    /// The text or number that the fields get. If unset, they get an empty text, zero or false.
    MASK_REPLACEMENT = "replacement", Kind::Text, Some("");
}

settings! {
    INSERT_HEADER:
    /// The name of the new header.
    NEW_HEADER = "header", Kind::Text, None;
    /// The value of the new header.
    HEADER_LITERAL = "value.literal", Kind::Text, None;
}

settings! {
    HEADER_FIELDS:
    /// Comma-separated names of fields. For `HeaderToValue`, a name with dots leads into structs.
    PAIRED_FIELDS = "fields", Kind::Text, None;
    /// Comma-separated names of headers, one for each of `fields`.
    PAIRED_HEADERS = "headers", Kind::Text, None;
    /// Whether each original is removed (`move`) or kept (`copy`).
    PAIRED_OPERATION = "operation", OPERATION, None;
}

settings! {
    DROP_HEADERS:
    /// Comma-separated names of the headers to remove.
    DROPPED_HEADERS = "headers", Kind::Text, None;
}

settings! {
    CHANGED_STATE:
    /// The name of a new header that lists the fields which an update has changed.
    CHANGED_HEADER = "header.changed.name", Kind::Text, Some("");
    /// The name of a new header that lists the fields which an update has not changed.
    UNCHANGED_HEADER = "header.unchanged.name", Kind::Text, Some("");
}

settings! {
    PARTITION_ROUTING:
    /// Comma-separated paths of the envelope's fields whose values choose the partition, such as `source.table`.
    /// `change.COLUMN` is the column of a delete's old row, and of any other change's new row.
    PARTITION_FIELDS = "partition.payload.fields", Kind::Text, None;
    /// How many partitions the records are spread over. The topic must have as many.
    PARTITION_NUMBER = "partition.topic.num", Kind::Number { min: 1, max: 100_000 }, None;
    /// The hash of each value.
    PARTITION_HASH = "partition.hash.function", Kind::Choice(&["java", "murmur"]), Some("java");
}
