//! The settings that each class of converter, transform and predicate takes.

use super::setting::Setting;
use super::{apicurio, field_transforms as fields, parts};

/// `class` is a full name, as its declaration spells it.
pub fn settings_of(class: &str) -> &'static [&'static Setting] {
    let short = class.rsplit('.').next().unwrap_or(class);
    match short.split_once('$').map_or(short, |(name, _)| name) {
        _ if class == apicurio::CLASS => apicurio::APICURIO_CONVERTER,
        "AvroConverter" => parts::AVRO_CONVERTER,
        "JsonConverter" => parts::JSON_CONVERTER,
        "StringConverter" => parts::STRING_CONVERTER,
        "RegexRouter" => parts::REGEX_ROUTER,
        "ByLogicalTableRouter" | "ToLogicalTopicRouter" => parts::TABLE_ROUTER,
        "ExtractNewRecordState" => parts::NEW_RECORD_STATE,
        "EventRouter" => parts::EVENT_ROUTER,
        "ReplaceField" => parts::REPLACE_FIELD,
        "ExtractField" | "HoistField" => parts::SINGLE_FIELD,
        "ValueToKey" => parts::VALUE_TO_KEY,
        "InsertField" => fields::INSERT_FIELD,
        "Cast" => fields::CAST,
        "TimestampConverter" => fields::TIMESTAMP_CONVERTER,
        "TimestampRouter" => fields::TIMESTAMP_ROUTER,
        "Flatten" => fields::FLATTEN,
        "MaskField" => fields::MASK_FIELD,
        "InsertHeader" => fields::INSERT_HEADER,
        "HeaderFrom" | "HeaderToValue" => fields::HEADER_FIELDS,
        "DropHeaders" => fields::DROP_HEADERS,
        "ExtractChangedRecordState" => fields::CHANGED_STATE,
        "PartitionRouting" => fields::PARTITION_ROUTING,
        "TopicNameMatches" => &[parts::TOPIC_PATTERN],
        "HasHeaderKey" => &[parts::HEADER_NAME],
        _ => &[],
    }
}
