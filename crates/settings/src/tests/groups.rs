//! Every group of declared settings, with the place of its keys in a file.

use std::fs;

use crate::declarations::setting::Setting;
use crate::declarations::{apicurio, connector, field_transforms, parts, security, serving};

pub struct Group {
    /// The name of the group's constant, which marks its table in the reference page.
    pub name: &'static str,
    /// What comes before each setting's name, as the reference page writes it.
    pub prefix: &'static str,
    /// The classes that take these settings, if the prefix does not tell.
    pub classes: &'static [&'static str],
    pub settings: &'static [&'static Setting],
}

macro_rules! group {
    ($module:ident::$name:ident) => {
        group!($module::$name, "")
    };
    ($module:ident::$name:ident, $prefix:expr $(, $class:literal)*) => {
        Group { name: stringify!($name), prefix: $prefix, classes: &[$($class),*], settings: $module::$name }
    };
}

const CONVERTER: &str = "{key,value}.converter.";
const TRANSFORM: &str = "transforms.NAME.";

pub const GROUPS: &[Group] = &[
    group!(connector::GENERAL),
    group!(connector::MYSQL),
    group!(connector::CAPTURE),
    group!(connector::RECORDS),
    group!(connector::COLUMN_TYPES),
    group!(connector::SNAPSHOTS),
    group!(connector::SIGNALS),
    group!(connector::METADATA_RECORDS),
    group!(connector::TOPICS_AND_PRODUCER),
    group!(security::MYSQL_LOGIN),
    group!(security::KAFKA_SECURITY),
    group!(security::REGISTRY_SECURITY),
    group!(serving::STATE),
    group!(serving::HTTP),
    group!(serving::WORKER),
    group!(parts::AVRO_CONVERTER, CONVERTER),
    group!(apicurio::APICURIO_CONVERTER, CONVERTER),
    group!(parts::JSON_CONVERTER, CONVERTER),
    group!(parts::STRING_CONVERTER, CONVERTER),
    group!(parts::TRANSFORM, TRANSFORM),
    group!(parts::REGEX_ROUTER, TRANSFORM, "RegexRouter"),
    group!(parts::TABLE_ROUTER, TRANSFORM, "ByLogicalTableRouter", "ToLogicalTopicRouter"),
    group!(parts::NEW_RECORD_STATE, TRANSFORM, "ExtractNewRecordState"),
    group!(parts::EVENT_ROUTER, TRANSFORM, "EventRouter"),
    group!(parts::REPLACE_FIELD, TRANSFORM, "ReplaceField"),
    group!(parts::SINGLE_FIELD, TRANSFORM, "ExtractField", "HoistField"),
    group!(parts::VALUE_TO_KEY, TRANSFORM, "ValueToKey"),
    group!(field_transforms::INSERT_FIELD, TRANSFORM, "InsertField"),
    group!(field_transforms::CAST, TRANSFORM, "Cast"),
    group!(field_transforms::TIMESTAMP_CONVERTER, TRANSFORM, "TimestampConverter"),
    group!(field_transforms::TIMESTAMP_ROUTER, TRANSFORM, "TimestampRouter"),
    group!(field_transforms::FLATTEN, TRANSFORM, "Flatten"),
    group!(field_transforms::MASK_FIELD, TRANSFORM, "MaskField"),
    group!(field_transforms::INSERT_HEADER, TRANSFORM, "InsertHeader"),
    group!(field_transforms::HEADER_FIELDS, TRANSFORM, "HeaderFrom", "HeaderToValue"),
    group!(field_transforms::DROP_HEADERS, TRANSFORM, "DropHeaders"),
    group!(field_transforms::CHANGED_STATE, TRANSFORM, "ExtractChangedRecordState"),
    group!(field_transforms::PARTITION_ROUTING, TRANSFORM, "PartitionRouting"),
    group!(parts::PREDICATE, "predicates.NAME."),
    group!(parts::COLUMN_CONVERTER, "NAME."),
    group!(parts::TOPIC_GROUP, "topic.creation.GROUP."),
];

#[test]
fn every_declared_group_is_listed() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/declarations")).unwrap();
    let source: String = files.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()).collect();
    assert_eq!(source.matches("\nsettings! {").count(), GROUPS.len());
}
